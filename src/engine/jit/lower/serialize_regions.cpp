// A region whose addresses are vectors runs once for each class of lanes within which they are not:
// - If scalars cost less (lane_costs.h), a class is one lane. The region is the kernel or a loop.
// - If the addresses were consecutive until an earlier loop let some lanes run ahead, as nvcc's
//   remainder loops do, a class is the lanes that are still in step. There are seldom more than
//   two.
//
// Around a loop, a new head chooses the class of the first active lane and sends it into the loop,
// with that lane's values plus a stride for each further lane. The other lanes wait at a new latch
// for their turn.
#include <map>

#include "engine/jit/lower/lane_costs.h"
#include "engine/jit/lower/passes.h"
#include "ir/builder.h"
#include "ir/op_table.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::Op;

struct Survey {
  std::vector<uint32_t> possible_runs;  // vector addresses that are no gathers
  bool is_plain = true;                 // one way in, and nothing that other lanes could notice
  std::vector<uint32_t> inputs;  // the head's parameters, and the values from before the loop
};

// The inputs that a class gets its own values for, with their step from lane to lane.
struct Classes {
  std::map<uint32_t, int64_t> strides;
  bool are_single_lanes = false;
};

// Whether lanes may do it in any order.
bool is_plain(const ir::Kernel& kernel, const ir::Instruction& in) {
  // The runtime gives a predicate only as a mask.
  if ((in.flags & ir::kKeepsDenormals) && in.op == Op::Compare) return false;
  if (in.op == Op::Atomic)
    return in.results.empty() && !ir::is_float(in.type) && in.combine <= ir::Combine::Xor &&
           in.order <= ir::Order::Relaxed && !kernel.lock_step;
  // Where lanes keep in step, they may count on each other's stores.
  if (ir::is_access(in.op))
    return in.order == ir::Order::Weak && (in.op == Op::Load || !kernel.lock_step);
  return ir::info_of(in.op).traits == ir::kPure || ir::info_of(in.op).traits == ir::kTerminator;
}

Survey survey_loop(const Plan& plan, const LaneCosts& costs, const ir::Loop& loop) {
  Survey survey{.is_plain = loop.is_reducible};
  for (const Value parameter : plan.kernel.blocks[loop.head].parameters)
    survey.inputs.push_back(parameter.reg());
  const auto note_input = [&](Value value, uint32_t) {
    if (!loop.contains(plan.values.definition(value.reg()).block))
      survey.inputs.push_back(value.reg());
  };
  for (uint32_t block = loop.head; block <= loop.latch && survey.is_plain; ++block) {
    ir::for_each_register(plan.kernel.blocks[block], note_input, [](Value, uint32_t) {});
    for (const ir::Instruction& in : plan.kernel.blocks[block].code) {
      survey.is_plain = survey.is_plain && is_plain(plan.kernel, in);
      if (ir::is_access(in.op) && in.space == ir::Space::Global &&
          plan.shape_of(in.operands[0]).is_vector() && !costs.is_gather(in))
        survey.possible_runs.push_back(in.operands[0].reg());
    }
  }
  return survey;
}

// The scalars that the thread's indices come to in one lane.
class OneLane {
 public:
  OneLane(ir::Builder& b, const ir::Geometry& geometry, Value own) : b_(b) {
    const Value thread = b.add(b.mul(b.special(ir::Special::Warp), ir::imm32(ir::kWarpSize)), own);
    const auto [x, y, z] = geometry.block;
    indices_ = {x == geometry.threads() ? thread : b.rem(thread, ir::imm32(x)),
                b.rem(b.div(thread, ir::imm32(x)), ir::imm32(y)), b.div(thread, ir::imm32(x * y)),
                own};
  }

  void confine(uint32_t block) const {
    for (ir::Instruction& in : b_.kernel().blocks[block].code) {
      if (in.op == Op::ReadSpecial && in.special <= ir::Special::Lane)
        in = {.op = Op::Convert,
              .type = in.type,
              .origin = in.origin,
              .results = in.results,
              .operands = {indices_[static_cast<size_t>(in.special)]}};
      in.flags |= ir::kOneLane;
    }
  }

 private:
  ir::Builder& b_;
  std::array<Value, 4> indices_;
};

bool exits(const ir::Block& block) { return block.code.back().op == Op::Exit; }

// Here no lanes part: the whole warp goes round a counted loop, and all values are scalars.
std::unique_ptr<const Plan> wrap_kernel(const Plan& plan) {
  ir::Kernel kernel = plan.kernel;
  const uint32_t count = kernel.blocks.size();
  ir::Builder b(kernel);
  const uint32_t start = b.add_block();
  const uint32_t head = b.add_block();
  const uint32_t next = b.add_block();
  const uint32_t latch = b.add_block();
  const uint32_t end = b.add_block();
  b.enter(start);
  const Value lanes = plan.geometry.threads() % ir::kWarpSize == 0
                          ? ir::imm32(ir::kWarpSize)
                          : b.op(Op::PopCount, ir::Type::U32, {b.active_mask()});
  b.jump(head);
  kernel.blocks[start].arguments[0] = {ir::imm32(0)};
  b.enter(head);
  const Value own = kernel.blocks[head].parameters.emplace_back(b.fresh(ir::Width::B32));
  const OneLane lane(b, plan.geometry, own);
  b.jump(0);
  b.enter(next);
  kernel.blocks[latch].arguments[0] = {b.add(own, ir::imm32(1))};
  b.branch(b.below(kernel.blocks[latch].arguments[0][0], lanes), latch, end);
  b.enter(latch);
  b.jump(head);
  b.enter(end);
  b.emit(Op::Exit, ir::Type::U32, {}, {});

  std::vector<uint32_t> order{start, head};
  for (uint32_t block = 0; block < count; ++block) {
    if (ir::Instruction& last = kernel.blocks[block].code.back(); exits(kernel.blocks[block]))
      last = ir::jump_to(next, last.origin);
    lane.confine(order.emplace_back(block));
  }
  order.insert(order.end(), {next, latch, end});
  ir::reorder_blocks(kernel, order);
  return std::make_unique<const Plan>(std::move(kernel), plan.specialization, true);
}

// Lanes that share memory without a barrier may well count on each other all the same.
bool can_wrap_kernel(const ir::Kernel& kernel) {
  return std::ranges::any_of(kernel.blocks, exits) &&
         std::ranges::all_of(kernel.blocks, [&](const ir::Block& block) {
           return std::ranges::all_of(block.code, [&](const ir::Instruction& in) {
             return is_plain(kernel, in) &&
                    !(ir::is_access(in.op) && in.space == ir::Space::Shared);
           });
         });
}

// `in_step` has the shapes that hold while no lanes part.
Classes lanes_in_step(const Plan& plan, const ir::Divergence& in_step, const Survey& survey) {
  Classes classes;
  for (const uint32_t address : survey.possible_runs)
    if (in_step.shapes[address].is_vector()) return {};
  for (const uint32_t reg : survey.inputs) {
    const ir::Shape& shape = in_step.shapes[reg];
    if (!plan.divergence.shapes[reg].is_vector() || shape.pattern[1] == 0) continue;
    for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane)
      if (shape.groups != 1 || shape.pattern[lane] != shape.pattern[1] * lane) return {};
    classes.strides[reg] = shape.pattern[1];
  }
  return classes;
}

bool may_hand_over(const ir::Instruction& in) {
  return in.op == Op::Barrier || in.op == Op::Yield || (ir::traits_of(in) & ir::kCollective);
}

// Adds the new head and latch at the end of the kernel, and gives the head's number.
uint32_t wrap(const Plan& plan, const ir::Loop& loop, const Classes& classes, ir::Kernel& kernel) {
  ir::Builder b(kernel);
  b.set_origin(kernel.blocks[loop.latch].code.back().origin);
  const uint32_t head = b.add_block();
  const uint32_t latch = b.add_block();
  for (const ir::Edge edge : plan.values.incoming(loop.head))
    if (edge.from != loop.latch) kernel.blocks[edge.from].code.back().targets[edge.side] = head;
  std::map<uint32_t, Value> entering;  // for each parameter of the old head
  for (const Value parameter : kernel.blocks[loop.head].parameters)
    entering[parameter.reg()] =
        kernel.blocks[head].parameters.emplace_back(b.fresh(parameter.width));
  b.enter(latch);
  b.jump(head);
  kernel.blocks[latch].arguments[0] = kernel.blocks[head].parameters;

  b.enter(head);
  const auto in_first_lane = [&](Value value) {
    return b.op(Op::FirstLane, ir::unsigned_type(value.width), {value});
  };
  const Value lane = b.special(ir::Special::Lane);
  Value is_member = kTrue;
  if (classes.are_single_lanes) {
    const Value own = in_first_lane(lane);
    const OneLane one(b, plan.geometry, own);
    is_member = b.eq(lane, own);
    for (uint32_t block = loop.head; block <= loop.latch; ++block) one.confine(block);
  }
  std::map<uint32_t, Value> invariants;
  for (const auto& [reg, stride] : classes.strides) {
    const bool is_parameter = entering.contains(reg);
    const Value own = is_parameter ? entering[reg] : Value{reg, kernel.registers[reg], false};
    Value& start = is_parameter ? entering[reg] : invariants[reg];
    if (classes.are_single_lanes) {
      start = in_first_lane(own);
      continue;
    }
    const Value steps =
        b.mul(own.width == ir::Width::B64 ? b.widen(lane) : lane, ir::imm_like(own, stride));
    start = b.add(in_first_lane(b.sub(own, steps)), steps);
    is_member = b.bit_and(is_member, b.eq(own, start));
  }
  b.branch(is_member, loop.head, latch);
  for (const Value parameter : kernel.blocks[loop.head].parameters)
    kernel.blocks[head].arguments[0].push_back(entering[parameter.reg()]);

  const auto rename = [&](Value& value, uint32_t) {
    if (const auto own = invariants.find(value.reg()); own != invariants.end()) value = own->second;
  };
  for (uint32_t block = loop.head; block <= loop.latch; ++block)
    ir::for_each_register(kernel.blocks[block], rename, [](Value, uint32_t) {});
  return head;
}

}  // namespace

void confine_masks(Function& function, const Plan& plan) {
  const Value own = plan.kernel.blocks[plan.loops.all()[0].head].parameters[0];
  Builder b(function);
  b.rewrite([&](Instruction& in) {
    const bool traps =
        in.kind == Kind::Return &&
        plan.kernel.blocks[function.blocks[b.block()].source].code.back().op == Op::Trap;
    if (in.kind == Kind::Runtime || traps) in.mask = b.to_mask(b.op(Op::Shl, {ir::imm32(1), own}));
    b.emit(std::move(in));
  });
}

std::unique_ptr<const Plan> serialize_regions(const Plan& plan) {
  // A warp cannot enter the new blocks, which the interpreter does not have.
  if (plan.specialization.enters_loops) return {};
  const LaneCosts costs(plan);
  if (can_wrap_kernel(plan.kernel) && costs.prefer_scalars()) return wrap_kernel(plan);
  std::optional<ir::Kernel> kernel;
  std::optional<ir::Divergence> in_step;
  std::vector<uint32_t> order;
  // After a loop whose length depends on data, every lane might be a class of its own.
  bool may_be_scattered = false;
  for (uint32_t block = 0; block < plan.kernel.blocks.size(); ++block) {
    const bool is_head = plan.loops.is_head(block) && plan.divergence.blocks[block].is_reached;
    const ir::Loop* loop = is_head ? plan.loops.innermost(block) : nullptr;
    const Survey survey = loop ? survey_loop(plan, costs, *loop) : Survey{.is_plain = false};
    Classes classes;
    if (survey.is_plain && costs.prefer_scalars(*loop)) {
      classes.are_single_lanes = true;
      for (const uint32_t reg : survey.inputs) classes.strides[reg] = 0;
    } else if (survey.is_plain && !survey.possible_runs.empty() && !may_be_scattered) {
      if (!in_step)
        in_step = ir::find_divergence(plan.values, plan.loops, plan.dominators, plan.geometry,
                                      ir::Parting::Ignored);
      classes = lanes_in_step(plan, *in_step, survey);
    }

    const bool is_wrapped = loop && !classes.strides.empty();
    if (is_wrapped && !kernel) kernel = plan.kernel;
    const uint32_t head = is_wrapped ? wrap(plan, *loop, classes, *kernel) : ir::kNone;
    if (is_wrapped) order.push_back(head);
    for (const uint32_t last = is_wrapped ? loop->latch : block;; ++block) {
      const ir::Instruction& end = plan.kernel.blocks[block].code.back();
      may_be_scattered = may_be_scattered ||
                         (plan.divergence.diverges(end) && plan.is_loaded[end.operands[0].reg()]);
      order.push_back(block);
      if (block == last) break;
    }
    if (is_wrapped) order.push_back(head + 1);
  }
  if (!kernel) return {};
  ir::reorder_blocks(*kernel, order);
  auto wrapped = std::make_unique<const Plan>(std::move(*kernel), plan.specialization);
  // Nor can lanes that wait at one be handed over.
  const auto is_new = [&](uint32_t block) { return order[block] >= plan.kernel.blocks.size(); };
  for (uint32_t block = 0; block < order.size(); ++block)
    if (std::ranges::any_of(wrapped->divergence.blocks[block].frontier, is_new) &&
        std::ranges::any_of(wrapped->kernel.blocks[block].code, may_hand_over))
      return {};
  return wrapped;
}

}  // namespace softwarp::engine::jit::lower

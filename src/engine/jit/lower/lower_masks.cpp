// The blocks run in their order, and each block at which lanes can wait has a mask of them. A
// branch that parts lanes adds them to the masks of its targets, and goes on to the earliest block
// that may have any; a gate before that block skips it if it has none. An argument is blended into
// its parameter only if other lanes may wait there with theirs.
//
// A warp pauses only as a whole. Lanes that must wait apart are handed over to the interpreter.
//
// A tangled kernel has the masks in its frame and the living lanes in the warp's slot, so that no
// place lists a whole frontier.
#include <map>
#include <optional>
#include <utility>

#include "engine/jit/lower/passes.h"
#include "ir/analysis/facts.h"
#include "ir/builder.h"
#include "ir/op_table.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::Comparison;
using ir::imm32;
using ir::Op;
using ir::Width;

constexpr size_t kFewEdges = 4;
constexpr uint32_t kSpinsPerYield = 64;
// A loop of compare-and-swap takes a warp up to 32 rounds, and should not cost it its compiled
// code.
constexpr uint32_t kSpinsBeforeHandover = kSpinsPerYield + 256;

class MaskLowering {
 public:
  MaskLowering(const Plan& plan, const RegisterFile& file)
      : plan_(plan),
        lanes_(plan.divergence.blocks),
        function_{.kernel = &plan.kernel,
                  .geometry = plan.geometry,
                  .registers = plan.kernel.registers,
                  .shapes = plan.divergence.shapes},
        b_(function_),
        places_(lanes_.size()) {
    if (plan.is_tangled) homes_.emplace(b_, plan, file);
  }

  Function run() {
    for (uint32_t block = 0; block < lanes_.size(); ++block)
      entries_before_.push_back(entries_before_.back() + (may_be_entered(block) ? 1 : 0));
    for (uint32_t block = 0; block < lanes_.size(); ++block)
      for (const ir::Edge edge : plan_.values.incoming(block))
        if (lanes_[edge.from].is_reached &&
            !plan_.divergence.avoids(plan_.kernel.blocks[edge.from].code.back(), edge.side))
          places_[block].edges.push_back(edge);
    add_entry(PointKind::Entry, 0);
    for (uint32_t block = 0; block < lanes_.size(); ++block)
      if (lanes_[block].is_reached) lower_block(block);
    b_.sort_blocks();
    return std::move(function_);
  }

 private:
  // The lanes that are about to wait at each block.
  using Waiting = std::map<uint32_t, Value>;

  enum class Passing : uint8_t { OnEdge, Ahead, Done };

  // What stands for a block of the kernel, made when first needed.
  struct Place {
    uint32_t gate = ir::kNone, body = ir::kNone, crossing = ir::kNone;
    std::vector<ir::Edge> edges;  // that lanes may come by
    Value mask;  // holds while the block is next, or in the frontier of the one that runs
  };

  bool may_be_entered(uint32_t block) const {
    const auto pauses = [](const ir::Instruction& in) {
      return in.op == Op::Barrier || in.op == Op::Yield;
    };
    return block == 0 || (plan_.loops.is_head(block) && plan_.specialization.enters_loops) ||
           std::ranges::any_of(plan_.kernel.blocks[block - 1].code, pauses);
  }

  uint32_t add_block(uint32_t source) { return b_.add_block(source, plan_.parts[source]); }

  uint32_t start_of(uint32_t block, bool is_certain) {
    Place& place = places_[block];
    uint32_t& start = is_certain || !lanes_[block].may_be_skipped ? place.body : place.gate;
    if (start == ir::kNone) start = add_block(block);
    return start;
  }

  Value mask_at(uint32_t block) {
    Value& mask = places_[block].mask;
    if (mask.is_constant) mask = b_.fresh(Width::Pred, {});
    return mask;
  }

  // If the frame has them, only the first block is there, with no more lanes than it has already.
  Waiting waiting_lanes() {
    const std::vector<uint32_t>& frontier = lanes_[block_].frontier;
    if (homes_ && !frontier.empty()) return {{frontier[0], kFalse}};
    Waiting waiting;
    for (const uint32_t block : frontier) waiting[block] = mask_at(block);
    return waiting;
  }

  bool do_lanes_wait_at(uint32_t block) const {
    return std::ranges::binary_search(lanes_[block_].frontier, block);
  }

  bool has_mask_in_frame(uint32_t block) const { return homes_ && homes_->can_wait_at(block); }

  Value lanes_at(uint32_t block) {
    return has_mask_in_frame(block) ? homes_->lanes_at(block) : mask_at(block);
  }

  Value living_lanes() { return b_.to_mask(b_.read_warp(offsetof(WarpSlot, live))); }

  // Those that wait.
  Value other_lanes() {
    if (!homes_ || lanes_[block_].frontier.empty()) return all_of(waiting_lanes());
    return b_.op(Op::Xor, {living_lanes(), mask_});
  }

  void note_exit(Value mask) {
    if (!homes_) return;
    const Value left = b_.to_bits(b_.op(Op::Xor, {living_lanes(), mask}));
    b_.emit(Kind::WriteWarp, {}, {left}).number = offsetof(WarpSlot, live);
  }

  Value all_of(const Waiting& waiting) {
    Value lanes = kFalse;
    for (const auto& [block, mask] : waiting) lanes = b_.either(lanes, mask);
    return lanes;
  }

  Path path_at(uint32_t block, uint32_t index, Value mask) const {
    std::vector<uint32_t> values = plan_.liveness.live_before(block, index, plan_.dominators);
    if (homes_)
      std::erase_if(values, [&](uint32_t reg) { return function_.homes[reg] != ir::kNone; });
    return {plan_.kernel.blocks[block].code[index].origin, mask, std::move(values)};
  }

  // The point is the next in the image. `votes` gets the result of a barrier before the block.
  void add_entry(PointKind kind, uint32_t block, std::span<const Value> votes = {}) {
    b_.enter(add_block(block));
    const bool needs_all = !lanes_[block].may_lack_lanes;
    function_.pauses.push_back({kind, needs_all, b_.block(), {path_at(block, 0, kTrue)}});
    for (const Value result : votes) {
      b_.assign(result, b_.read_warp(offsetof(WarpSlot, result)));
      if (homes_) homes_->keep(result, block - 1, kTrue);
    }
    go_on({{block, needs_all ? kTrue : living_lanes()}}, block);
  }

  uint32_t crossing_to(uint32_t block) {
    if (places_[block].crossing != ir::kNone) return places_[block].crossing;
    const uint32_t from = b_.block();
    b_.enter(add_block(block));
    Crossing crossing{block, b_.block(), {}};
    if (!has_mask_in_frame(block)) crossing.masks.push_back(mask_at(block));
    for (const uint32_t other : homes_ ? std::span<const uint32_t>() : lanes_[block].frontier)
      crossing.masks.push_back(mask_at(other));
    b_.jump(start_of(block, false));
    b_.enter(from);
    function_.crossings.push_back(std::move(crossing));
    return places_[block].crossing = function_.crossings.size() - 1;
  }

  // `certain` is a block that is known to have lanes.
  void go_on(const Waiting& waiting, uint32_t certain) {
    if (waiting.empty()) return static_cast<void>(b_.leave(Kind::Finish, kFalse));
    const uint32_t next = waiting.begin()->first;
    const bool crosses = plan_.parts[next] != function_.blocks[b_.block()].part;
    const Value living =
        homes_ ? set_masks_in_frame(waiting) : set_masks(waiting, certain, crosses);
    if (crosses)
      b_.leave(Kind::Cross, living, crossing_to(next));
    else
      b_.jump(start_of(next, certain == next));
  }

  // These two give the living lanes for a crossing, or kTrue if the warp's slot has them.
  Value set_masks(const Waiting& waiting, uint32_t certain, bool crosses) {
    const uint32_t next = waiting.begin()->first;
    // A copy, since the mask of this very block may be cleared below.
    const Value living = crosses ? b_.fresh(Width::Pred, {}) : kTrue;
    if (crosses) b_.assign(living, all_of(waiting));
    if (crosses || certain != next || !lanes_[next].has_all_lanes())
      for (const auto& [block, mask] : waiting)
        if (mask != mask_at(block)) b_.assign(mask_at(block), mask);
    for (const uint32_t block : lanes_[next].frontier)
      if (!waiting.contains(block)) b_.assign(mask_at(block), kFalse);
    return living;
  }

  Value set_masks_in_frame(const Waiting& waiting) {
    for (const auto& [block, mask] : waiting)
      if (!has_mask_in_frame(block))
        b_.assign(mask_at(block), mask);
      else if (mask != kFalse)
        homes_->set_lanes_at(
            block, do_lanes_wait_at(block) ? b_.either(homes_->lanes_at(block), mask) : mask);
    return kTrue;
  }

  // Whether all lanes at `later` have passed `earlier` since the warp last entered.
  bool follows(ir::Edge earlier, ir::Edge later) const {
    return earlier.from < later.from && plan_.dominators.dominates(earlier.from, later.from) &&
           plan_.loops.innermost(earlier.from) == plan_.loops.innermost(later.from) &&
           entries_before_[later.from + 1] == entries_before_[earlier.from + 1];
  }

  // Many ways out of a stretch of code mostly have the same arguments. The first of them gives an
  // argument to all its lanes, whether they leave there or not, and the next ones need not.
  std::vector<Passing> plan_arguments(uint32_t side) const {
    const ir::Block& from = plan_.kernel.blocks[block_];
    const uint32_t target = from.code.back().targets[side];
    const std::vector<ir::Edge>& edges = places_[target].edges;
    std::vector<Passing> passings(from.arguments[side].size(), Passing::OnEdge);
    if (homes_ || edges.size() <= kFewEdges || plan_.loops.is_head(target) ||
        plan_.divergence.avoids(from.code.back(), side))
      return passings;
    const auto own = std::ranges::lower_bound(edges, block_, {}, &ir::Edge::from);
    const auto mark_same = [&](ir::Edge other, Passing passing) {
      for (size_t i = 0; i < passings.size(); ++i)
        if (plan_.kernel.blocks[other.from].arguments[other.side][i] == from.arguments[side][i])
          passings[i] = passing;
    };
    if (own + 1 != edges.end() && follows(*own, own[1])) mark_same(own[1], Passing::Ahead);
    if (own != edges.begin() && follows(own[-1], *own)) mark_same(own[-1], Passing::Done);
    return passings;
  }

  void pass_arguments(uint32_t side, Passing which, Value mask, bool blends) {
    const ir::Block& from = plan_.kernel.blocks[block_];
    const uint32_t target = from.code.back().targets[side];
    const std::vector<Value>& parameters = plan_.kernel.blocks[target].parameters;
    const std::vector<Passing> passings = plan_arguments(side);
    std::vector<Value> arguments = from.arguments[side];
    if (homes_ && which == Passing::OnEdge) homes_->pass_arguments({block_, side}, mask);
    for (size_t i = 0; i < arguments.size(); ++i)
      if (function_.has_home(parameters[i])) arguments[i] = parameters[i];
    // On the way round a loop, parameters may take each other's values.
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].is_constant || arguments[i] == parameters[i]) continue;
      const ir::Definition& given = plan_.values.definition(arguments[i].reg());
      if (given.instruction || given.block != target) continue;
      const Value copy = b_.fresh(arguments[i].width, b_.shape_of(arguments[i]));
      b_.assign(copy, std::exchange(arguments[i], copy));
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i] == parameters[i] || passings[i] != which) continue;
      b_.assign(parameters[i], arguments[i]);
      b_.last().marks = kPassesArgument;
      if (!blends) continue;
      b_.last().op = Op::Select;
      b_.last().operands = {mask, arguments[i], parameters[i]};
    }
  }

  void send(Waiting& waiting, uint32_t side, Value mask, bool may_be_empty) {
    if (ir::leads_to_exit(plan_.kernel, {block_, side})) return note_exit(mask);
    const uint32_t target = plan_.kernel.blocks[block_].code.back().targets[side];
    const auto [place, is_first] = waiting.try_emplace(target, mask);
    const bool blends = !is_first || do_lanes_wait_at(target);
    if (!is_first) place->second = b_.either(place->second, mask);
    // In most rounds of a loop no lane leaves it.
    if (may_be_empty && !plan_.kernel.blocks[target].parameters.empty() &&
        plan_.loops.outermost_without(block_, target)) {
      const uint32_t leaving = b_.add_block();
      const uint32_t after = b_.add_block();
      b_.branch(b_.opposite(b_.any(mask)), after, leaving, kLikely);
      b_.enter(leaving);
      pass_arguments(side, Passing::OnEdge, mask, blends);
      b_.jump(after);
      b_.enter(after);
    } else {
      pass_arguments(side, Passing::OnEdge, mask, blends);
    }
  }

  void lower_block(uint32_t block) {
    block_ = block;
    if (plan_.loops.is_head(block) && plan_.specialization.enters_loops)
      add_entry(PointKind::Entry, block);
    if (lanes_[block].may_be_skipped) {
      b_.enter(start_of(block, false));
      const uint32_t skip = b_.add_block();
      const uint32_t body = start_of(block, true);
      b_.branch(b_.any(lanes_at(block)), body, skip);
      b_.enter(skip);
      go_on(waiting_lanes(), ir::kNone);
    }
    b_.enter(start_of(block, true));
    function_.blocks[b_.block()].starts_source = true;
    mask_ = lanes_[block].has_all_lanes() ? kTrue : lanes_at(block);
    if (has_mask_in_frame(block)) homes_->set_lanes_at(block, kFalse);
    const std::vector<ir::Instruction>& code = plan_.kernel.blocks[block].code;
    for (index_ = 0; index_ + 1 < code.size(); ++index_) {
      fetch_operands(code[index_]);
      if (code[index_].op == Op::Barrier) return lower_barrier(code[index_]);
      lower_instruction(code[index_]);
      for (const Value result : code[index_].results)
        if (homes_) homes_->keep(result, block, mask_);
    }
    fetch_operands(code.back());
    lower_terminator(code.back());
  }

  void fetch_operands(const ir::Instruction& in) {
    for (const Value operand : in.operands)
      if (homes_) homes_->fetch(operand, block_);
  }

  void lower_instruction(const ir::Instruction& in) {
    const uint8_t traits = ir::traits_of(in);
    if (in.op == Op::Yield) return lower_yield();
    if (const std::optional<Value> known = ir::known_result(in))
      return b_.assign(in.results[0], *known);
    if (traits & ir::kCollective) wait_for_members(in);
    if (traits & (ir::kCollective | ir::kSeesLanes)) return lower_collective(b_, in, mask_);
    const bool needs_runtime = in.op == Op::Call || ir::is_access(in.op) || ir::is_directed(in) ||
                               (in.flags & ir::kKeepsDenormals);
    Instruction& lowered = b_.emit({in, needs_runtime ? Kind::Runtime : Kind::Plain});
    if (needs_runtime) lowered.mask = mask_;
  }

  // The launch ends, so only the lanes matter, and none of their values.
  void abort(const ir::Instruction& in) {
    b_.leave(Kind::Return, mask_, function_.pauses.size());
    function_.pauses.push_back({.kind = PointKind::Abort, .paths = {{in.origin}}});
  }

  void lower_terminator(const ir::Instruction& last) {
    if (last.op == Op::Trap) return abort(last);
    if (last.op == Op::Exit) {
      note_exit(mask_);
      return go_on(waiting_lanes(), ir::kNone);
    }
    for (uint32_t side = 0; side < ir::targets_of(last).size(); ++side)
      pass_arguments(side, Passing::Ahead, mask_, do_lanes_wait_at(last.targets[side]));
    const auto go_to = [&](uint32_t side) {
      Waiting waiting = waiting_lanes();
      send(waiting, side, mask_, false);
      go_on(waiting,
            ir::leads_to_exit(plan_.kernel, {block_, side}) ? ir::kNone : last.targets[side]);
    };
    if (last.op == Op::Jump) {
      if (last.targets[0] <= block_ && plan_.specialization.interruptible)
        b_.unless(b_.scalar(Kind::IsStopped, Width::Pred, {}), [&] { abort(last); });
      return go_to(0);
    }
    for (const uint32_t side : {0, 1})
      if (plan_.divergence.avoids(last, side)) return go_to(1 - side);
    const Value condition = last.operands[0];
    if (plan_.divergence.diverges(last)) {
      const Value taken = b_.both(mask_, condition);
      const Value others = b_.op(Op::Xor, {mask_, taken});
      Waiting waiting = waiting_lanes();
      send(waiting, 0, taken, true);
      send(waiting, 1, others, true);
      return go_on(waiting, ir::kNone);
    }
    const uint32_t sides[] = {b_.add_block(), b_.add_block()};
    b_.branch(condition, sides[0], sides[1]);
    for (const uint32_t side : {0, 1}) {
      b_.enter(sides[side]);
      go_to(side);
    }
  }

  // Gives the warp to the interpreter, with the active lanes about to run the current instruction.
  void hand_over_if(Value condition) {
    b_.unless(condition, [&] {
      Pause pause{.kind = PointKind::Handover, .paths = {path_at(block_, index_, mask_)}};
      for (const uint32_t block : lanes_[block_].frontier)
        if (!homes_)
          pause.paths.push_back(path_at(block, 0, mask_at(block)));
        else if (!function_.waiting.contains(homes_->mask_offset(block)))
          function_.waiting[homes_->mask_offset(block)] = path_at(block, 0, kTrue);
      b_.leave(Kind::Return, b_.either(mask_, other_lanes()), function_.pauses.size());
      function_.pauses.push_back(std::move(pause));
    });
  }

  void wait_for_members(const ir::Instruction& in) {
    if ((in.flags & ir::kActiveOnly) || plan_.kernel.lock_step) return;
    const Value missing = b_.both(in.operands[0], b_.to_bits(other_lanes()));
    const Value lacks = b_.compare(Comparison::Ne, missing, imm32(0));
    hand_over_if(b_.shape_of(lacks).is_vector() ? b_.any(b_.both(lacks, mask_)) : lacks);
  }

  void lower_barrier(const ir::Instruction& in) {
    hand_over_if(b_.any(other_lanes()));
    const bool is_plain = in.barrier == ir::BarrierKind::Sync && in.operands[0] == imm32(0) &&
                          in.operands[1] == imm32(0);
    if (!is_plain) {
      const Value words[] = {b_.first(in.operands[0], mask_), b_.first(in.operands[1], mask_),
                             b_.to_bits(in.operands.size() > 2 ? in.operands[2] : kFalse)};
      for (size_t i = 0; i < std::size(words); ++i)
        b_.emit(Kind::WriteBlock, {}, {words[i]}).number =
            offsetof(BlockState, barrier_operands) + i * sizeof(uint32_t);
    }
    b_.leave(is_plain ? Kind::Arrive : Kind::Return, mask_, function_.pauses.size());
    add_entry(is_plain ? PointKind::PlainBarrier : PointKind::OtherBarrier, block_ + 1, in.results);
  }

  void lower_yield() {
    // Others may have written anything by now, so no load moves out of this loop.
    b_.emit({{.op = Op::Fence, .scope = ir::Scope::Block}});
    const Value is_parted = b_.any(other_lanes());
    const auto count_spins = [&](Value spins) {
      b_.emit(Kind::WriteWarp, {}, {spins}).number = offsetof(WarpSlot, spins);
    };
    // Only a whole warp yields and so starts to count again. A high count means parted lanes.
    const Value spins = b_.op(Op::Add, {b_.read_warp(offsetof(WarpSlot, spins)), imm32(1)});
    const Value gives_up =
        b_.both(is_parted, b_.compare(Comparison::Gt, spins, imm32(kSpinsBeforeHandover)));
    count_spins(b_.op(Op::Select, {gives_up, imm32(0), spins}));
    hand_over_if(gives_up);
    const Value is_due = b_.compare(Comparison::Ge, spins, imm32(kSpinsPerYield));
    b_.unless(b_.both(is_due, b_.opposite(is_parted)), [&] {
      count_spins(imm32(0));
      b_.leave(Kind::Return, mask_, function_.pauses.size());
      add_entry(PointKind::Yield, block_ + 1);
    });
  }

  const Plan& plan_;
  const std::vector<ir::BlockLanes>& lanes_;
  Function function_;
  Builder b_;
  std::vector<Place> places_;
  std::optional<Homes> homes_;
  std::vector<uint32_t> entries_before_{0};  // how many of the earlier blocks start at a point

  // Of the instruction that is being lowered
  uint32_t block_ = 0, index_ = 0;
  Value mask_;
};

}  // namespace

Function lower_masks(const Plan& plan, const RegisterFile& file) {
  return MaskLowering(plan, file).run();
}

}  // namespace softwarp::engine::jit::lower

// The tests that a whole warp's access stays in one span. When one fails, the runtime takes the
// lanes one by one, and either finds their memory or names the thread that faults.
#include <map>
#include <numeric>
#include <tuple>
#include <unordered_set>
#include <utility>

#include "engine/jit/lower/passes.h"
#include "ir/op_table.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::Space;

bool is_global(Space space) { return ir::address_width(space) == ir::Width::B64; }

// One with the access's options and address.
Instruction about(Kind kind, const Instruction& access, Value result) {
  Instruction in = access;
  in.kind = kind;
  in.operands.resize(1);
  in.results = {result};
  in.marks = 0;
  return in;
}

// Whether the access can go its usual way although the addresses of inactive lanes lie outside.
bool may_overhang(const Instruction& in, const ir::Shape& address) {
  const ir::Interval extent = address.extent();
  return (in.space == Space::Shared || in.space == Space::Cluster) && address.groups == 1 &&
         !address.is_uniform() && in.mask != kTrue &&
         extent.high - extent.low + ir::access_size(in) <= kSharedMargin;
}

// Of the space, whatever the launch.
int64_t least_size(const ir::Kernel& kernel, Space space) {
  if (space == Space::Shared || space == Space::Cluster)
    return ir::kSharedStart + kernel.static_shared_size;
  if (space == Space::Param) return kernel.parameter_size;
  return space == Space::Local ? kernel.local_size : 0;
}

bool is_proven(const Function& function, const Instruction& check) {
  if (check.kind == Kind::CheckLanes) return check.guard == kTrue;
  const ir::Shape address = function.shape_of(check.operands[0]);
  const ir::Interval extent = address.extent();
  return address.range && !address.jump && ir::is_aligned(address, check.offset, check.number) &&
         address.range->low + extent.low + check.offset >= 0 &&
         address.range->high + extent.high + check.offset + check.number <=
             least_size(*function.kernel, check.space);
}

void guard(Builder& b, Instruction& access) {
  read_span(b, access);
  Value holds =
      check(b, access.kind == Kind::ByLanes ? Kind::CheckLanes : Kind::CheckBases, access);
  if (access.kind == Kind::ByPattern && may_overhang(access, b.shape_of(access.operands[0]))) {
    const Value of_bases = std::exchange(holds, check(b, Kind::CheckLanes, access));
    b.last().guard = of_bases;
    access.marks |= kOverhangs;
  }
  access.guard = holds;
}

bool is_check(const Instruction& in) {
  return in.kind == Kind::CheckLanes || in.kind == Kind::CheckBases;
}

}  // namespace

void read_span(Builder& b, Instruction& access) {
  const Value span = b.fresh(ir::Width::B64, ir::uniform_shape());
  Instruction& in = b.emit(about(Kind::ReadSpan, access, span));
  in.mask = kTrue;
  const bool writes = in.op != ir::Op::Load;
  in.number = !is_global(in.space)        ? 0
              : in.fact == ir::Fact::None ? moving_slot(in.origin, writes)
                                          : kMainSlot + (writes ? 1 : 0);
  access.span = span;
}

// Facts are about the active lanes, and a wide move touches the others too.
bool trust(Builder& b, Instruction& access) {
  if (access.fact != ir::Fact::IsInside) return false;
  const ir::Shape address = b.shape_of(access.operands[0]);
  const bool is_shared = access.space == Space::Shared || access.space == Space::Cluster;
  if (access.kind == Kind::ByPattern) {
    const ir::Interval extent = address.extent();
    const int64_t margin = is_shared ? kSharedMargin : is_global(access.space) ? kGlobalMargin : 0;
    if (address.jump || (access.mask != kTrue && extent.high - extent.low > margin)) {
      // It need not be in the main memory, so it gets a span of its own.
      access.fact = ir::Fact::None;
      return false;
    }
    if (access.mask != kTrue && address.groups > 1) access.marks |= kMayIdle;
    if (!is_global(access.space)) access.marks |= kOverhangs | kBaseInside;
  }
  read_span(b, access);
  return true;
}

void trust_facts(Function& function, const Plan&) {
  Builder b(function);
  b.rewrite([&](Instruction& in) {
    if (moves_data(in.kind) && in.span.is_constant) trust(b, in);
    b.emit(std::move(in));
  });
}

Value check(Builder& b, Kind kind, const Instruction& access) {
  Instruction& in = b.emit(about(kind, access, b.fresh(ir::Width::Pred, ir::uniform_shape())));
  in.number = ir::access_size(access);
  in.guard = kind == Kind::CheckLanes ? kFalse : kTrue;
  if (kind == Kind::CheckBases) in.mask = kTrue;
  return in.results[0];
}

std::vector<size_t> find_check_leaders(const Function& function,
                                       const std::vector<Instruction>& code) {
  std::vector<size_t> leaders(code.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  std::map<std::tuple<uint64_t, bool, uint32_t, int64_t>, std::vector<size_t>> groups;
  for (size_t at = 0; at < code.size(); ++at)
    if (const Instruction& in = code[at]; in.kind == Kind::ByPattern && in.span.is_constant &&
                                          is_global(in.space) && !in.operands[0].is_constant)
      groups[{in.operands[0].bits, in.op == ir::Op::Load, ir::access_size(in),
              in.offset & (ir::access_size(in) - 1)}]
          .push_back(at);
  for (auto& [key, members] : groups) {
    std::ranges::sort(members, {}, [&](size_t at) { return code[at].offset; });
    const ir::Interval extent = function.shape_of(code[members[0]].operands[0]).extent();
    const int64_t room = static_cast<int64_t>(kSpanMargin) - (extent.high - extent.low);
    size_t leader = members[0];
    for (const size_t at : members) {
      if (code[at].offset - code[leader].offset > room) leader = at;
      leaders[at] = leader;
    }
  }
  return leaders;
}

void insert_checks(Function& function, const Plan&) {
  Builder b(function);
  for (uint32_t block = 0; block < function.blocks.size(); ++block) {
    b.enter(block);
    std::vector<Instruction> code = std::exchange(function.blocks[block].code, {});
    const std::vector<size_t> leaders = find_check_leaders(function, code);
    for (size_t at = 0; at < code.size(); ++at) {
      if (Instruction& in = code[at]; moves_data(in.kind) && in.span.is_constant) {
        Instruction& leader = code[leaders[at]];
        if (leader.span.is_constant) guard(b, leader);
        in.span = leader.span;
        in.guard = leader.guard;
      }
      b.emit(code[at]);
    }
  }
}

// Only speed depends on this: an access that leaves its parameter's span goes to the runtime.
void follow_parameters(Function& function, const Plan& plan) {
  std::vector<ParameterSpan>& spans = function.image.parameter_spans;
  for (Block& block : function.blocks)
    for (Instruction& in : block.code) {
      if (in.kind != Kind::ReadSpan || !is_global(in.space) || in.fact != ir::Fact::None) continue;
      const std::optional<uint32_t> parameter = plan.origins.parameter(in.operands[0]);
      if (!parameter) continue;
      const bool for_writing = in.op != ir::Op::Load;
      const auto known = std::ranges::find_if(spans, [&](const ParameterSpan& span) {
        return span.parameter_offset == *parameter && span.for_writing == for_writing;
      });
      const auto slot = static_cast<uint32_t>(known - spans.begin());
      if (slot == kMainSlot) continue;
      if (known == spans.end()) spans.push_back({slot, *parameter, for_writing});
      in.number = slot;
    }
}

void prove_checks(Function& function, const Plan&) {
  std::unordered_set<uint32_t> proven;
  Builder b(function);
  b.rewrite([&](Instruction& in) {
    if (!in.guard.is_constant && proven.contains(in.guard.reg())) {
      in.guard = kTrue;
      const std::optional<ir::Interval> range = b.shape_of(in.operands[0]).range;
      if (moves_data(in.kind) && range && range->low >= 0) in.marks = kBaseInside;
    }
    for (Value& operand : in.operands)
      if (!operand.is_constant && proven.contains(operand.reg())) operand = kTrue;
    if (is_check(in) && is_proven(function, in))
      proven.insert(in.results[0].reg());
    else
      b.emit(std::move(in));
  });
}

void shorten_slow_paths(Function& function, const Plan&) {
  for (Block& block : function.blocks)
    for (Instruction& in : block.code) {
      if (!moves_data(in.kind) || in.guard == kTrue) continue;
      const ir::Shape address = function.shape_of(in.operands[0]);
      const bool is_exact = in.kind == Kind::ByLanes || (in.marks & kOverhangs) ||
                            address.is_uniform() || (in.mask == kTrue && !address.jump);
      // Other spaces are more than one span.
      if (is_exact && !is_global(in.space) && in.space != Space::Cluster) in.marks |= kOnlyFaults;
      // Choosing the place, not the value, lets the load fold into the instruction that uses it.
      else if (in.kind == Kind::ByPattern && in.op == ir::Op::Load && address.is_uniform() &&
               !(in.flags & ir::kOneLane) && !function.shape_of(in.results[0]).is_vector())
        in.marks |= kIsStaged;
    }
}

}  // namespace softwarp::engine::jit::lower

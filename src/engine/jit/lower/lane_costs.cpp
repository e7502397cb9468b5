// Chooses between vectors and scalars for whole regions: the kernel, or else each loop. Scalars win
// where a warp does little but gather, or where few of its lanes are active at a time. The costs
// are cycles for a warp, roughly, as AVX2 has them.
#include "engine/jit/lower/lane_costs.h"

#include "engine/jit/lower/passes.h"
#include "ir/analysis/facts.h"
#include "ir/op_table.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::Op;

constexpr double kRoundsOfLoop = 12;
constexpr double kScalarOperation = 0.3, kScalarAccess = 1, kMisprediction = 2;
constexpr double kVectorOperation = 1.5, kWideMove = 3, kGather = 70, kSelect = 8,
                 kDivergentBranch = 6;
// The share of lanes that are active in a loop that they leave apart, and if they also part inside.
constexpr double kBusyInUnevenLoop = 0.6, kBusyInSearch = 0.35;
constexpr double kWithFlatStack = 0.5;
// Where no loop prefers scalars, they must win clearly.
constexpr double kWithoutLoop = 0.7;
// Taking a lane's value out of a vector, or putting it in.
constexpr double kLaneTransfer = 3;

// The addresses that a row's length keeps apart: of products of a lane's number and a variable.
std::vector<bool> find_strided(const Plan& plan) {
  const auto counts_lanes = [&](Value value) {
    return !plan.shape_of(value).is_vector() && plan.shape_of(value).flat_groups() == 0;
  };
  std::vector<Value> products;
  for (const ir::Block& block : plan.kernel.blocks)
    for (const ir::Instruction& in : block.code)
      if (in.op == Op::Mul && plan.shape_of(in.results[0]).is_vector() &&
          std::ranges::any_of(in.operands, counts_lanes))
        products.push_back(in.results[0]);
  return plan.values.dependents(std::move(products), [](const ir::Instruction& in, Value) {
    return ir::traits_of(in) == ir::kPure;
  });
}

}  // namespace

LaneCosts::LaneCosts(const Plan& plan) : plan_(plan), is_strided_(find_strided(plan)) {}

bool LaneCosts::is_gather(const ir::Instruction& access) const {
  const Value address = access.operands[0];
  const ir::Shape shape = plan_.shape_of(address);
  if (access.space == ir::Space::Local) return !shape.is_uniform();
  if (shape.is_vector()) return plan_.is_loaded[address.reg()] || is_strided_[address.reg()];
  return shape.extent().high - shape.extent().low > 4 * ir::kWarpSize * ir::access_size(access);
}

LaneCosts::Costs LaneCosts::of(const ir::Instruction& in) const {
  if (in.op == Op::Move || in.op == Op::Jump || ir::known_result(in)) return {};
  if (plan_.divergence.diverges(in)) return {kDivergentBranch, ir::kWarpSize * kMisprediction};
  if (ir::is_access(in.op)) {
    const double width = in.operands[0].width == ir::Width::B64 ? 1.5 : 1;
    const double elements = std::max<size_t>(in.results.size(), in.operands.size() - 1);
    const uint32_t words = in.space == ir::Space::Local ? promoted_words(plan_.kernel) : 0;
    const double gather = words > 0 ? kSelect * words : kGather * width;
    return {is_gather(in) ? gather : kWideMove * elements,
            ir::kWarpSize * kScalarAccess * elements};
  }
  const bool is_vector = !in.results.empty() && plan_.shape_of(in.results[0]).is_vector();
  const bool is_long = in.op == Op::Div || in.op == Op::Rem || in.op == Op::Sqrt ||
                       in.op == Op::Rsqrt || in.op == Op::Exp2 || ir::is_directed(in);
  const double length = is_long ? 10 : 1;
  const double width = ir::width_of(in.type) == ir::Width::B64 ? 2 : 1;
  // One lane's sums wait for each other, where a vector's overlap.
  const double latency = ir::is_float(in.type) && in.op != Op::CanonicalNan ? 3 : 1;
  return {length * (is_vector ? kVectorOperation * width : kScalarOperation),
          length * ir::kWarpSize * kScalarOperation * latency};
}

double LaneCosts::busy_share(const ir::Loop& loop) const {
  bool leaves_apart = false, parts_inside = false;
  for (uint32_t block = loop.head; block <= loop.latch; ++block) {
    const ir::Instruction& last = plan_.kernel.blocks[block].code.back();
    if (plan_.loops.innermost(block) != &loop || !plan_.divergence.diverges(last)) continue;
    const bool stays = loop.contains(last.targets[0]) && loop.contains(last.targets[1]);
    // A counter with a shape reaches its limit in all lanes within a round or so.
    const ir::Instruction* test = plan_.values.producer(last.operands[0]);
    const bool is_even = test && std::ranges::none_of(test->operands, [&](Value operand) {
                           return plan_.shape_of(operand).is_vector();
                         });
    if (!is_even) (stays ? parts_inside : leaves_apart) = true;
  }
  return !leaves_apart ? 1 : parts_inside ? kBusyInSearch : kBusyInUnevenLoop;
}

LaneCosts::Costs LaneCosts::of_blocks(uint32_t first, uint32_t last, const ir::Loop* own) const {
  Costs all;
  for (uint32_t block = first; block <= last; ++block) {
    if (!plan_.divergence.blocks[block].is_reached) continue;
    if (const ir::Loop* loop = plan_.loops.innermost(block); loop != own) {
      const Costs inner = of(*loop);
      all.vector += std::min(inner.vector, inner.scalar + transfers(*loop));
      all.scalar += inner.scalar;
      block = loop->latch;
      continue;
    }
    // A warp takes both ways of a branch, and a lane only one.
    const double taken = plan_.dominators.dominates(block, last) ? 1 : 0.5;
    for (const ir::Instruction& in : plan_.kernel.blocks[block].code) {
      const Costs one = of(in);
      all.vector += one.vector;
      // Outside all loops, what the lanes have in common is done once.
      const bool is_common =
          !own && !in.results.empty() && plan_.shape_of(in.results[0]).is_uniform();
      all.scalar += is_common ? one.vector : one.scalar * taken;
    }
  }
  return all;
}

LaneCosts::Costs LaneCosts::of(const ir::Loop& loop) const {
  if (const auto known = loops_.find(loop.head); known != loops_.end()) return known->second;
  const Costs round = of_blocks(loop.head, loop.latch, &loop);
  return loops_[loop.head] = {kRoundsOfLoop * round.vector / busy_share(loop),
                              kRoundsOfLoop * round.scalar};
}

double LaneCosts::transfers(const ir::Loop& loop) const {
  return ir::kWarpSize * kLaneTransfer * (2 + 2 * plan_.kernel.blocks[loop.head].parameters.size());
}

bool LaneCosts::prefer_scalars(const ir::Loop& loop) const {
  return of(loop).scalar + transfers(loop) < of(loop).vector;
}

bool LaneCosts::prefer_scalars() const {
  const Costs all = of_blocks(0, plan_.kernel.blocks.size() - 1, nullptr);
  const auto prefers = [&](const ir::Loop& loop) { return prefer_scalars(loop); };
  if (std::ranges::none_of(plan_.loops.all(), prefers))
    return all.scalar < kWithoutLoop * all.vector;
  return all.scalar * (plan_.kernel.local_size > 0 ? kWithFlatStack : 1) < all.vector;
}

}  // namespace softwarp::engine::jit::lower

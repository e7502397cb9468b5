#include "profile/count/cost.h"

#include "ir/op_table.h"
#include "ir/tensor_memory/product.h"

namespace softwarp::profile {
namespace {

using ir::CostClass;
using ir::Numbers;
using Summary = Costs::Summary;

// In warp instructions for each pipe, and in cycles.
struct Price {
  uint8_t issue = 1, fp32 = 0, fp64 = 0, integer = 0, special = 0, exchange = 0;
  uint16_t latency = 4;
};

constexpr Price kFree{.issue = 0, .latency = 0};
constexpr Price kOfDoubles{.fp64 = 1, .latency = 8};

constexpr bool is_half(Numbers numbers) {
  return numbers == Numbers::Half || numbers == Numbers::HalfPair;
}

Price price_of_logic(Numbers numbers) {
  if (numbers == Numbers::WideInteger) return {.issue = 2, .integer = 2, .latency = 6};
  return {.integer = 1};
}

Price price_of_arithmetic(CostClass kind, Numbers numbers) {
  if (numbers == Numbers::Double) return kOfDoubles;
  if (numbers == Numbers::Single) return {.fp32 = 1};
  if (is_half(numbers)) return {.fp32 = 1, .latency = 6};
  // A sum goes to whichever pipe is free, or folds into a neighbour.
  if (kind == CostClass::Addition) return {};
  if (numbers == Numbers::WideInteger) return {.issue = 3, .fp32 = 8, .latency = 12};
  return {.fp32 = 2};
}

Price price_of_division(Numbers numbers) {
  if (numbers == Numbers::Double)
    return {.issue = 18, .fp64 = 12, .integer = 3, .special = 1, .latency = 110};
  if (numbers == Numbers::Single)
    return {.issue = 13, .fp32 = 5, .integer = 2, .special = 1, .latency = 55};
  if (numbers == Numbers::WideInteger)
    return {.issue = 70, .fp32 = 40, .integer = 30, .special = 3, .latency = 300};
  return {.issue = 18, .fp32 = 14, .integer = 12, .special = 3, .latency = 120};
}

Price price_of_access(const ir::Instruction& access) {
  if ((access.flags & ir::kAligned) != 0) return {.issue = 2, .latency = 32};  // a whole fragment
  if (access.space == ir::Space::Const) return {.latency = 10};
  const bool is_shared = access.space == ir::Space::Shared || access.space == ir::Space::Cluster;
  return is_shared && !access.results.empty() ? Price{.latency = 23} : Price{.latency = 2};
}

Price price_of(const Summary& work) {
  switch (work.kind) {
    case CostClass::Free:
      return kFree;
    case CostClass::Logic:
      return work.numbers == Numbers::Predicate ? kFree : price_of_logic(work.numbers);
    case CostClass::Comparison:
      return work.numbers == Numbers::Double ? kOfDoubles : price_of_logic(work.numbers);
    case CostClass::Addition:
    case CostClass::Multiplication:
    case CostClass::MultiplyAdd:
      return price_of_arithmetic(work.kind, work.numbers);
    case CostClass::Division:
      return price_of_division(work.numbers);
    case CostClass::Special:
      return {.special = 1, .latency = 18};
    case CostClass::ReducedSpecial:
      return {.issue = 2, .fp32 = 1, .special = 1, .latency = 24};
    case CostClass::ScaledSpecial:
      return {.issue = 4, .fp32 = 2, .integer = 1, .special = 1, .latency = 30};
    case CostClass::Conversion:
      return {.integer = 1, .latency = 6};
    case CostClass::Branch:
      return {.latency = 12};
    case CostClass::Vote:
    case CostClass::Service:
      return {.integer = 1};
    case CostClass::WarpSync:
    case CostClass::Parameter:
      return {};
    case CostClass::Exchange:
      return {.exchange = 1, .latency = 23};
    case CostClass::Barrier:
      return {.latency = 30};
    case CostClass::Fence:
      return work.principal->scope >= ir::Scope::Device ? Price{.latency = 500}
                                                        : Price{.integer = 1};
    case CostClass::Signal:
      return {.latency = 2};
    case CostClass::Access:
      return price_of_access(*work.principal);
    case CostClass::Texture:
      return {.exchange = 8, .latency = 60};
    case CostClass::Tensor:
      return work.tiles > 1 ? Price{.issue = 2, .latency = 32} : Price{.latency = 24};
  }
  __builtin_unreachable();
}

// Sixteenths of the time that a multiply-add of 16-bit floats takes.
uint64_t tensor_weight(ir::Element factor) {
  return factor == ir::Element::F64 ? 256 : bits_of(factor);
}

void add_tensor_work(const Summary& work, Counts& counts) {
  const ir::MatrixProduct& form = work.principal->options.product;
  counts[Counter::TensorInstructions] = 1;
  counts[Counter::TensorOperations] = 2 * work.products;
  counts[Counter::TensorWork] = work.products * tensor_weight(form.a) / (form.is_sparse ? 32 : 16);
  // A warp alone cannot keep the cores busy with factors from its registers.
  if (!signature_of(*work.principal).touches(ir::AccessKind::Read))
    counts[Counter::WarpTensorWork] = counts[Counter::TensorWork];
}

void add_half_operations(const Summary& work, Counts& counts) {
  if (work.kind < CostClass::Addition || work.kind > CostClass::MultiplyAdd) return;
  const bool fused = work.kind == CostClass::MultiplyAdd;
  const Counter plain = work.kind == CostClass::Multiplication ? Counter::Hmul : Counter::Hadd;
  counts[fused ? Counter::Hfma : plain] = 1;
  counts[Counter::HalfOperations] = (fused ? 2 : 1) * (work.numbers == Numbers::HalfPair ? 2 : 1);
}

}  // namespace

Counts work_of(const ir::Instruction& product, uint32_t descriptor) {
  const ir::DescribedProduct shape(product.options, descriptor);
  Counts counts;
  if (!shape.fault.empty()) return counts;
  counts[Counter::TensorOperations] = 2 * shape.products();
  // Idle lanes take their time too.
  counts[Counter::TensorMemoryWork] = counts[Counter::TensorWork] =
      shape.products() * (shape.uses_half ? 2 : 1) * tensor_weight(shape.form.a) /
      (shape.form.is_sparse ? 32 : 16);
  return counts;
}

Costs::Costs(const ir::Kernel& kernel) : kernel_(kernel), summaries_(kernel.origins.size()) {
  for (const ir::Block& block : kernel.blocks) {
    for (const ir::Instruction& instruction : block.code) {
      const ir::OpInfo& row = info_of(instruction);
      if (row.traits == ir::kPure && instruction.op != ir::Op::Call) continue;
      Summary& work = summaries_[instruction.origin];
      if (row.cost > work.kind) {
        work.kind = row.cost;
        work.principal = &instruction;
      }
      if (row.cost == CostClass::Tensor) {
        ++work.tiles;
        work.products += signature_of(instruction).products;
      }
    }
  }
  for (size_t origin = 0; origin < summaries_.size(); ++origin) {
    const ir::Work& recorded = kernel.origins[origin].work;
    summaries_[origin].kind = recorded.cost.value_or(summaries_[origin].kind);
    summaries_[origin].numbers = recorded.numbers;
  }
}

uint32_t Costs::latency_of(uint32_t origin) const {
  return kernel_.origins[origin].opcode.empty() ? 0 : price_of(summaries_[origin]).latency;
}

Cost Costs::of(uint32_t origin) const {
  Cost cost;
  if (kernel_.origins[origin].opcode.empty()) return cost;  // the lowering's own code
  const Summary& work = summaries_[origin];
  const Price price = price_of(work);
  cost.per_warp[Counter::Instructions] = 1;
  cost.per_lane[Counter::ThreadInstructions] = 1;
  cost.per_warp[Counter::IssueSlots] = price.issue;
  cost.per_warp[Counter::Fp32Slots] = price.fp32;
  cost.per_warp[Counter::Fp64Slots] = price.fp64;
  cost.per_warp[Counter::IntegerSlots] = price.integer;
  cost.per_warp[Counter::SpecialSlots] = price.special;
  cost.per_warp[Counter::ExchangeCycles] = price.exchange;
  if (work.kind == CostClass::Branch) cost.per_warp[Counter::Branches] = 1;
  if (work.kind == CostClass::Barrier) cost.per_warp[Counter::Barriers] = 1;
  if (work.kind == CostClass::Tensor) add_tensor_work(work, cost.per_warp);
  if (is_half(work.numbers)) add_half_operations(work, cost.per_lane);
  return cost;
}

}  // namespace softwarp::profile

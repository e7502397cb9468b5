#include "check/kernel/code/provenance_plan.h"

#include <utility>

#include "ir/op_table.h"

namespace softwarp::check {
namespace {

using ir::Op;
using From = Derivation::Kind;

constexpr int kLongestChain = 16;

}  // namespace

ProvenancePlan::ProvenancePlan(std::shared_ptr<const SsaCode> code, std::vector<bool> pointers)
    : code_(std::move(code)),
      pointers_(std::move(pointers)),
      origins_(code_->values, &pointers_),
      is_followed_(code_->kernel.registers.size()),
      slots_(code_->kernel.registers.size(), ir::kNone) {
  choose_followed();
}

std::optional<int32_t> ProvenancePlan::offset_of(ir::Value value) const {
  uint64_t offset = 0;
  for (int step = 0; step < kLongestChain; ++step) {
    const ir::Instruction* producer = code_->values.producer(value);
    if (producer == nullptr) break;
    if (producer->op == Op::AddressOf || producer->op == Op::Load)
      return static_cast<int32_t>(offset);
    if (producer->op == Op::Add && producer->operands[1].is_constant) {
      offset += producer->operands[1].bits;
    } else if (producer->op != Op::Move && producer->op != Op::Convert) {
      break;
    }
    value = producer->operands[0];
  }
  return std::nullopt;
}

// A parameter shares its register with its arguments, so those keep a tag even where it is known.
void ProvenancePlan::choose_followed() {
  std::vector<ir::Value> pending;
  const auto follow_if_varies = [&](ir::Value value) {
    if (of(value).kind == From::Varies) pending.push_back(value);
  };
  for (const auto [instruction, block] : code_->places) {
    if (!is_access(instruction->op) && instruction->op != Op::Call) continue;
    const ir::Signature signature = signature_of(*instruction);
    for (size_t i = 0; i < instruction->operands.size(); ++i) {
      if (signature.at(i)->is_address()) follow_if_varies(instruction->operands[i]);
    }
  }
  while (!pending.empty()) {
    const ir::Value value = pending.back();
    pending.pop_back();
    if (value.is_constant || is_followed(value)) continue;
    is_followed_[value.reg()] = true;
    if (uint32_t& slot = slots_[code_->homes[value.reg()]]; slot == ir::kNone) slot = slot_count_++;
    const ir::Definition& from = code_->values.definition(value.reg());
    if (from.instruction == nullptr) {
      for (const ir::Edge edge : code_->values.incoming(from.block))
        pending.push_back(code_->values.argument(value.reg(), edge));
    } else if (of(value).kind == From::Varies && first_carrier(*from.instruction)) {
      for (const ir::Value operand : from.instruction->operands) follow_if_varies(operand);
    }
  }
}

bool ProvenancePlan::watches(const ir::Instruction& instruction) const {
  for (const ir::Value result : instruction.results) {
    if (slots_[result.reg()] != ir::kNone) return true;
  }
  return false;
}

}  // namespace softwarp::check

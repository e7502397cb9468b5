// Where registers live: in values, in variables between blocks, and in the frame while suspended.
#include <algorithm>

#include "engine/interp/decoded.h"
#include "engine/jit/compiler/emitter.h"

namespace softwarp::engine::jit {
namespace {

constexpr uint32_t kScalarSize = 8;

LaneBuilder::Values parts_of(const Held& held) {
  LaneBuilder::Values parts(held.bases.begin(),
                            held.bases.begin() + std::max(held.form->groups, 1U));
  if (held.form->jump) parts.push_back(held.wrapped);
  return parts;
}

}  // namespace

std::vector<llvm::Type*> Emitter::part_types(uint32_t reg) {
  const Form& form = plan_.shapes[reg];
  const ir::Width width = plan_.kernel.registers[reg];
  if (form.groups == 0) return {b_.vector_type(width)};
  std::vector<llvm::Type*> types(form.groups, b_.scalar_type(width));
  if (form.jump) types.push_back(b_.getInt32Ty());
  return types;
}

Held Emitter::from_parts(uint32_t reg, const Values& parts) const {
  Held held{&plan_.shapes[reg], plan_.kernel.registers[reg]};
  std::copy_n(parts.begin(), std::max(held.form->groups, 1U), held.bases.begin());
  if (held.form->jump) held.wrapped = parts.back();
  return held;
}

// Only a register that outlives a block has any.
const std::vector<llvm::AllocaInst*>& Emitter::variables_of(uint32_t reg) {
  auto& variables = variables_[reg];
  if (!variables.empty() || !plan_.outlives_block[reg]) return variables;
  // Each warp starts from zeros, so that no value seems to come from the warp before it.
  const llvm::IRBuilderBase::InsertPointGuard guard(b_);
  b_.SetInsertPoint(entries_);
  for (llvm::Type* type : part_types(reg))
    b_.CreateStore(llvm::Constant::getNullValue(type), variables.emplace_back(b_.variable(type)));
  return variables;
}

Value* Emitter::mask_place(uint32_t position) {
  const auto [place, is_new] = assembly_.saved_masks.try_emplace(position);
  if (is_new) place->second = allocate_in_frame(sizeof(uint32_t));
  return b_.at(frame(), place->second);
}

Held Emitter::read(ir::Value value) {
  if (value.is_constant)
    return b_.hold_uniform(value.width,
                           llvm::ConstantInt::get(b_.scalar_type(value.width), value.bits));
  if (const auto found = known_.find(value.reg()); found != known_.end()) return found->second;
  const Shape& shape = plan_.shapes[value.reg()];
  Values parts;
  for (llvm::AllocaInst* variable : variables_of(value.reg())) parts.push_back(b_.get(variable));
  if (shape.range && shape.range->low == shape.range->high)
    for (uint32_t group = 0; group < shape.groups; ++group)
      parts[group] = b_.number(parts[group], shape.range->low);
  return from_parts(value.reg(), parts);
}

void Emitter::keep(uint32_t reg, const Held& value) {
  const Values parts = parts_of(value);
  for (size_t i = 0; i < variables_of(reg).size(); ++i)
    b_.CreateStore(parts[i], variables_of(reg)[i]);
}

void Emitter::write(ir::Value target, const Held& value) {
  const uint32_t reg = target.reg();
  Held held = b_.convert(value, plan_.shapes[reg]);
  // The active lanes do not need the blend, so this block goes on without it.
  known_[reg] = held;
  if (plan_.must_blend(block_, reg)) {
    Value* old = b_.get(variables_of(reg)[0]);
    Value*& lanes = held.bases[0];
    lanes = target.width == ir::Width::Pred
                ? b_.CreateOr(b_.CreateAnd(lanes, mask_), b_.CreateAnd(old, b_.CreateNot(mask_)))
                : b_.CreateSelect(b_.to_flags(mask_), lanes, old);
  }
  keep(reg, held);
}

uint32_t Emitter::allocate_in_frame(uint32_t size) {
  const uint32_t offset = llvm::alignTo(image_.frame_size, size >= 64 ? 64 : kScalarSize);
  image_.frame_size = offset + size;
  return offset;
}

std::vector<SavedRegister> Emitter::describe(const ir::SortedSet& registers) {
  std::vector<SavedRegister> described;
  for (const uint32_t reg : registers) {
    const auto [entry, is_new] = assembly_.saved.try_emplace(reg);
    if (is_new) {
      const Form& form = plan_.shapes[reg];
      auto known = std::ranges::find(image_.forms, form);
      if (known == image_.forms.end()) known = image_.forms.insert(known, form);
      const uint32_t size = form.groups ? kScalarSize * part_types(reg).size()
                                        : interp::bytes_of(plan_.kernel.registers[reg]);
      entry->second = {reg, allocate_in_frame(size),
                       static_cast<uint32_t>(known - image_.forms.begin())};
    }
    described.push_back(entry->second);
  }
  return described;
}

Value* Emitter::frame() {
  return b_.CreatePtrAdd(
      b_.load_fixed(b_.getPtrTy(), state_at(offsetof(BlockState, frames))),
      b_.CreateZExt(b_.CreateMul(warp_, b_.CreateLoad(b_.getInt32Ty(), assembly_.frame_size)),
                    b_.getInt64Ty()));
}

void Emitter::save(const ir::SortedSet& registers) {
  Value* base = frame();
  for (const SavedRegister& saved : describe(registers)) {
    const ir::Width width = plan_.kernel.registers[saved.reg];
    const bool is_vector = plan_.shapes[saved.reg].is_vector();
    // The variable has the waiting lanes too.
    Values parts;
    for (llvm::AllocaInst* variable : variables_of(saved.reg)) parts.push_back(b_.get(variable));
    if (parts.empty()) parts = parts_of(read({saved.reg, width, false}));
    for (size_t i = 0; i < parts.size(); ++i)
      b_.store(is_vector ? parts[i] : b_.CreateZExt(parts[i], b_.getInt64Ty()),
               b_.at(base, saved.offset + i * kScalarSize));
  }
}

void Emitter::restore(const ir::SortedSet& registers) {
  Value* base = frame();
  for (const SavedRegister& saved : describe(registers)) {
    Values parts;
    for (llvm::Type* type : part_types(saved.reg)) {
      Value* place = b_.at(base, saved.offset + parts.size() * kScalarSize);
      parts.push_back(type->isIntegerTy(1) ? b_.CreateTrunc(b_.load(b_.getInt8Ty(), place), type)
                                           : b_.load(type, place));
    }
    keep(saved.reg, from_parts(saved.reg, parts));
  }
}

}  // namespace softwarp::engine::jit

// Where registers live: in values, in variables between blocks, and in the frame.
#include <algorithm>
#include <utility>

#include "engine/jit/compiler/emitter.h"

namespace softwarp::engine::jit {
namespace {

using lower::kScalarSize;

LaneBuilder::Values fields_of(const Held& held) {
  LaneBuilder::Values fields(held.bases.begin(),
                             held.bases.begin() + std::max(held.form->groups, 1U));
  if (held.form->jump) fields.push_back(held.wrapped);
  return fields;
}

}  // namespace

std::vector<llvm::Type*> Emitter::field_types(uint32_t reg) {
  const Form& form = source_.shapes[reg];
  const ir::Width width = source_.registers[reg];
  if (form.groups == 0) return {b_.vector_type(width)};
  std::vector<llvm::Type*> types(form.groups, b_.scalar_type(width));
  if (form.jump) types.push_back(b_.getInt32Ty());
  return types;
}

Held Emitter::from_fields(uint32_t reg, const Values& fields) const {
  Held held{&source_.shapes[reg], source_.registers[reg]};
  std::copy_n(fields.begin(), std::max(held.form->groups, 1U), held.bases.begin());
  if (held.form->jump) held.wrapped = fields.back();
  return held;
}

// Only a register that outlives a block has any.
const std::vector<llvm::AllocaInst*>& Emitter::variables_of(uint32_t reg) {
  auto& variables = variables_[reg];
  if (!variables.empty() || !assembly_.outlives_block[reg]) return variables;
  for (llvm::Type* type : field_types(reg)) variables.push_back(b_.variable(type));
  return variables;
}

Held Emitter::read(ir::Value value) {
  if (value.is_constant)
    return b_.hold_uniform(value.width,
                           llvm::ConstantInt::get(b_.scalar_type(value.width), value.bits));
  if (const auto found = known_.find(value.reg()); found != known_.end()) return found->second;
  const ir::Shape& shape = source_.shapes[value.reg()];
  Values fields;
  for (llvm::AllocaInst* variable : variables_of(value.reg())) fields.push_back(b_.get(variable));
  if (shape.range && shape.range->low == shape.range->high && !shape.jump)
    for (uint32_t group = 0; group < shape.groups; ++group)
      fields[group] = b_.number(fields[group], shape.range->low);
  return from_fields(value.reg(), fields);
}

void Emitter::write(ir::Value target, const Held& value) {
  const uint32_t reg = target.reg();
  const Values fields = fields_of(known_[reg] = b_.convert(value, source_.shapes[reg]));
  if (assembly_.outlives_block[reg])
    for (size_t i = 0; i < fields.size(); ++i) b_.CreateStore(fields[i], variables_of(reg)[i]);
}

void Emitter::write_scalar(ir::Value target, Value* scalar) {
  write(target, b_.hold_uniform(target.width, scalar));
}

void Emitter::write_vector(ir::Value target, Value* vector) {
  write(target, b_.hold_vector(target.width, vector));
}

void Emitter::write_results(const lower::Instruction& in, const Values& fields) {
  auto next = fields.begin();
  for (const ir::Value result : in.results) {
    const auto first =
        std::exchange(next, next + std::max(source_.shapes[result.reg()].groups, 1U));
    write(result, from_fields(result.reg(), {first, next}));
  }
}

LaneBuilder::Values Emitter::in_result_shape(const lower::Instruction& in, const Values& vectors) {
  Values fields;
  for (size_t i = 0; i < vectors.size(); ++i) {
    const uint32_t groups = source_.shapes[in.results[i].reg()].groups;
    Value* lanes = b_.CreateFreeze(vectors[i]);
    if (groups == 0) fields.push_back(lanes);
    for (uint32_t group = 0; group < groups; ++group)
      fields.push_back(b_.CreateExtractElement(lanes, first_of_group(in, group, groups)));
  }
  return fields;
}

// The first active lane from that group on, or any if there is none.
Value* Emitter::first_of_group(const lower::Instruction& in, uint32_t group, uint32_t groups) {
  Value* later = b_.CreateAnd(read_lanes(in.mask), ir::kAllLanes << group * ir::kWarpSize / groups);
  return b_.CreateAnd(b_.first_lane(later), ir::kWarpSize - 1);
}

Value* Emitter::frame_at(uint32_t offset) {
  if (frame_) return b_.at(frame_, offset);
  Value* frames = b_.load_fixed(b_.getPtrTy(), state_at(offsetof(BlockState, frames)));
  Value* own = b_.CreateMul(warp(), b_.getInt32(source_.image.frame_size));
  frame_ = b_.CreatePtrAdd(frames, b_.CreateZExt(own, b_.getInt64Ty()));
  return b_.at(frame_, offset);
}

void Emitter::save(const lower::Instruction& in) {
  const Held held = read(in.operands[0]);
  const Values fields = fields_of(held);
  for (size_t i = 0; i < fields.size(); ++i)
    b_.store(held.is_vector() ? fields[i] : b_.CreateZExt(fields[i], b_.getInt64Ty()),
             frame_at(in.number + i * kScalarSize));
}

void Emitter::restore(const lower::Instruction& in) {
  const uint32_t reg = in.results[0].reg();
  Values fields;
  for (llvm::Type* type : field_types(reg)) {
    Value* place = frame_at(in.number + fields.size() * kScalarSize);
    fields.push_back(type->isIntegerTy(1) ? b_.CreateTrunc(b_.load(b_.getInt8Ty(), place), type)
                                          : b_.load(type, place));
  }
  write(in.results[0], from_fields(reg, fields));
}

}  // namespace softwarp::engine::jit

#include "engine/jit/compiler/quick/machine.h"

namespace softwarp::engine::jit::quick {
namespace {

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

uint32_t Builder::add_block(bool is_cold) {
  function.blocks.push_back({{}, is_cold});
  return function.blocks.size() - 1;
}

void Builder::enter(uint32_t block) {
  block_ = block;
  done_.clear();
}

Reg Builder::fresh(Register kind) {
  function.registers.push_back(kind);
  return function.registers.size() - 1;
}

Reg Builder::compute(Instruction in) {
  in.result = fresh({.is_vector = in.op.has(kGivesVector)});
  emit(in);
  return in.result;
}

Reg Builder::share(const Instruction& in) {
  if (!in.op.has(kGivesVector)) return compute(in);
  const uint64_t operation = uint64_t{in.op.traits} << 32 | in.op.prefix << 24 | in.op.map << 16 |
                             in.op.byte << 8 | in.control;
  const uint64_t operands = uint64_t{in.op.has(kWritesRm) ? in.reg : in.rm} << 32 | in.vvvv;
  const auto [known, is_new] = done_.try_emplace({operation, operands});
  if (is_new) known->second = compute(in);
  return known->second;
}

Reg Builder::word(uint64_t value) {
  const auto [known, is_new] = words_.try_emplace(value);
  if (is_new) known->second = fresh({.pool_offset = in_pool(bytes_of(value), sizeof value).offset});
  return known->second;
}

Reg Builder::vector(const Dwords& value) {
  const auto [known, is_new] = vectors_.try_emplace(value);
  if (is_new)
    known->second =
        fresh({.is_vector = true, .pool_offset = in_pool(bytes_of(value), sizeof value).offset});
  return known->second;
}

Reg Builder::splat(uint64_t value, uint32_t bits) {
  Dwords dwords;
  for (size_t i = 0; i < dwords.size(); ++i) dwords[i] = value >> (i * 32 % bits);
  return vector(dwords);
}

Address Builder::in_pool(std::string_view bytes, uint32_t alignment) {
  std::string& pool = function.pool;
  pool.append(-pool.size() % alignment, '\0').append(bytes);
  return Address().plus(static_cast<int64_t>(pool.size() - bytes.size()));
}

Address Builder::in_frame(uint64_t size, uint32_t alignment) {
  uint32_t& end = function.frame_size;
  end += -end % alignment + size;
  return Address{kRsp}.plus(static_cast<int64_t>(end - size));
}

Reg Builder::unary(Opcode op, Reg x, uint8_t control) {
  if (op.has(kWritesRm)) return share({.op = op, .reg = x, .control = control});
  return share({.op = op, .rm = x, .control = control});
}

Reg Builder::binary(Opcode op, Reg x, Reg y, uint8_t control) {
  if (!op.has(kVex)) return compute({.op = op, .reg = x, .rm = y});
  return share({.op = op, .vvvv = x, .rm = y, .control = control});
}

Reg Builder::copy(Reg x) {
  const bool is_vector = function.registers[x].is_vector;
  return compute({.op = is_vector ? kMovdqu : kMov.with(kWide), .rm = x});
}

}  // namespace softwarp::engine::jit::quick

#include "engine/intrinsics/accessor.h"

#include <cstring>
#include <stdexcept>
#include <string>

#include "ir/op_table.h"

namespace softwarp::engine::intrinsics {
namespace {

[[noreturn]] void refuse_undeclared(const WarpCall& call) {
  throw std::logic_error("the intrinsic " + std::string(name_of(call.instruction.intrinsic)) +
                         " makes an access that its row does not declare");
}

}  // namespace

Accessor::Accessor(const WarpCall& call, uint8_t operand) : call_(call), operand_(operand) {
  const ir::Signature signature = signature_of(call.instruction);
  const ir::Parameter* parameter = signature.at(operand);
  if (parameter == nullptr || !parameter->is_address()) refuse_undeclared(call);
  effect_ = parameter->effect;
  is_wide_ = parameter->width == ir::Width::B64;
}

Accessor::Accessor(const WarpCall& call, AccessKind kind) : call_(call) {
  const ir::IndirectEffect indirect = signature_of(call.instruction).indirect;
  if (!indirect.has(kind)) refuse_undeclared(call);
  effect_ = {indirect.space, kind};
}

uint32_t Accessor::contiguous_bytes(uint64_t address, uint32_t size) const {
  const bool is_local =
      effect_.space == ir::Space::Local || (effect_.space == ir::Space::Generic &&
                                            address >> 32 == ir::window_of(ir::Space::Local) >> 32);
  return is_local ? std::min<uint32_t>(size, 4 - address % 4) : size;
}

void Accessor::read(uint32_t lane, uint64_t address, void* to, uint32_t size) {
  for (uint32_t done = 0, piece = 0; done < size; done += piece) {
    piece = contiguous_bytes(address + done, size - done);
    std::memcpy(static_cast<std::byte*>(to) + done, at(lane, address + done, piece, 1), piece);
  }
}

void Accessor::write(uint32_t lane, uint64_t address, const void* from, uint32_t size) {
  for (uint32_t done = 0, piece = 0; done < size; done += piece) {
    piece = contiguous_bytes(address + done, size - done);
    std::memcpy(at(lane, address + done, piece, 1), static_cast<const std::byte*>(from) + done,
                piece);
  }
}

}  // namespace softwarp::engine::intrinsics

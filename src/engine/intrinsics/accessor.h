// An intrinsic's way to memory. The space, the kind and the size of an access come from the
// intrinsic's row, so what observers are told of an intrinsic is what it does.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "engine/warp_call.h"
#include "ir/signature.h"

namespace softwarp::engine::intrinsics {

class Accessor {
 public:
  // Through an operand that is an address.
  Accessor(const WarpCall& call, uint8_t operand);
  // To the memory that the row says the intrinsic reaches indirectly.
  Accessor(const WarpCall& call, AccessKind kind);

  uint64_t address(uint32_t lane) const {
    return is_wide_ ? call_.in<uint64_t>(operand_)[lane] : call_.in<uint32_t>(operand_)[lane];
  }
  uint32_t size(uint32_t lane) const {
    if (effect_.size_operand == ir::kNoOperand) return effect_.size;
    const uint32_t asked = call_.in<uint32_t>(effect_.size_operand)[lane];
    return effect_.size == 0 ? asked : std::min<uint32_t>(asked, effect_.size);
  }

  // Where the lane's bytes are for the host. A bad or misaligned address faults.
  std::byte* operator()(uint32_t lane) { return at(lane, address(lane)); }
  // As many bytes at another address, such as the same place in another block.
  std::byte* at(uint32_t lane, uint64_t address) {
    return at(lane, address, size(lane), effect_.alignment);
  }
  // A part of what the lane touches.
  std::byte* at(uint32_t lane, uint64_t address, uint32_t size, uint32_t alignment) {
    const auto is_inside = [&] {
      const uint64_t position = address - span_.begin;
      return position < span_.size && size <= span_.size - position &&
             (address & (alignment - 1)) == 0;
    };
    if (!is_inside()) [[unlikely]] {
      span_ = call_.unobserved_span(effect_.space, address, effect_.kind);
      if (!is_inside())
        return call_.resolve(lane, effect_.space, address, size, alignment, effect_.kind, operand_);
    }
    return span_.host + (address - span_.begin);
  }

  // One check for the first `lanes` lanes, of `size` bytes each. If it holds, `known` finds
  // their addresses; if not, they have to be taken one by one.
  bool holds_all(uint32_t lanes, uint32_t size) {
    span_ = call_.unobserved_span(effect_.space, address(0), effect_.kind);
    if (span_.size < size) return false;
    const auto check = [&](const auto* addresses) {
      uint64_t outside = 0, low_bits = 0;
      for (uint32_t lane = 0; lane < lanes; ++lane) {
        const uint64_t position = addresses[lane] - span_.begin;
        outside |= position | (span_.size - size - position);
        low_bits |= addresses[lane];
      }
      return outside >> 63 == 0 && (low_bits & (effect_.alignment - 1)) == 0;
    };
    return is_wide_ ? check(call_.in<uint64_t>(operand_)) : check(call_.in<uint32_t>(operand_));
  }
  std::byte* known(uint64_t address) const { return span_.host + (address - span_.begin); }

  // These also work in local memory, which is interleaved, and ask for no alignment.
  void read(uint32_t lane, uint64_t address, void* to, uint32_t size);
  void write(uint32_t lane, uint64_t address, const void* from, uint32_t size);

 private:
  uint32_t contiguous_bytes(uint64_t address, uint32_t size) const;

  const WarpCall& call_;
  ir::Effect effect_;
  uint8_t operand_ = ir::kNoOperand;
  bool is_wide_ = false;
  Span span_;  // of the last access, since the lanes' addresses mostly lie close together
};

}  // namespace softwarp::engine::intrinsics

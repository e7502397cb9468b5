// Asynchronous copies without a tensor map. Each is done when its intrinsic returns.
#include <algorithm>
#include <cstring>

#include "engine/intrinsics/asynchronous.h"

namespace softwarp::engine::intrinsics {
namespace {

using ir::Reduction;
using ir::Space;

constexpr size_t kCacheLine = 64;

uint32_t bulk_size(const WarpCall& call, uint32_t lane, size_t operand) {
  const uint32_t size = call.in<uint32_t>(operand)[lane];
  if (size % kBulkUnit != 0) {
    call.fault(
        FaultKind::IllegalInstruction, lane,
        "a bulk copy of " + std::to_string(size) + " bytes; the size must be a multiple of 16");
  }
  return size;
}

}  // namespace

void cp_async(const WarpCall& call) {
  const uint32_t size = call.instruction.size;
  Resolver shared(call, Space::Cluster, AccessKind::Write);
  Resolver global(call, Space::Global, AccessKind::Read);
  for (const uint32_t lane : Lanes(call.mask)) {
    const uint32_t read = std::min(call.in<uint32_t>(2)[lane], size);
    std::byte* to = shared(lane, call.in<uint32_t>(0)[lane], size, size);
    const std::byte* from = read == 0 ? to : global(lane, call.in<uint64_t>(1)[lane], read, size);
    __builtin_prefetch(from + kCacheLine);  // the next tile
    // A size that the compiler knows makes a copy two instructions.
    if (read == kBulkUnit) {
      std::memcpy(to, from, kBulkUnit);
    } else if (read == size && size == sizeof(uint32_t)) {
      std::memcpy(to, from, sizeof(uint32_t));
    } else {
      std::memmove(to, from, read);
      std::memset(to + read, 0, size - read);
    }
  }
}

// With every copy done at once, these matter only to observers.
void cp_async_commit(const WarpCall&) {}
void cp_async_wait(const WarpCall&) {}
void bulk_commit(const WarpCall&) {}
void bulk_wait(const WarpCall&) {}

void bulk_load(const WarpCall& call) {
  for (const uint32_t lane : Lanes(call.mask)) {
    const uint32_t size = bulk_size(call, lane, 3);
    if (size == 0) continue;
    const std::byte* from = call.resolve(lane, Space::Global, call.in<uint64_t>(2)[lane], size,
                                         kBulkUnit, AccessKind::Read);
    for_each_receiver(
        call.in<uint32_t>(4)[lane], call.in<uint32_t>(0)[lane], call.in<uint32_t>(1)[lane],
        [&](uint32_t barrier, uint32_t to) {
          std::memcpy(shared_bytes(call, lane, to, size, kBulkUnit, AccessKind::Write), from, size);
          complete_transaction(call, lane, barrier, size);
        });
  }
}

void bulk_copy_shared(const WarpCall& call) {
  const Reduction reduction = Reduction::of(call.instruction);
  for (const uint32_t lane : Lanes(call.mask)) {
    const uint32_t size = bulk_size(call, lane, 3);
    if (size == 0) continue;
    const std::byte* from =
        shared_bytes(call, lane, call.in<uint32_t>(2)[lane], size, kBulkUnit, AccessKind::Read);
    reduce_into(
        shared_bytes(call, lane, call.in<uint32_t>(1)[lane], size, kBulkUnit, access_of(reduction)),
        from, size, reduction);
    complete_transaction(call, lane, call.in<uint32_t>(0)[lane], size);
  }
}

void bulk_store(const WarpCall& call) {
  const Reduction reduction = Reduction::of(call.instruction);
  for (const uint32_t lane : Lanes(call.mask)) {
    const uint32_t size = bulk_size(call, lane, 2), byte_mask = call.in<uint32_t>(3)[lane];
    if (size == 0) continue;
    const std::byte* from =
        shared_bytes(call, lane, call.in<uint32_t>(1)[lane], size, kBulkUnit, AccessKind::Read);
    std::byte* to = call.resolve(lane, Space::Global, call.in<uint64_t>(0)[lane], size, kBulkUnit,
                                 access_of(reduction));
    if (byte_mask == 0xffff) {
      reduce_into(to, from, size, reduction);
      continue;
    }
    for (uint32_t offset = 0; offset < size; ++offset) {
      if ((byte_mask >> offset % kBulkUnit & 1) != 0) to[offset] = from[offset];
    }
  }
}

void store_async(const WarpCall& call) {
  constexpr size_t kFirstWord = 2;
  const Reduction reduction = Reduction::of(call.instruction);
  const size_t count = call.instruction.operands.size() - kFirstWord;
  const auto size = static_cast<uint32_t>(count * sizeof(uint32_t));
  for (const uint32_t lane : Lanes(call.mask)) {
    uint32_t words[4];
    for (size_t index = 0; index < count; ++index)
      words[index] = call.in<uint32_t>(kFirstWord + index)[lane];
    reduce_into(
        shared_bytes(call, lane, call.in<uint32_t>(1)[lane], size, size, access_of(reduction)),
        reinterpret_cast<const std::byte*>(words), size, reduction);
    complete_transaction(call, lane, call.in<uint32_t>(0)[lane], size);
  }
}

void bulk_clear(const WarpCall& call) {
  for (const uint32_t lane : Lanes(call.mask)) {
    const uint32_t size = call.in<uint32_t>(1)[lane];
    if (size == 0) continue;
    std::memset(shared_bytes(call, lane, call.in<uint32_t>(0)[lane], size, 8, AccessKind::Write), 0,
                size);
  }
}

}  // namespace softwarp::engine::intrinsics

// Asynchronous copies without a tensor map. Each is done when its intrinsic returns.
#include <bit>
#include <cstring>

#include "engine/intrinsics/asynchronous.h"

namespace softwarp::engine::intrinsics {
namespace {

using ir::Reduction;

constexpr size_t kCacheLine = 64;

uint32_t bulk_size(const WarpCall& call, const Accessor& range, uint32_t lane) {
  const uint32_t size = range.size(lane);
  if (size % kBulkUnit != 0) {
    call.fault(
        FaultKind::IllegalInstruction, lane,
        "a bulk copy of " + std::to_string(size) + " bytes; the size must be a multiple of 16");
  }
  return size;
}

// The bytes that the mask leaves out of each unit may belong to other threads.
void store_some_bytes(Accessor& target, uint32_t lane, const std::byte* from, uint32_t size,
                      uint16_t byte_mask) {
  const uint64_t start = target.address(lane);
  target.at(lane, start, 0, kBulkUnit);  // faults if it is misaligned
  for (uint32_t unit = 0; unit < size; unit += kBulkUnit) {
    for (uint32_t rest = byte_mask; rest != 0;) {
      const uint32_t first = std::countr_zero(rest), length = std::countr_one(rest >> first);
      std::memcpy(target.at(lane, start + unit + first, length, 1), from + unit + first, length);
      rest &= ~0U << (first + length);
    }
  }
}

// What nearly every cp.async does. False if its lanes have to be taken one by one.
bool copy_whole_units(const WarpCall& call, Accessor& shared, Accessor& global) {
  uint32_t least = kBulkUnit;
  for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane)
    least = std::min(least, call.in<uint32_t>(2)[lane]);
  if (least < kBulkUnit || !shared.holds_all(ir::kWarpSize, kBulkUnit) ||
      !global.holds_all(ir::kWarpSize, kBulkUnit))
    return false;
  const uint32_t* const to = call.in<uint32_t>(0);
  const uint64_t* const from = call.in<uint64_t>(1);
  for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane) {
    const std::byte* const unit = global.known(from[lane]);
    __builtin_prefetch(unit + kCacheLine);  // the next tile
    std::memcpy(shared.known(to[lane]), unit, kBulkUnit);
  }
  return true;
}

}  // namespace

void cp_async(const WarpCall& call) {
  const uint32_t size = call.instruction.size;
  Accessor shared(call, 0), global(call, 1);
  if (size == kBulkUnit && call.mask == ir::kAllLanes && copy_whole_units(call, shared, global))
    return;
  for (const uint32_t lane : Lanes(call.mask)) {
    const uint32_t read = global.size(lane);
    std::byte* to = shared(lane);
    const std::byte* from = read == 0 ? to : global(lane);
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
void proxy_fence(const WarpCall&) {}
void wait_for_grid(const WarpCall&) {}
void allow_next_grid(const WarpCall&) {}

void bulk_load(const WarpCall& call) {
  Accessor barrier(call, 0), target(call, 1), source(call, 2);
  for (const uint32_t lane : Lanes(call.mask)) {
    const uint32_t size = bulk_size(call, source, lane);
    if (size == 0) continue;
    const std::byte* from = source(lane);
    for_each_receiver(call.in<uint32_t>(4)[lane], barrier.address(lane), target.address(lane),
                      [&](uint32_t its_barrier, uint32_t to) {
                        std::memcpy(target.at(lane, to), from, size);
                        complete_transaction(barrier.at(lane, its_barrier), size);
                      });
  }
}

void bulk_copy_shared(const WarpCall& call) {
  Accessor barrier(call, 0), target(call, 1), source(call, 2);
  for (const uint32_t lane : Lanes(call.mask)) {
    const uint32_t size = bulk_size(call, source, lane);
    if (size == 0) continue;
    const std::byte* from = source(lane);
    reduce_into(target(lane), from, size, Reduction::of(call.instruction));
    complete_transaction(barrier(lane), size);
  }
}

uint32_t distinct_stores(const WarpCall& call) {
  if (call.instruction.combine != ir::Combine::Exchange) return call.mask;
  const uint32_t first = *Lanes(call.mask);
  uint32_t lanes = 1U << first;
  for (size_t i = 0; i < call.instruction.operands.size(); ++i) {
    const auto value = [&](uint32_t lane) -> uint64_t {
      const bool is_wide = call.instruction.operands[i].width == ir::Width::B64;
      return is_wide ? call.in<uint64_t>(i)[lane] : call.in<uint32_t>(i)[lane];
    };
    for (const uint32_t lane : Lanes(call.mask))
      lanes |= uint32_t{value(lane) != value(first)} << lane;
  }
  return lanes;
}

void bulk_store(const WarpCall& call) {
  Accessor target(call, 0), source(call, 1);
  for (const uint32_t lane : Lanes(distinct_stores(call))) {
    const uint32_t size = bulk_size(call, source, lane);
    const auto byte_mask = static_cast<uint16_t>(call.in<uint32_t>(3)[lane]);
    if (size == 0) continue;
    const std::byte* from = source(lane);
    if (byte_mask == UINT16_MAX) {
      reduce_into(target(lane), from, size, Reduction::of(call.instruction));
    } else {
      store_some_bytes(target, lane, from, size, byte_mask);
    }
  }
}

void store_async(const WarpCall& call) {
  constexpr size_t kFirstWord = 2;
  Accessor barrier(call, 0), target(call, 1);
  for (const uint32_t lane : Lanes(call.mask)) {
    uint32_t words[4];
    for (size_t index = 0; index < call.instruction.options.count; ++index)
      words[index] = call.in<uint32_t>(kFirstWord + index)[lane];
    reduce_into(target(lane), reinterpret_cast<const std::byte*>(words), target.size(lane),
                Reduction::of(call.instruction));
    complete_transaction(barrier(lane), target.size(lane));
  }
}

void bulk_clear(const WarpCall& call) {
  Accessor target(call, 0);
  for (const uint32_t lane : Lanes(call.mask)) {
    if (target.size(lane) != 0) std::memset(target(lane), 0, target.size(lane));
  }
}

}  // namespace softwarp::engine::intrinsics

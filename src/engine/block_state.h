// The part of a running block that compiled code reads and writes.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "engine/launch.h"
#include "ir/ir.h"

namespace softwarp::engine {

inline constexpr uint32_t kMaxWarps = 32;
inline constexpr uint32_t kSpecialCount = static_cast<uint32_t>(ir::Special::GridWorkspace) + 1;
inline constexpr uint32_t kSpanSlots = 64;
// Each operand that compiled code hands to the runtime takes this much room.
inline constexpr uint32_t kOperandStride = 256;
// So much before and after shared memory may be read, for the lanes that take no part in a load.
inline constexpr uint32_t kSharedMargin = 8192;
// A thread's local memory is a multiple of this.
inline constexpr uint32_t kStackGranule = 16;
// Local memory is interleaved: one 4-byte word of all 32 lanes makes a line.
inline constexpr uint32_t kLocalLine = 4 * ir::kWarpSize;

constexpr uint64_t local_position(uint32_t lane, uint32_t offset) {
  return uint64_t{offset / 4} * kLocalLine + lane * 4 + offset % 4;
}

struct WarpSlot {
  uint32_t point;   // where compiled code goes on
  uint32_t live;    // the lanes that have not exited
  uint32_t spins;   // how often they have passed a Yield
  uint32_t result;  // of the last counting barrier
};

// The part of a log (engine/event_log.h) in which another entry may begin.
struct LogRoom {
  std::byte* next;
  std::byte* end;
};

struct BlockState;

namespace jit {
struct AffineAccess;
class Runner;
}  // namespace jit

// What compiled code calls when it leaves its fast paths. A fault does not return.
struct RuntimeCalls {
  // Runs instruction `pc`. `values` holds its operands, and gets its results after them.
  void (*execute)(BlockState*, uint32_t warp, uint32_t mask, uint32_t pc, std::byte* values);
  // The same for an access whose addresses are still bases and a pattern.
  void (*access)(BlockState*, uint32_t warp, uint32_t mask, const jit::AffineAccess*,
                 std::byte* values);
};

struct BlockState {
  uint32_t shared_base() const { return specials[static_cast<size_t>(ir::Special::SharedBase)]; }

  uint64_t specials[kSpecialCount];
  std::byte* shared;
  std::byte* local;
  std::byte* frames;  // the registers of warps that compiled code has suspended
  const std::byte* parameters;
  const std::byte* constants;
  const uint64_t* variables;
  const std::atomic<bool>* stop;
  RuntimeCalls calls;
  uint32_t shared_size;
  uint32_t local_size;  // of one thread
  uint32_t constants_size;
  uint32_t parameters_size;
  uint32_t barrier_operands[3];
  LogRoom logs[2];
  WarpSlot warps[kMaxWarps];
  Span spans[kSpanSlots];  // where each group of global accesses last went
  jit::Runner* runner;     // that `calls` go to
};

}  // namespace softwarp::engine

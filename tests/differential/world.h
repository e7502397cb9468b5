// What a random kernel runs in: its launch, the layout of global memory, and the device's services.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/launch.h"
#include "ir/asynchronous.h"
#include "ir/ir.h"

namespace softwarp::differential {

inline constexpr uint32_t kMostThreads = 512;  // of a grid
inline constexpr uint32_t kMostPerBlock = 256;

// Global memory is one buffer. These are offsets into it.
inline constexpr uint64_t kBufferAddress = 0x2000'0000'0000;
// Only read: data, which is the constant bank too; a format; a tensor map for each rank and mode.
inline constexpr uint32_t kInputSize = 32 << 10;
inline constexpr uint32_t kTextAt = kInputSize;
inline constexpr uint32_t kMapsAt = kTextAt + 128;
// What lies behind the maps and the surface. One thread of the grid uses it.
inline constexpr uint32_t kIndirectAt = kMapsAt + 4096;
// Any thread may update these, each always in the same way.
inline constexpr uint32_t kCountersAt = kIndirectAt + 128;
// Zeros, one for each thread to set.
inline constexpr uint32_t kFlagsAt = kCountersAt + 1024;
// The kernel divides the rest among its threads.
inline constexpr uint32_t kRegionsAt = kFlagsAt + 4 * kMostThreads;
inline constexpr uint32_t kBufferSize = 128 << 10;

inline constexpr uint64_t kTextureHandle = 1, kSurfaceHandle = 2;
// No coordinate of the surface that has only these bits is outside or misaligned.
inline constexpr uint32_t kSurfaceCoordinates = 48;

constexpr uint32_t map_at(uint32_t rank, ir::TensorMode mode) {
  return kMapsAt + 128 * (ir::TensorMap::kMaxRank * static_cast<uint32_t>(mode) + rank - 1);
}

struct Case {
  // A part of global memory in which each thread, or each warp, has `stride` bytes.
  struct Area {
    std::string name;
    uint32_t start, stride;
  };

  ir::Kernel kernel;
  engine::Dim3 grid, block, cluster;
  std::array<uint64_t, 8> parameters{};  // the buffer's address, and data
  bool alternates = false;               // between compiled code and the interpreter
  bool has_timeout = false;
  bool finds_facts = true;
  uint32_t statements = 0;     // their numbers, from 1, are the origins of their instructions
  uint32_t planned_fault = 0;  // the statement that may fault
  std::vector<Area> areas;     // in order
};

struct Outcome {
  std::optional<engine::Fault> fault;
  std::vector<uint8_t> memory;
  uint64_t printed = 0;  // a hash of the lines, in any order
};

// Tangled is quick code for the lower form of a tangled kernel. Mixed has both tiers in one long
// kernel.
enum class Way : uint8_t { Unoptimized, Optimized, Quick, Tangled, Mixed, Compiled };

Outcome run(const Case& made, engine::Program& program, Way way);

}  // namespace softwarp::differential

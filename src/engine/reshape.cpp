#include "engine/reshape.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "engine/program.h"
#include "engine/settings.h"

namespace softwarp::engine {
namespace {

using ir::kWarpSize;

// A smaller launch is not worth a second kernel, and a shorter row leaves too many lanes idle.
constexpr uint64_t kFewThreads = 4096, kShortRow = 3 * kWarpSize;
constexpr uint32_t kWideBlock = 256, kTallestGrid = 65535;
constexpr uint32_t kShortestRun = kWarpSize / ir::kMaxGroups;
// The CPU follows fewer streams by itself.
constexpr uint32_t kFewRounds = 4;

std::optional<Reshaped> join_rows(const Launch& launch) {
  const auto [width, height, depth] = launch.block;
  const uint64_t row = uint64_t{launch.grid.x} * width;
  // Its author meant the lanes to go along another axis.
  if (width == 1 && launch.block.count() > 1) return {};
  if (width % kWarpSize == 0 || height > kWarpSize || (row < kShortRow && row % kWarpSize != 0) ||
      row > INT32_MAX - kWideBlock || launch.grid.z * depth > kTallestGrid ||
      launch.grid.count() < kFewThreads / launch.block.count())
    return {};
  const uint32_t wide = height == 1 && row >= kFewThreads ? kWideBlock : kWarpSize;
  const Dim3 grid{static_cast<uint32_t>((row + wide - 1) / wide), launch.grid.y,
                  launch.grid.z * depth};
  Program* program = grid == launch.grid ? nullptr : launch.program->with_rows_joined(launch.block);
  if (!program) return {};

  Reshaped rows{launch, {launch.parameters.begin(), launch.parameters.end()}};
  rows.parameters.resize(program->kernel().parameter_size);
  std::memcpy(&rows.parameters[rows.parameters.size() - sizeof launch.grid.x], &launch.grid.x,
              sizeof launch.grid.x);
  rows.launch.program = program;
  rows.launch.parameters = rows.parameters;
  rows.launch.block = {wide, height};
  rows.launch.grid = grid;
  return rows;
}

std::optional<Reshaped> pad_rows(const Launch& launch) {
  const uint32_t width = launch.block.x;
  Reshaped wide{launch};
  wide.launch.block.x = width > kWarpSize ? (width + kWarpSize - 1) / kWarpSize * kWarpSize
                                          : std::max(kShortestRun, std::bit_ceil(width));
  if (width % kShortestRun == 0 || width < kShortestRun / 2 || width == launch.block.count() ||
      wide.launch.block.count() > kMaxWarps * kWarpSize ||
      launch.grid.count() < kFewThreads / launch.block.count())
    return {};
  wide.launch.program = launch.program->with_rows_padded(width);
  return wide.launch.program ? std::optional(std::move(wide)) : std::nullopt;
}

std::optional<Reshaped> split_rounds(const Launch& launch) {
  if (launch.grid.count() != launch.grid.x) return {};
  const Program::Rounds* split = launch.program->with_rounds_split();
  if (!split) return {};
  const std::optional<uint64_t> rounds = split->counter.most_rounds(jit::numbers_of(launch));
  if (!rounds || *rounds < kFewRounds || *rounds > kTallestGrid ||
      *rounds * launch.grid.x * launch.block.count() < kFewThreads)
    return {};
  Reshaped tall{launch};
  tall.launch.program = split->program.get();
  tall.launch.grid.y = *rounds;
  return tall;
}

}  // namespace

std::optional<Reshaped> reshape(const Launch& launch) {
  if (launch.observer || launch.cluster.count() > 1 || settings().schedule_seed) return {};
  // A generic address might reach it.
  if (launch.dynamic_shared_size == 0)
    for (const auto way : {join_rows, split_rounds})
      if (std::optional<Reshaped> other = way(launch)) return other;
  return pad_rows(launch);
}

}  // namespace softwarp::engine

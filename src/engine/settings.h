// The variables that steer the engine, read once.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace softwarp::engine {

// Alternating is for tests: a warp changes sides wherever it can.
enum class EngineChoice : uint8_t { Auto, Jit, Interpreter, Alternating };

// The last two are for tests. Mixed has LLVM optimise every other part of a long kernel.
enum class Tier : uint8_t { AsNeeded, Quick, Mixed, Optimized };

struct Settings {
  EngineChoice engine = EngineChoice::Auto;
  Tier tier = Tier::AsNeeded;
  uint32_t threads = 1;
  double timeout_seconds = 0;  // for one launch; 0 is none
  std::optional<uint64_t> schedule_seed;
  bool finds_facts = true;  // tests turn this off, to reach the checks that facts would drop
  bool tangles = false;     // and this on, to have every kernel lowered as if it were tangled
  // A launch that has only polled unchanged memory for so long gets a message.
  std::chrono::milliseconds patience{4000};
};

// Tests may change these between launches.
Settings& settings();

}  // namespace softwarp::engine

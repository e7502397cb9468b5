// The variables that steer the engine, read once.
#pragma once

#include <cstdint>
#include <optional>

namespace softwarp::engine {

enum class EngineChoice : uint8_t { Auto, Jit, Interpreter };

struct Settings {
  EngineChoice engine = EngineChoice::Auto;
  uint32_t threads = 1;
  double timeout_seconds = 0;  // for one launch; 0 is none
  std::optional<uint64_t> schedule_seed;
};

// Tests may change these between launches.
Settings& settings();

}  // namespace softwarp::engine

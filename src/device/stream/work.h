// What a stream or a graph can be asked to do. These are plain values, checked when they are made.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <variant>
#include <vector>

#include "engine/launch.h"

namespace softwarp::device {

class Context;
class Function;

// A place in a stream's order. Streams count their operations from 1.
struct Position {
  uint64_t stream = 0;  // Stream::id
  uint64_t sequence = 0;
};

struct LaunchShape {
  engine::Dim3 grid, block;
  engine::Dim3 cluster{0, 0, 0};  // zeros: none asked for
  uint32_t dynamic_shared_size = 0;
  bool is_cooperative = false;
};

// Made by make_launch (device/launch/launch.h).
struct KernelLaunch {
  std::shared_ptr<Function> function;
  LaunchShape shape;
  std::vector<std::byte> parameters;
};

// Rows of bytes, at an address as the program knows it.
struct Rows {
  uint64_t address = 0;
  uint64_t pitch = 0;
  uint64_t slice_pitch = 0;
};

struct Copy {
  Rows to, from;
  uint64_t width = 0;  // in bytes
  uint64_t height = 1, depth = 1;
  // If set, the bytes of a pageable source as they were at the call, rows packed together.
  std::shared_ptr<std::byte[]> staged;
};

struct Fill {
  Rows to;
  uint32_t value = 0;
  uint32_t element_size = 1;  // 1, 2 or 4
  uint64_t width = 0;         // in elements
  uint64_t height = 1, depth = 1;
};

// A function of the program's. It may not call CUDA, and is skipped after a fault.
struct HostCall {
  void (*function)(void*) = nullptr;
  void* data = nullptr;
};

// Anything else: a graph launch, a free in stream order, a time stamp. A stream that is being
// captured refuses it. It runs even after a fault, and an Error that it throws becomes the
// context's sticky error.
struct Task {
  const char* name = "";
  std::function<void(Context&, Position)> run;
};

using Work = std::variant<Task, KernelLaunch, Copy, Fill, HostCall>;

// Does the work on the calling thread, and tells the observer. A fault becomes the context's
// sticky error, after which only tasks run.
void execute(const Work& work, Context& context, Position position);

}  // namespace softwarp::device

// Runs a kernel on one engine, over a single buffer of global memory.
#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

#include "engine/launch.h"
#include "engine/observer.h"
#include "engine/settings.h"
#include "ir/builder.h"

namespace softwarp::engine::testing {

inline constexpr uint64_t kBufferAddress = 0x2000'0000'0000;

// Unoptimized is the interpreter on the code as it was built, which is what observers get.
enum class Way : uint8_t { Unoptimized, Interpreter, Jit, Auto };

class Buffer final : public GlobalMemory {
 public:
  explicit Buffer(size_t count) : words(count) {}

  Span find(uint64_t address, bool /*for_writing*/) override {
    const Span all{kBufferAddress, words.size() * 4, reinterpret_cast<std::byte*>(words.data())};
    return address - all.begin < all.size ? all : Span();
  }

  std::vector<uint32_t> words;
};

class Unwatched final : public Observer {
  void begin(const Launch&, const ir::Kernel&) override {}
  std::unique_ptr<BlockObserver> begin_block(Dim3, const Registers&) override { return {}; }
};

// The kernel's one parameter.
inline ir::Value buffer_address(ir::Builder& b) {
  b.kernel().parameter_size = 8;
  return b.load(ir::Type::U64, 8, {ir::Space::Param, ir::imm32(0)});
}

inline std::optional<Fault> launch(const ir::Kernel& kernel, Way way, Dim3 grid, Dim3 block,
                                   Buffer& buffer, uint32_t resident_blocks = 64) {
  settings().engine = way == Way::Jit    ? EngineChoice::Jit
                      : way == Way::Auto ? EngineChoice::Auto
                                         : EngineChoice::Interpreter;
  const auto program = make_program(kernel);
  Unwatched observer;
  return run({.program = program.get(),
              .grid = grid,
              .block = block,
              .parameters = std::as_bytes(std::span(&kBufferAddress, 1)),
              .resident_blocks = resident_blocks,
              .memory = &buffer,
              .observer = way == Way::Unoptimized ? &observer : nullptr});
}

}  // namespace softwarp::engine::testing

#include "world.h"

#include <algorithm>
#include <cstring>

#include "dice.h"
#include "engine/observer.h"
#include "engine/services.h"
#include "engine/settings.h"
#include "engine/texture.h"
#include "ir/asynchronous.h"

namespace softwarp::differential {
namespace {

using namespace engine;

// Of one box, of four words.
ir::TensorMap make_map(uint32_t rank, ir::TensorMode mode) {
  ir::TensorMap map{.address = kBufferAddress + kIndirectAt,
                    .magic = ir::TensorMap::kMagic,
                    .last_dimension = static_cast<uint8_t>(rank - 1),
                    .type = ir::ElementType::U32,
                    .mode = mode == ir::TensorMode::Rows ? ir::TensorMode::Tile : mode};
  std::ranges::fill(map.sizes, 1);
  std::ranges::fill(map.box, 1);
  std::ranges::fill(map.steps, 1);
  map.sizes[0] = map.box[0] = 4;
  return map;
}

std::vector<uint8_t> make_memory() {
  std::vector<uint8_t> memory(kBufferSize);
  const auto put = [&](uint32_t at, const auto& value) {
    std::memcpy(&memory[at], &value, sizeof value);
  };
  Dice dice(0);
  for (uint32_t at = 0; at < kBufferSize; at += sizeof(uint64_t)) put(at, dice.data());
  put(kTextAt, "%d and %llx\n");
  using enum ir::TensorMode;
  for (uint32_t rank = 1; rank <= ir::TensorMap::kMaxRank; ++rank)
    for (const auto mode : {Tile, Im2col, Rows, Wide})
      put(map_at(rank, mode), make_map(rank, mode));
  std::fill(&memory[kFlagsAt], &memory[kRegionsAt], 0);
  return memory;
}

// No answer depends on the order of the calls.
class Device final : public GlobalMemory, public Services {
 public:
  explicit Device(Outcome& outcome) : outcome_(outcome) {}

  Span find(uint64_t address, bool /*for_writing*/) override {
    if (address - kBufferAddress >= kBufferSize) return {};
    return {kBufferAddress, kBufferSize, reinterpret_cast<std::byte*>(outcome_.memory.data())};
  }
  void print(std::string_view text) override {
    outcome_.printed += std::hash<std::string_view>()(text);
  }
  void print_assertion(std::string_view /*text*/) override {}
  uint64_t allocate(uint64_t size, uint64_t alignment) override { return 3 * size + alignment; }
  bool release(uint64_t address) override {
    outcome_.printed += address;
    return true;
  }
  const Texture* texture(uint64_t handle) override {
    static const Texture kTexture{
        .levels = {{kBufferAddress, 32, 8, 8, 12}, {kBufferAddress + 4096, 16, 4, 4, 12}},
        .max_level = 1,
        .dimensions = 3,
        .filters = true};
    // All its rows are the same bytes.
    static const Texture kSurface{.levels = {{kBufferAddress + kIndirectAt, 0, 16, 64, 64}},
                                  .dimensions = 3,
                                  .is_surface = true};
    return handle == kTextureHandle ? &kTexture : handle == kSurfaceHandle ? &kSurface : nullptr;
  }
  uint64_t multicast_member(uint64_t address, uint32_t index) override {
    return kBufferAddress + address + index;
  }
  uint64_t call_runtime(const WarpCall& call, uint32_t lane) override {
    uint64_t sum = 0;
    for (size_t i = 0; i < call.instruction.operands.size(); ++i) {
      const bool is_wide = call.instruction.operands[i].width == ir::Width::B64;
      sum = 31 * sum + (is_wide ? call.in<uint64_t>(i)[lane] : call.in<uint32_t>(i)[lane]);
    }
    return sum;
  }

 private:
  Outcome& outcome_;
};

// With an observer, the interpreter runs the code as it was built.
class Unwatched final : public Observer {
  void begin(const Launch&, const ir::Kernel&) override {}
  std::unique_ptr<BlockObserver> begin_block(Dim3, const Registers&) override { return {}; }
};

}  // namespace

Outcome run(const Case& made, Program& program, Way way) {
  static const std::vector<uint8_t> kMemory = make_memory();
  settings() = {.engine = way < Way::Quick  ? EngineChoice::Interpreter
                          : made.alternates ? EngineChoice::Alternating
                                            : EngineChoice::Jit,
                .tier = way < Way::Mixed    ? Tier::Quick
                        : way == Way::Mixed ? Tier::Mixed
                                            : Tier::Optimized,
                .timeout_seconds = made.has_timeout ? 1e6 : 0,
                .finds_facts = made.finds_facts,
                .tangles = way == Way::Tangled};
  Outcome outcome{.memory = kMemory};
  Device device(outcome);
  Unwatched observer;
  outcome.fault = engine::run({.program = &program,
                               .grid = made.grid,
                               .block = made.block,
                               .cluster = made.cluster,
                               .parameters = std::as_bytes(std::span(made.parameters)),
                               .constants = std::as_bytes(std::span(kMemory).first(kInputSize)),
                               .variables = {&kBufferAddress, 1},
                               .grid_id = 0x1'0000'0007,
                               .sm_count = 2,
                               .resident_blocks = 8,
                               .memory = &device,
                               .services = &device,
                               .observer = way == Way::Unoptimized ? &observer : nullptr});
  return outcome;
}

}  // namespace softwarp::differential

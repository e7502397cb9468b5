// A kernel as the interpreter runs it: a function and the places of the operands for each
// instruction.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/aligned_buffer.h"
#include "ir/ir.h"

namespace softwarp::ir {
struct RegisterForm;
}

namespace softwarp::engine {
class Block;
}

namespace softwarp::engine::interp {

enum Bank : uint8_t { kRegisters, kConstants };

struct Place {
  uint32_t offset = 0;
  Bank bank = kRegisters;
};

// The lanes that run, and their values.
struct Frame {
  std::byte* banks[2];
  Block* block;
  AlignedBuffer* scratch;
  uint32_t warp;
  uint32_t mask;

  [[gnu::always_inline]] std::byte* at(Place place) const {
    return banks[place.bank] + place.offset;
  }
};

struct Code;
using Handler = void (*)(const Code&, const Frame&);

struct Code {
  Handler run = nullptr;  // null where lanes may part or wait
  const Place* operands = nullptr;
  const Place* results = nullptr;
  const ir::Instruction* instruction = nullptr;
  uint32_t pc = 0;
  uint32_t targets[2] = {};  // as numbers of instructions
  uint32_t basic_block = 0;
  uint16_t operand_count = 0;
  uint16_t result_count = 0;
  ir::Op op = ir::Op::Move;
  bool starts_block = false;
};

constexpr uint32_t bytes_of(ir::Width width) {
  return width == ir::Width::Pred ? 4 : width == ir::Width::B32 ? 128 : 256;
}

struct Decoded {
  std::vector<Code> code;
  std::vector<Place> places;
  std::vector<uint32_t> register_offsets;
  uint32_t register_file_size = 0;  // of one warp
  AlignedBuffer constants;
  std::vector<std::pair<ir::Value, uint32_t>> constant_offsets;  // sorted

  Place place_of(ir::Value value) const;
};

// The result points into the kernel's blocks.
Decoded decode(const ir::RegisterForm& form);

// The same source, compiled for two widths of SIMD.
namespace avx2 {
Handler arithmetic_handler(const ir::Instruction& instruction);
Handler access_handler(const ir::Instruction& instruction);
}  // namespace avx2
namespace avx512 {
Handler arithmetic_handler(const ir::Instruction& instruction);
Handler access_handler(const ir::Instruction& instruction);
}  // namespace avx512

void copy_lanes(std::byte* to, const std::byte* from, ir::Width width, uint32_t mask);

// `values` points to the instruction's operands, and then to room for its results.
void call_intrinsic(const Code& code, const Frame& frame, void* const* values);

// Handlers that need no SIMD of their own. The first serves any access, one lane at a time.
void access_by_lanes(const Code& code, const Frame& frame);
Handler general_handler(const ir::Instruction& instruction);

}  // namespace softwarp::engine::interp

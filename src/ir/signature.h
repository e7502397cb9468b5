// What an instruction takes and gives, and what it does to memory through each operand.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "ir/ir.h"

namespace softwarp::ir {

// Which values make sense for an operand.
enum class Meaning : uint8_t {
  Data,       // any bits
  Address,    // of data
  Mbarrier,   // the address of one
  TensorMap,  // the address of one
  Cells,      // an address in tensor memory, of whose effect only the kind counts
  Bytes,      // how many another operand's effect touches
  Members,    // a mask of lanes that names the lane itself
  Object,     // a handle or a descriptor
  Control,    // a number of which only some values are valid, such as a barrier's
};

inline constexpr uint8_t kNoOperand = 0xff;

// What a lane does at the address in an operand. Its order and scope are the instruction's.
struct Effect {
  Space space = Space::Generic;
  AccessKind kind = AccessKind::Read;
  // The bytes touched are the lesser of these two. With neither, only running tells.
  uint8_t size = 0;
  uint8_t size_operand = kNoOperand;
  uint8_t alignment = 1;
};

// `count` operands or results in a row.
struct Parameter {
  Width width = Width::B32;
  Meaning meaning = Meaning::Data;
  uint8_t count = 1;
  Effect effect;  // of an address

  constexpr bool is_address() const {
    return meaning == Meaning::Address || meaning == Meaning::Mbarrier ||
           meaning == Meaning::TensorMap;
  }
};

// Memory that no operand has the address of: behind a tensor map, a descriptor or a handle.
struct IndirectEffect {
  Space space = Space::Generic;
  uint8_t kinds = 0;  // a bit for each AccessKind

  constexpr bool has(AccessKind kind) const {
    return (kinds >> static_cast<uint8_t>(kind) & 1) != 0;
  }
};

struct Signature {
  static constexpr size_t kMostParameters = 10;

  std::array<Parameter, kMostParameters> parameters{};
  uint8_t parameter_count = 0;
  Parameter results{.count = 0};
  IndirectEffect indirect;
  bool is_valid = true;   // the options go together
  uint32_t products = 0;  // that the warp asks of the tensor cores

  constexpr std::span<const Parameter> operands() const {
    return {parameters.data(), parameter_count};
  }
  // The parameter that an operand belongs to, or null if there are fewer.
  constexpr const Parameter* at(size_t operand) const {
    for (const Parameter& parameter : operands()) {
      if (operand < parameter.count) return &parameter;
      operand -= parameter.count;
    }
    return nullptr;
  }
  constexpr bool touches(AccessKind kind) const {
    for (const Parameter& parameter : operands()) {
      const bool has_effect = parameter.is_address() || parameter.meaning == Meaning::Cells;
      if (has_effect && parameter.effect.kind == kind) return true;
    }
    return indirect.has(kind);
  }

  // The words in which a row writes it: takes(word, word).gives(word).when(...)
  constexpr Signature& add(Parameter parameter) {
    parameters.at(parameter_count++) = parameter;
    return *this;
  }
  constexpr Signature& gives(Parameter parameter) {
    results = parameter;
    return *this;
  }
  constexpr Signature& reaches(Space space, AccessKind kind) {
    indirect = {space, static_cast<uint8_t>(indirect.kinds | 1U << static_cast<uint8_t>(kind))};
    return *this;
  }
  constexpr Signature& multiplies(uint32_t count) {
    products = count;
    return *this;
  }
  constexpr Signature& when(bool condition) {
    is_valid = is_valid && condition;
    return *this;
  }
};

}  // namespace softwarp::ir

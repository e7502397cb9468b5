// The rows of lower/opcodes/.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace softwarp::ptx::lower {

class Statement;

struct OpcodeRow {
  std::string_view name;
  void (*lower)(Statement&);
  uint32_t sm;
  uint32_t version;
};

std::span<const OpcodeRow> opcode_rows();

// The row with the longest name that starts the opcode, or null.
const OpcodeRow* find_opcode(std::string_view opcode);

}  // namespace softwarp::ptx::lower

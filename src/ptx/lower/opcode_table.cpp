#include "ptx/lower/opcode_table.h"

#include <algorithm>
#include <array>

namespace softwarp::ptx::lower {

// NOLINTBEGIN(readability-redundant-declaration): rows may share a function
#define SOFTWARP_INSTRUCTION(name, function, sm, version) void function(Statement&);
#include "ptx/lower/opcodes/all.inc"
#undef SOFTWARP_INSTRUCTION
// NOLINTEND(readability-redundant-declaration)

namespace {

constexpr auto kRows = [] {
  auto rows = std::to_array<OpcodeRow>({
#define SOFTWARP_INSTRUCTION(name, function, sm, version) {name, function, sm, version},
#include "ptx/lower/opcodes/all.inc"
#undef SOFTWARP_INSTRUCTION
  });
  std::ranges::sort(rows, {}, &OpcodeRow::name);
  return rows;
}();

}  // namespace

std::span<const OpcodeRow> opcode_rows() { return kRows; }

const OpcodeRow* find_opcode(std::string_view opcode) {
  const std::string_view stem = opcode.substr(0, opcode.find('.'));
  const OpcodeRow* best = nullptr;
  for (auto row = std::ranges::lower_bound(kRows, stem, {}, &OpcodeRow::name);
       row != kRows.end() && row->name <= opcode; ++row) {
    const size_t length = row->name.size();
    if (opcode.starts_with(row->name) && (opcode.size() == length || opcode[length] == '.'))
      best = &*row;
  }
  return best;
}

}  // namespace softwarp::ptx::lower

#include "ptx/lower/cells.h"

#include <algorithm>
#include <map>
#include <utility>

#include "ptx/limits.h"

namespace softwarp::ptx::lower {
namespace {

using ir::imm32;
using ir::Value;
using ir::Width;

Width width_for(uint32_t size) { return size > 4 ? Width::B64 : Width::B32; }

Value resize(ir::Builder& builder, Value value, Width width) {
  if (value.width == width) return value;
  if (value.width == Width::Pred) value = builder.select(value, imm32(1), imm32(0));
  if (width == Width::Pred) return builder.ne(builder.zero_extend(value, 8), imm_like(value, 0));
  return width == Width::B64 ? builder.widen(value) : builder.low_half(value);
}

Value drop_bytes(ir::Builder& builder, Value value, uint32_t bytes) {
  return bytes == 0 ? value : builder.shr(value, imm32(uint64_t{bytes} * 8));
}

// At each offset, how many more accesses start than end.
using Cuts = std::map<uint32_t, int64_t>;

void add_cuts(Cuts& cuts, uint32_t offset, uint32_t size, uint32_t count) {
  for (; count > 0; --count, offset += size) {
    ++cuts[offset];
    --cuts[offset + size];
  }
}

void note_access(const Instruction& instruction, std::vector<Cuts>& cuts) {
  const size_t position = instruction.opcode[0] == 'l' ? 1 : 0;
  const Operand& address = instruction.operands[position];
  if (!address.is(OperandKind::Address) || !address.elements()[0].is(OperandKind::Local) ||
      address.value < 0 || address.value > kMaxFrameBytes) {
    return;
  }
  const Operand& data = instruction.operands[1 - position];
  uint32_t size = 0;
  for (std::string_view rest = instruction.opcode; size == 0 && !rest.empty();) {
    const size_t dot = rest.rfind('.');
    if (const auto type = find_data_type(rest.substr(dot + 1))) size = bytes_of(*type);
    rest = rest.substr(0, dot == std::string_view::npos ? 0 : dot);
  }
  const uint32_t count = std::max(data.count, 1U) * (size > 8 ? 2 : 1);
  add_cuts(cuts[address.elements()[0].index], static_cast<uint32_t>(address.value),
           std::min(size, 8U), count);
}

// Variables that are both given a value and passed on by calls, perhaps with no load or store.
std::vector<bool> find_forwarded(const Function& function) {
  std::vector<bool> received(function.locals.size());
  std::vector<bool> sent(function.locals.size());
  const auto mark = [](std::vector<bool>& set, const Operand& operand) {
    if (operand.is(OperandKind::Local)) set[operand.index] = true;
  };
  for (const Formal& formal : function.signature.parameters) mark(received, formal.operand);
  for (const Formal& formal : function.signature.results) mark(sent, formal.operand);
  for (const Instruction& instruction : function.code) {
    if (!is_form_of(instruction.opcode, "call")) continue;
    const CallOperands call = split_call(instruction.operands);
    for (const Operand& result : call.results) mark(received, result);
    for (const Operand& argument : call.arguments) mark(sent, argument);
  }
  for (size_t i = 0; i < sent.size(); ++i) sent[i] = sent[i] && received[i];
  return sent;
}

}  // namespace

std::vector<std::vector<Extent>> cut_parameters(const Function& function) {
  std::vector<Cuts> cuts(function.locals.size());
  for (const Instruction& instruction : function.code) {
    if (is_parameter_access(instruction.opcode)) note_access(instruction, cuts);
  }
  const std::vector<bool> forwarded = find_forwarded(function);
  std::vector<std::vector<Extent>> extents(function.locals.size());
  for (size_t index = 0; index < extents.size(); ++index) {
    const LocalVariable& variable = function.locals[index];
    if (variable.space != ir::Space::Param) continue;
    if (variable.in_memory || variable.kernel_offset != kNone) cuts[index].clear();
    if (variable.in_memory || forwarded[index]) {
      const uint32_t grain = variable.alignment >= 8 ? 8 : 4;
      add_cuts(cuts[index], 0, grain, (variable.size + grain - 1) / grain);
    }
    uint32_t start = 0;
    int64_t open = 0;
    for (const auto [offset, change] : std::exchange(cuts[index], {})) {
      if (open > 0) extents[index].push_back({start, offset - start});
      start = offset;
      open += change;
    }
  }
  return extents;
}

Cells::Cells(ir::Builder& builder, std::span<const Extent> extents) {
  for (const Extent extent : extents) append(extent, builder.fresh(width_for(extent.size)));
}

std::span<const Cells::Cell> Cells::overlapping(Extent extent) const {
  const auto first = std::ranges::partition_point(cells_, [&](const Cell& cell) {
    return cell.extent.offset + cell.extent.size <= extent.offset;
  });
  auto last = first;
  while (last != cells_.end() && last->extent.offset < extent.offset + extent.size) ++last;
  return {first, last};
}

Value Cells::read(ir::Builder& builder, Extent extent) const {
  const Width width = width_for(extent.size);
  std::optional<Value> whole;
  for (const auto& [own, value] : overlapping(extent)) {
    const uint32_t start = std::max(own.offset, extent.offset);
    const uint32_t end = own.offset + own.size;
    Value part = resize(builder, drop_bytes(builder, value, start - own.offset), width);
    if (end < extent.offset + extent.size) part = builder.zero_extend(part, (end - start) * 8);
    if (start > extent.offset) part = builder.shl(part, imm32(uint64_t{start - extent.offset} * 8));
    whole = whole ? builder.bit_or(*whole, part) : part;
  }
  return whole.value_or(ir::constant(width, 0));
}

void Cells::write(ir::Builder& builder, Extent extent, Value value) const {
  for (const auto& [own, cell] : overlapping(extent)) {
    builder.assign(
        cell, resize(builder, drop_bytes(builder, value, own.offset - extent.offset), cell.width));
  }
}

void Cells::copy_from(ir::Builder& builder, const Cells& source) const {
  for (const auto& [extent, cell] : cells_) {
    // The cell may be one of PTX's narrow registers.
    const Value value = builder.zero_extend(source.read(builder, extent), extent.size * 8);
    builder.assign(cell, resize(builder, value, cell.width));
  }
}

Cells Cells::snapshot(ir::Builder& builder) const {
  Cells copy;
  for (const auto& [extent, value] : cells_) copy.append(extent, builder.copy(value));
  return copy;
}

void Cells::load(ir::Builder& builder, Value local_address) const {
  for (const auto& [extent, cell] : cells_) {
    builder.access(ir::Op::Load, unsigned_type(cell.width), extent.size,
                   {ir::Space::Local, local_address, extent.offset}, {cell}, {});
  }
}

void Cells::store(ir::Builder& builder, Value local_address) const {
  for (const auto& [extent, cell] : cells_) {
    builder.store(extent.size, {ir::Space::Local, local_address, extent.offset}, cell);
  }
}

std::vector<Value> Cells::values() const {
  std::vector<Value> all;
  all.reserve(cells_.size());
  for (const Cell& cell : cells_) all.push_back(cell.value);
  return all;
}

}  // namespace softwarp::ptx::lower

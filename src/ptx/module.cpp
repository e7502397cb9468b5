#include "ptx/module.h"

#include <algorithm>

namespace softwarp::ptx {

std::span<Operand> OperandPool::add(std::span<const Operand> operands) {
  constexpr size_t kChunk = 2048;
  if (chunks_.empty() || chunks_.back().capacity() - chunks_.back().size() < operands.size()) {
    chunks_.emplace_back().reserve(std::max(kChunk, operands.size()));
  }
  std::vector<Operand>& chunk = chunks_.back();
  chunk.insert(chunk.end(), operands.begin(), operands.end());
  return std::span(chunk).last(operands.size());
}

CallOperands split_call(std::span<const Operand> operands) {
  CallOperands call;
  size_t next = 0;
  const auto take_list = [&] {
    const bool present = next < operands.size() && operands[next].is(OperandKind::List);
    return present ? operands[next++].elements() : std::span<const Operand>{};
  };
  call.results = take_list();
  if (next == operands.size()) return {};
  call.callee = &operands[next++];
  call.arguments = take_list();
  if (next < operands.size()) call.prototype = &operands[next++];
  return next == operands.size() ? call : CallOperands{};
}

}  // namespace softwarp::ptx

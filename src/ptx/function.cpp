#include "ptx/function.h"

#include <algorithm>

namespace softwarp::ptx {

std::span<Operand> OperandPool::add(std::span<const Operand> operands) {
  constexpr size_t kSmallestChunk = 16, kMostDoublings = 7;
  if (chunks_.empty() || chunks_.back().capacity() - chunks_.back().size() < operands.size()) {
    const size_t size = kSmallestChunk << std::min(chunks_.size(), kMostDoublings);
    chunks_.emplace_back().reserve(std::max(size, operands.size()));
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

Formal describe_argument(const Function& function, const Operand& argument) {
  if (argument.is(OperandKind::Local)) {
    const LocalVariable& local = function.locals[argument.index];
    return {argument, local.size, local.alignment, local.type, local.is_array};
  }
  const uint32_t size = argument.is(OperandKind::Register) ? bytes_of(argument.type) : 0;
  return {argument, size, size, argument.type};
}

CallShape shape_of(const Function& caller, const CallOperands& indirect_call) {
  const Operand* prototype = indirect_call.prototype;
  if (prototype != nullptr && prototype->is(OperandKind::Label) &&
      caller.labels[prototype->index].kind == LabelKind::Prototype) {
    return shape_of(caller.labels[prototype->index].prototype);
  }
  Signature actual;
  for (const Operand& result : indirect_call.results)
    actual.results.push_back(describe_argument(caller, result));
  for (const Operand& argument : indirect_call.arguments)
    actual.parameters.push_back(describe_argument(caller, argument));
  return shape_of(actual);
}

}  // namespace softwarp::ptx

// Calls between the copies of functions in a kernel.
#include <fmt/core.h>

#include <algorithm>

#include "ptx/limits.h"
#include "ptx/link/supplied.h"
#include "ptx/lower/function_copy.h"
#include "ptx/lower/live_registers.h"
#include "ptx/parse/expression.h"

namespace softwarp::ptx::lower {
namespace {

uint32_t bytes_in(Value value) { return value.width == ir::Width::B64 ? 8 : 4; }

// The parts of an argument as a supplied function takes them.
std::vector<Extent> words_of(const Function& function, const Operand& operand, bool wants_wide) {
  const uint32_t size = describe_argument(function, operand).size;
  if (wants_wide && (size == 8 || size == 0)) return {{0, 8}};
  std::vector<Extent> words{{0, 4}};
  for (uint32_t offset = 4; offset < size; offset += 4) words.push_back({offset, 4});
  return words;
}

}  // namespace

Cells FunctionCopy::cells_of(const Operand& operand, uint32_t literal_size) {
  if (operand.is(OperandKind::Local)) return parameters_[operand.index];
  Cells cells;
  if (operand.is(OperandKind::Register)) {
    cells.append({0, std::min(bytes_of(operand.type), 8U)}, reg(operand.index));
    if (operand.type == DataType::B128) cells.append({8, 8}, reg(operand.index + 1));
  } else if (!operand.is(OperandKind::Sink)) {
    cells.append({0, 8},
                 imm64(constant_bits(operand, literal_size > 4 ? DataType::B64 : DataType::B32)));
  }
  return cells;
}

void FunctionCopy::load_if_in_memory(ir::Builder& at, const Operand& operand) {
  if (!operand.is(OperandKind::Local) || is_in_registers(operand)) return;
  parameters_[operand.index].load(at, local_address(at, operand.index));
}

void FunctionCopy::store_if_in_memory(ir::Builder& at, const Operand& operand) {
  if (!operand.is(OperandKind::Local) || is_in_registers(operand)) return;
  parameters_[operand.index].store(at, local_address(at, operand.index));
}

void FunctionCopy::call(Statement& s, const CallOperands& call) {
  for (const Operand& argument : call.arguments) load_if_in_memory(s, argument);
  if (call.callee->is(OperandKind::Global)) {
    call_routine(s, call, kernel_.linked().entities[routine_.module][call.callee->index].index);
  } else {
    call_indirectly(s, call);
  }
  for (const Operand& result : call.results) store_if_in_memory(s, result);
}

void FunctionCopy::call_indirectly(Statement& s, const CallOperands& call) {
  const std::span<const uint32_t> routines =
      kernel_.linked().targets_of(shape_of(function(), call));
  std::vector<Case> cases;
  for (const uint32_t routine : routines)
    cases.push_back({address_of_routine(routine), s.add_block()});
  const uint32_t unknown = s.add_block();
  const uint32_t after = s.add_block();
  emit_switch(s, s.widen(reg(call.callee->index)), cases, unknown);
  s.enter(unknown);
  s.trap(ir::TrapKind::BadCallTarget);
  for (size_t i = 0; i < cases.size(); ++i) {
    s.enter(cases[i].target);
    call_routine(s, call, routines[i]);
    s.jump(after);
  }
  s.enter(after);
}

void FunctionCopy::call_supplied(Statement& s, const CallOperands& call, std::string_view name) {
  const SuppliedFunction* supplied = find_supplied(name);
  if (supplied == nullptr) s.unsupported(fmt::format("the device function {}", name));
  std::vector<Value> operands;
  std::string shape;
  for (const Operand& argument : call.arguments) {
    const bool wants_wide =
        shape.size() < supplied->operands.size() && supplied->operands[shape.size()] == 'd';
    const Cells cells = cells_of(argument);
    for (const Extent word : words_of(function(), argument, wants_wide)) {
      operands.push_back(cells.read(s, word));
      shape += word.size == 8 ? 'd' : 'w';
    }
  }
  if (shape != supplied->operands || call.results.size() > supplied->results.size()) {
    s.unsupported(fmt::format("{} with these parameters", name));
  }
  const std::vector<Value> results = s.call(supplied->intrinsic, operands, supplied->options);
  if (call.results.empty()) return;
  Cells result;
  result.append({0, bytes_in(results[0])}, results[0]);
  cells_of(call.results[0]).copy_from(s, result);
}

void FunctionCopy::transfer_to(Statement& s, FunctionCopy& callee,
                               const std::vector<Cells>& arguments) {
  const std::vector<Formal>& formals = callee.function().signature.parameters;
  for (size_t i = 0; i < formals.size(); ++i)
    callee.cells_of(formals[i].operand).copy_from(s, arguments[i]);
  const Case site{callee.return_sites_.size(), s.add_block()};
  callee.return_sites_.push_back(site);
  callee.call_origins_.push_back(s.origin());
  if (!callee.plan_.is_inlined) s.assign(callee.return_site_, imm32(site.key));
  continuations_[s.block()] = site.target;
  s.jump(callee.entry_);
  s.enter(site.target);
}

void FunctionCopy::call_routine(Statement& s, const CallOperands& call, uint32_t routine) {
  const Routine& target = kernel_.linked().routines[routine];
  if (!target.has_body) return call_supplied(s, call, target.name);
  const Signature& signature = target.function->signature;
  if (target.function->is_kernel || signature.parameters.size() != call.arguments.size() ||
      signature.results.size() < call.results.size()) {
    s.invalid(fmt::format("does not match the definition of {}", target.name));
  }
  FunctionCopy& callee = kernel_.copy_to_call(routine, s.origin());
  // Such a callee may use this copy's registers, so values cross the call in fresh ones.
  const bool may_come_back = is_recursive() && callee.plan_.node.cycle == plan_.node.cycle;

  std::vector<Cells> arguments;
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    if (signature.parameters[i].size == 0 &&
        describe_argument(function(), call.arguments[i]).size != 0) {
      s.unsupported(fmt::format("the variable arguments of {}", target.name));
    }
    const Cells cells = cells_of(call.arguments[i], signature.parameters[i].size);
    arguments.push_back(may_come_back ? cells.snapshot(s) : cells);
  }
  RecursiveCall pending{.origin = s.origin()};
  const auto leave_gap = [&](uint32_t& gap, uint32_t& after) {
    gap = s.add_block();
    after = s.add_block();
    s.jump(gap);
    s.enter(after);
  };
  if (may_come_back) leave_gap(pending.save, pending.after_save);

  transfer_to(s, callee, arguments);

  std::vector<Cells> results;
  for (size_t i = 0; i < call.results.size(); ++i) {
    const Cells cells = callee.cells_of(signature.results[i].operand);
    results.push_back(may_come_back ? cells.snapshot(s) : cells);
  }
  if (may_come_back) {
    leave_gap(pending.restore, pending.after_restore);
    continuations_[pending.save] = pending.after_restore;
    recursive_calls_.push_back(pending);
  }
  for (size_t i = 0; i < results.size(); ++i) cells_of(call.results[i]).copy_from(s, results[i]);
}

void FunctionCopy::save_around_recursive_calls() {
  if (recursive_calls_.empty()) return;
  Region region{.entry = entry_,
                .first_register = first_register_,
                .end_register = end_register_,
                .detours = continuations_,
                .exit = exit_,
                .live_at_exit = {return_site_}};
  for (const Formal& result : function().signature.results) {
    std::ranges::copy(cells_of(result.operand).values(), std::back_inserter(region.live_at_exit));
  }
  std::vector<uint32_t> continuations;
  continuations.reserve(recursive_calls_.size());
  for (const RecursiveCall& call : recursive_calls_) continuations.push_back(call.after_restore);
  find_live_registers(builder().kernel(), region, continuations,
                      [&](size_t call, std::vector<Value> live) {
                        save_around(recursive_calls_[call], std::move(live));
                      });
}

void FunctionCopy::save_around(const RecursiveCall& call, std::vector<Value> live) {
  kernel_.count_operations(3 * live.size());  // a store, a load and a move for each
  ir::Builder& at = builder();
  std::ranges::partition(live, [](Value value) { return bytes_in(value) == 8; });
  uint32_t size = 0;
  for (const Value value : live) size += bytes_in(value);
  // Even a call that saves nothing takes room, so that endless recursion ends.
  size = align_up(std::max(size, 1U), 8);

  at.set_origin(call.origin);
  at.enter(call.save);
  ir::Address slot{ir::Space::Local, kernel_.push(at, imm32(size), 8), 0};
  for (const Value value : live) {
    const bool is_predicate = value.width == ir::Width::Pred;
    at.store(bytes_in(value), slot, is_predicate ? at.select(value, imm32(1), imm32(0)) : value);
    slot.offset += bytes_in(value);
  }
  at.jump(call.after_save);

  at.enter(call.restore);
  slot = {ir::Space::Local, at.sub(stack_pointer(), imm32(size)), 0};
  for (const Value value : live) {
    const Value saved =
        at.load(bytes_in(value) == 8 ? ir::Type::U64 : ir::Type::U32, bytes_in(value), slot);
    at.assign(value, value.width == ir::Width::Pred ? at.ne(saved, imm32(0)) : saved);
    slot.offset += bytes_in(value);
  }
  at.assign(stack_pointer(), slot.base);
  at.jump(call.after_restore);
}

}  // namespace softwarp::ptx::lower

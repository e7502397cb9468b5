// The start and end of a statement: its writes and its guard.
#include "ptx/lower/statement.h"

#include <algorithm>
#include <iterator>

#include "ir/op_table.h"
#include "ptx/lower/frame.h"

namespace softwarp::ptx::lower {
namespace {

// ptxas lets these stand twice.
constexpr std::string_view kRepeatable[] = {"sync", "approx", "sat",  "satfinite", "cc",
                                            "uni",  "NaN",    "relu", "shiftamt"};

ir::Numbers numbers_of(DataType type) {
  using enum DataType;
  if (type == Pred) return ir::Numbers::Predicate;
  if (type == F16 || type == BF16) return ir::Numbers::Half;
  if (type == F16x2 || type == BF16x2) return ir::Numbers::HalfPair;
  if (type == F32 || type == F32x2) return ir::Numbers::Single;
  if (type == F64) return ir::Numbers::Double;
  return bits_of(type) == 64 ? ir::Numbers::WideInteger : ir::Numbers::Integer;
}

}  // namespace

Statement::Statement(Frame& frame, std::string_view opcode, std::string_view name,
                     std::span<const Operand> operands)
    : Builder(frame.builder()),
      frame_(frame),
      opcode_(opcode),
      name_(name),
      is_strict_(frame.is_strict()),
      operands_(operands),
      first_block_(block()),
      first_instruction_(kernel().blocks[block()].code.size()),
      first_register_(kernel().registers.size()) {
  modifiers_.reserve(std::ranges::count(opcode, '.'));
  for (size_t dot = name.size(); dot < opcode.size();) {
    const size_t next = std::min(opcode.find('.', dot + 1), opcode.size());
    const std::string_view modifier = opcode.substr(dot + 1, next - dot - 1);
    if (!has(modifier) || std::ranges::count(kRepeatable, modifier) == 0)
      modifiers_.push_back(modifier);
    dot = next;
  }
  // On these, ptxas passes over a stray .pred.
  if (is_one_of({"sub", "min", "max", "setp", "cvt", "red"})) take("pred");
  // No step of f16 arithmetic or of tanh depends on an f32 denormal. But cvt does not flush what it
  // makes an f16.
  const bool is_of_halves = (has("f16") || has("f16x2")) && !has("f32");
  work_.flushes =
      (has("ftz") && !has("f16")) || (name == "tanh" && has("f32")) ||
      (is_of_halves && is_one_of({"add", "sub", "mul", "fma", "min", "max", "setp", "tanh"}));
  if (is_strict_) check_name();
}

void Statement::costs_as(ir::Op op) { costs_as(info_of(op).cost); }

// Whether the code may run in lanes where the guard is false.
bool Statement::emitted_only_pure_code() {
  const auto is_harmless = [&](const ir::Instruction& instruction) {
    return instruction.op != ir::Op::Call && traits_of(instruction) == ir::kPure &&
           instruction.results[0].reg() >= first_register_;
  };
  return block() == first_block_ &&
         std::ranges::all_of(std::span(kernel().blocks[block()].code).subspan(first_instruction_),
                             is_harmless);
}

void Statement::commit_writes() {
  const auto is_temporary = [&](Value value) {
    return !value.is_constant && value.reg() >= first_register_;
  };
  // A register that is both read and written, as in a swap, is read first.
  for (Write& write : writes_) {
    if (writes_.size() > 1 && !is_temporary(write.from) &&
        std::ranges::find(writes_, write.from, &Write::to) != writes_.end()) {
      write.from = copy(write.from);
    }
  }
  // The last instruction can give its results straight to their registers.
  const size_t first = block() == first_block_ ? first_instruction_ : 0;
  const size_t count = kernel().blocks[block()].code.size();
  const auto redirect = [&](const Write& write) {
    if (count == first || !is_temporary(write.from)) return false;
    ir::Instruction& maker = kernel().blocks[block()].code[count - 1];
    const auto result = std::ranges::find(maker.results, write.from);
    const bool may_overlap = maker.op != ir::Op::Call && traits_of(maker) == ir::kPure;
    if (result == maker.results.end() ||
        std::ranges::count(writes_, write.from, &Write::from) > 1 ||
        std::ranges::count(writes_, write.to, &Write::to) > 1 ||
        (!may_overlap && std::ranges::count(maker.operands, write.to) != 0)) {
      return false;
    }
    *result = write.to;
    return true;
  };
  for (const Write& write : writes_) {
    if (!redirect(write)) assign(write.to, write.from);
  }
}

void Statement::finish(std::optional<Value> guard) {
  check_modifiers_taken();
  if (!lacking_.empty()) unsupported(std::string(lacking_));
  if (first_type_) work_.numbers = numbers_of(*first_type_);
  // Code that is only being validated has no origins.
  if (origin() < kernel().origins.size()) kernel().origins[origin()].work = work_;
  if (guard && emitted_only_pure_code()) {
    for (Write& write : writes_) write.from = select(*guard, write.from, write.to);
    guard.reset();
  }
  commit_writes();
  // Observers count the instructions of PTX by those of the IR.
  if (kernel().blocks[first_block_].code.size() == first_instruction_) copy(imm32(0));

  if (guard) {
    const uint32_t after = add_block();
    if (kernel().blocks[block()].code.empty() || (traits_of(last()) & ir::kTerminator) == 0)
      jump(after);
    std::vector<ir::Instruction>& start = kernel().blocks[first_block_].code;
    const auto own = start.begin() + static_cast<ptrdiff_t>(first_instruction_);
    std::vector<ir::Instruction> guarded(std::make_move_iterator(own),
                                         std::make_move_iterator(start.end()));
    start.erase(own, start.end());
    uint32_t target = guarded[0].targets[0];
    if (guarded[0].op != ir::Op::Jump) {
      target = add_block();
      kernel().blocks[target].code = std::move(guarded);
    }
    enter(first_block_);
    branch(*guard, target, after);
    enter(after);
  }
  frame_.builder().enter(block());
}

}  // namespace softwarp::ptx::lower

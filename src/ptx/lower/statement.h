// What the lowering of one PTX instruction sees. Such a function is a row in lower/opcodes/ and
//
//   void lower_abs(Statement& s) {   // in softwarp::ptx::lower
//     const DataType type = s.type({DataType::S16, DataType::S32, DataType::S64});
//     s.expect_operands(2);
//     s.write(s[0], type, s.op(ir::Op::Abs, ir_type(type), {s.read(s[1], type)}));
//   }
//
// It takes its modifiers (any left over make the instruction invalid), reads, emits and writes.
// The guard predicate is applied around it. It also runs when a module loads, to check the form,
// and so must depend on nothing but the statement.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/builder.h"
#include "ptx/data_type.h"
#include "ptx/header.h"
#include "ptx/operand.h"

namespace softwarp::ptx::lower {

using ir::CostClass;
using ir::imm32;
using ir::imm64;
using ir::Value;

class Frame;  // one copy of the function that holds the statement

// Whether a register may be wider than the instruction's type, as in ld, st and cvt.
enum class Fit : uint8_t { Exact, Wider };

inline constexpr Operand kSink{};

class Statement : public ir::Builder {
 public:
  Statement(Frame& frame, std::string_view opcode, std::string_view name,
            std::span<const Operand> operands);

  std::string_view opcode() const { return opcode_; }  // "cp.async.ca.shared.global"
  std::string_view name() const { return name_; }      // the row's: "cp.async"

  bool is_one_of(std::initializer_list<std::string_view> names) const;

  // Modifiers are spelled without the dot, and are found wherever they stand.
  bool has(std::string_view modifier) const;
  bool take(std::string_view modifier);
  void expect(std::string_view modifier);
  // The first modifier that is one of `choices`, as its position among them.
  std::optional<size_t> take_one_of(std::initializer_list<std::string_view> choices);
  size_t expect_one_of(std::initializer_list<std::string_view> choices);
  // Those not yet taken, in order.
  std::span<const std::string_view> modifiers() const { return modifiers_; }
  // The first modifier that names a type, so two calls give cvt's two types.
  std::optional<DataType> take_type();
  DataType type();
  DataType type(std::initializer_list<DataType> allowed);
  // The first state space, or Generic. "shared::cluster" is Cluster.
  ir::Space take_space();
  ir::Order take_order(ir::Order otherwise);
  ir::Scope take_scope(ir::Scope otherwise);
  // 2, 4 or 8 for .v2, .v4 or .v8; else 1.
  uint32_t take_vector_size();
  // Hints that change nothing here. Each gives whether it was there.
  bool take_prefetch_size();
  bool take_cache_policy();  // L2::cache_hint, which announces a last operand

  size_t operand_count() const { return operands_.size(); }
  void expect_operands(size_t count) const { expect_operands(count, count); }
  void expect_operands(size_t least, size_t most) const;
  const Operand& operator[](size_t index) const;  // invalid if there are too few
  // A vector's elements, or a lone operand as one. Invalid unless there are `count`.
  std::span<const Operand> elements(const Operand& operand, size_t count) const;
  // The two halves of a|b. Without a bar, the second is a sink.
  std::pair<const Operand&, const Operand&> split(const Operand& operand) const;
  int64_t integer(const Operand& operand) const;  // invalid unless it is a literal

  // A register or literal, with the width of ir_type(type). Types under 32 bits are extended by
  // their sign, and `!p` is applied. Use a B type to accept any register of its size. The value
  // holds until the statement ends.
  Value read(const Operand& operand, DataType type, Fit fit = Fit::Exact);
  // The same, or a special register, or a variable's address.
  Value read_any(const Operand& operand, DataType type, Fit fit = Fit::Exact);
  // The same, with the looser rules that hold between braces.
  Value read_element(const Operand& operand, DataType type, Fit fit = Fit::Exact);
  Value read_predicate(const Operand& operand) { return read(operand, DataType::Pred); }
  std::vector<Value> read_vector(const Operand& operand, size_t count, DataType type,
                                 Fit fit = Fit::Exact);
  std::pair<Value, Value> read_128(const Operand& operand);  // low, high

  // Bits above the type's size are ignored. Writes happen together when the statement ends, so the
  // order of reads and writes does not matter.
  void write(const Operand& operand, DataType type, Value value, Fit fit = Fit::Exact);
  // The same, or nothing if the operand is a sink.
  void write_optional(const Operand& operand, DataType type, Value value, Fit fit = Fit::Exact);
  void write_predicate(const Operand& operand, Value value) {
    write(operand, DataType::Pred, value);
  }
  void write_vector(const Operand& operand, DataType type, std::span<const Value> values,
                    Fit fit = Fit::Exact);
  void write_128(const Operand& operand, Value low, Value high);

  // [base + offset] or name[index], as an address in `space`. A named variable makes
  // a Generic address into one in the variable's own space, so look at the result's `space`.
  ir::Address address(const Operand& operand, ir::Space space);

  // The carry flag of add.cc and its kin, as a predicate.
  Value read_carry();
  void write_carry(Value predicate);

  const Header& header() const;
  bool may_contract() const;  // false under ptxas's --fmad false
  // Invalid unless the module's target and version are at least these: require(80, 70).
  void require(uint32_t sm, uint32_t version = 0) const;
  // Invalid unless the target is one of these with the suffix 'a'; or, given `family`, a later
  // member of the same family with 'a' or 'f'.
  void require_specific(std::initializer_list<uint32_t> sms, bool family = false) const;

  // ptxas would refuse it, so the module fails to load.
  [[noreturn]] void invalid(const std::string& cause) const;
  // A rule of ptxas that the meaning does not depend on. It is not applied to text that ptxas has
  // taken already.
  void check(bool holds, std::string_view cause) const;
  // The same for an operand that may be a literal.
  void check_range(const Operand& operand, int64_t least, int64_t most) const;
  // It is valid and we lack it, so kernels that can reach it fail to launch.
  [[noreturn]] void unsupported(const std::string& what) const;
  // The same, once the rest of the statement has proved valid.
  void lack(std::string_view what) { lacking_ = what; }

  // For the profiler. Calls and effects have their cost in their rows of the IR's table, and other
  // instructions that say nothing cost as logic does.
  void costs_as(CostClass cost) { work_.cost = cost; }
  void costs_as(ir::Op op);
  void mark_reduction() { work_.is_reduction = true; }
  void mark_skipping_l1() { work_.skips_l1 = true; }
  void mark_factor() { work_.loads_factor = true; }

  Frame& frame() { return frame_; }
  // Makes the writes, and puts what was emitted under the guard, if there is one.
  void finish(std::optional<Value> guard);

 private:
  struct Write {
    Value to, from;
  };

  void check_name() const;
  void check_modifiers_taken() const;
  bool names_type(DataType type) const;
  void check_register(const Operand& operand, DataType type, Fit fit) const;
  void check_literal(const Operand& operand, DataType type) const;
  void check_special(const Operand& operand, Value value, DataType type, Fit fit) const;
  void check_address_register(const Operand& base, ir::Space space) const;
  [[noreturn]] void undescribed() const;
  Value variable_address(const Operand& variable);
  ir::Address named_address(const Operand& variable, int64_t offset, ir::Space space);
  bool is_zero_extended(Value value, uint32_t bits);
  bool emitted_only_pure_code();
  void commit_writes();

  Frame& frame_;
  std::string_view opcode_;
  std::string_view name_;
  bool is_strict_;
  std::string_view lacking_;
  std::vector<std::string_view> modifiers_;
  std::span<const Operand> operands_;
  std::vector<Write> writes_;
  ir::Work work_;
  std::optional<DataType> first_type_;
  uint32_t first_block_;
  size_t first_instruction_;
  size_t first_register_;
};

}  // namespace softwarp::ptx::lower

// What a statement needs of the function around it.
#pragma once

#include <cstdint>
#include <string>

#include "ir/builder.h"
#include "ptx/function.h"
#include "ptx/lower/statement.h"

namespace softwarp::ptx::lower {

// Thrown by Statement::invalid and Statement::unsupported.
struct Refusal {
  bool is_valid_ptx;
  std::string cause;
};

// There are two kinds: a copy of the function in a kernel, and the stand-in that checks a module.
class Frame {
 public:
  Frame(const Module& module, const Function& function, ir::Builder& builder)
      : module_(module), function_(function), builder_(builder) {}
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  virtual ~Frame() = default;

  const Module& module() const { return module_; }
  const Function& function() const { return function_; }
  // Where the next statement starts.
  ir::Builder& builder() { return builder_; }

  // Gives the number of IR instructions that it made. Throws Refusal.
  size_t lower(const Instruction& instruction);

  // Where a Local or Global operand lives. A function's address counts as Generic.
  ir::Space space_of(const Operand& variable) const;
  // What an index into it counts.
  uint32_t element_size_of(const Operand& variable) const;
  Opaque opaque_type_of(const Operand& operand) const {
    return operand.is(OperandKind::Global) ? module_.symbols[operand.index].opaque : Opaque::None;
  }
  // Whether it is a .param variable that has no address.
  bool is_in_registers(const Operand& variable) const;

  // Whether to refuse what ptxas does, even where the meaning is plain.
  virtual bool is_strict() const { return false; }

  virtual Value reg(uint32_t index) = 0;
  virtual Value carry() = 0;
  // In space_of(variable), without the operand's displacement.
  virtual Value address_of(Statement& s, const Operand& variable) = 0;
  // Of up to 8 bytes. The bits above `size` mean nothing.
  virtual Value read_parameter(Statement& s, uint32_t local, uint32_t offset, uint32_t size) = 0;
  virtual void write_parameter(Statement& s, uint32_t local, uint32_t offset, uint32_t size,
                               Value value) = 0;

  virtual uint32_t block_of(uint32_t label) = 0;
  virtual void call(Statement& s, const CallOperands& call) = 0;
  virtual void leave(Statement& s) = 0;

  // The register that holds the end of the stack, which grows upward.
  virtual Value stack_pointer() = 0;
  // Gives the local address of `size` new bytes.
  virtual Value push(Statement& s, Value size, uint32_t alignment) = 0;

 private:
  const Module& module_;
  const Function& function_;
  ir::Builder& builder_;
};

// The value of a Special operand, in its own width.
Value read_special_register(Statement& s, const Operand& operand);
// %cluster_ctarank and %cluster_nctarank.
Value cluster_rank(ir::Builder& builder);
Value blocks_in_cluster(ir::Builder& builder);

// Goes to the target whose key equals `value`. Keys ascend.
struct Case {
  uint64_t key;
  uint32_t target;
};
// Without `otherwise`, the value must be one of the keys.
void emit_switch(ir::Builder& builder, Value value, std::span<const Case> cases,
                 std::optional<uint32_t> otherwise);

}  // namespace softwarp::ptx::lower

// Loads, stores, atomics and fences.
#include <fmt/core.h>

#include <algorithm>

#include "ptx/limits.h"
#include "ptx/lower/atomic.h"
#include "ptx/lower/frame.h"

namespace softwarp::ptx::lower {
namespace {

using enum DataType;
using ir::Order;
using ir::Scope;
using ir::Space;

struct Transfer {
  Space space;
  Order order;
  Scope scope;
  DataType type;
  uint32_t count;
  bool has_policy;

  // A .b128 moves as two halves.
  uint32_t part_size() const { return std::min(bytes_of(type), 8U); }
  uint32_t parts() const { return type == B128 ? 2 : count; }
};

bool may_be_global(Space space) { return space == Space::Global || space == Space::Generic; }

void check_order(Statement& s, const Transfer& transfer, bool has_hints) {
  const bool is_mmio = s.take("mmio");
  if (is_mmio) s.require(70, 82);
  if (is_mmio &&
      (transfer.order != Order::Relaxed || transfer.scope != Scope::System || has_hints)) {
    s.invalid(".mmio goes with .relaxed.sys, and with no cache hint");
  }
  if ((is_mmio || has_hints) && !may_be_global(transfer.space))
    s.invalid("only global memory takes .mmio and cache hints");
  if (transfer.order == Order::Weak) return;
  const bool is_volatile_local =
      transfer.order == Order::Volatile && transfer.space == Space::Local;
  if (transfer.space > Space::Cluster && !(is_volatile_local && s.header().version > 90)) {
    s.invalid("only .global and .shared memory take a memory order");
  }
  if (s.take_one_of({"ca", "cg", "cs", "lu", "cv", "wb", "wt", "nc"}))
    s.invalid("only a weak access takes a cache operator");
}

Transfer take_transfer(Statement& s, Order own_order) {
  const bool has_hints = s.opcode().find(".L") != std::string_view::npos;
  const bool has_scope = s.has("cta") || s.has("cluster") || s.has("gpu") || s.has("sys");
  const Transfer transfer{
      .space = s.take_space(),
      .order = s.take_order(Order::Weak),
      .scope = s.take_scope(Scope::System),
      .type = s.type({B8, B16, B32, B64, B128, U8, U16, U32, U64, S8, S16, S32, S64, F32, F64}),
      .count = s.take_vector_size(),
      .has_policy = s.take_cache_hints()};
  if (transfer.order > Order::Relaxed && transfer.order != own_order)
    s.invalid("does not take this memory order");
  if (has_scope != (transfer.order >= Order::Relaxed))
    s.invalid("a memory order and a scope go together");
  check_order(s, transfer, has_hints);
  if (transfer.type == B128) s.require(70, 83);
  const uint32_t bytes = bytes_of(transfer.type) * transfer.count;
  if (bytes > 32 || (transfer.type == B128 && transfer.count > 1))
    s.invalid("the vector is too long");
  if (bytes == 32) s.require(100, 88);
  s.expect_operands(transfer.has_policy ? 3 : 2);
  if (transfer.has_policy) s.read(s[2], B64);
  return transfer;
}

// Accesses that pass the L1 cache by are strong on the GPU, and programs poll with them.
void bypass_cache(Transfer& transfer, Scope scope) {
  if (!may_be_global(transfer.space)) return;
  transfer.order = Order::Volatile;
  transfer.scope = scope;
}

// The local whose registers the address names, if it does.
std::optional<uint32_t> parameter_in_registers(Statement& s, const Operand& address, Space space) {
  if (space != Space::Param || !address.is(OperandKind::Address) ||
      !s.frame().is_in_registers(address.elements()[0])) {
    return std::nullopt;
  }
  if (address.value < 0 || address.value > kMaxFrameBytes)
    s.invalid("the offset is outside the parameter");
  return address.elements()[0].index;
}

ir::Address locate(Statement& s, const Operand& operand, Space space) {
  ir::Address address = s.address(operand, space);
  // A function's own parameters are on the stack once their addresses are taken.
  const Function& function = s.frame().function();
  const auto on_stack = [&](const Formal& formal) {
    return formal.operand.is(OperandKind::Local) && function.locals[formal.operand.index].in_memory;
  };
  if (address.space == Space::Param && !function.is_kernel &&
      s.opcode().find("::entry") == std::string_view::npos &&
      (std::ranges::any_of(function.signature.parameters, on_stack) ||
       std::ranges::any_of(function.signature.results, on_stack))) {
    address.space = Space::Local;
  }
  return address;
}

void set_order(ir::Instruction& instruction, Order order, Scope scope) {
  instruction.order = order;
  instruction.scope = scope;
}

void check_atomic_type(const Statement& s, ir::Combine combine, DataType type) {
  using enum ir::Combine;
  const TypeKind kind = kind_of(type);
  bool fits = kind == TypeKind::Bits;
  if (combine == Add) fits = kind != TypeKind::Bits && type != S64;
  if (combine == Min || combine == Max)
    fits = kind == TypeKind::Signed || kind == TypeKind::Unsigned;
  if (combine == Increment || combine == Decrement) fits = type == U32;
  if (!fits) s.invalid(fmt::format("this operation does not take the type .{}", name_of(type)));
  if (type == F64) s.require(60, 50);
  if (bits_of(type) == 64 && combine >= Min && combine <= Xor) s.require(32, 31);
}

}  // namespace

void lower_ld(Statement& s) {
  Transfer transfer = take_transfer(s, Order::Acquire);
  if (s.name() == "ldu" && !may_be_global(transfer.space)) s.invalid("reads global memory only");
  const std::optional<size_t> cache = s.take_one_of({"cg", "cv", "ca", "cs", "lu"});
  if (s.take("nc")) {
    s.require(32, 31);
    if (transfer.space != Space::Global) s.invalid(".nc needs .global");
  } else if (cache && *cache < 2) {
    bypass_cache(transfer, *cache == 0 ? Scope::Device : Scope::System);
  }

  std::vector<Value> values;
  if (const auto local = parameter_in_registers(s, s[1], transfer.space)) {
    for (uint32_t i = 0; i < transfer.parts(); ++i) {
      const auto offset = static_cast<uint32_t>(s[1].value) + i * transfer.part_size();
      values.push_back(s.frame().read_parameter(s, *local, offset, transfer.part_size()));
    }
  } else {
    const ir::Address address = locate(s, s[1], transfer.space);
    // Narrow values take their sign when they are written.
    const ir::Type type = transfer.part_size() < 4 ? ir::Type::U32 : ir_type(transfer.type);
    for (uint32_t i = 0; i < transfer.parts(); ++i) values.push_back(s.fresh(width_of(type)));
    set_order(s.access(ir::Op::Load, type, transfer.part_size(), address, values, {}),
              transfer.order, transfer.scope);
  }
  if (transfer.type == B128) return s.write_128(s[0], values[0], values[1]);
  s.write_vector(s[0], transfer.type, values, Fit::Wider);
}

void lower_st(Statement& s) {
  Transfer transfer = take_transfer(s, Order::Release);
  if (const auto cache = s.take_one_of({"cg", "wt", "wb", "cs"}); cache && *cache < 2) {
    bypass_cache(transfer, *cache == 0 ? Scope::Device : Scope::System);
  }
  std::vector<Value> values;
  if (transfer.type == B128) {
    const auto [low, high] = s.read_128(s[1]);
    values = {low, high};
  } else {
    for (const Operand& element : s.elements(s[1], transfer.count)) {
      if (element.is(OperandKind::Sink)) s.unsupported("a store that skips elements");
      // Only the low bytes are stored, so a narrow value needs no extension.
      const bool is_narrow = bits_of(transfer.type) < 32 && element.is(OperandKind::Register) &&
                             bits_of(element.type) >= bits_of(transfer.type) &&
                             bits_of(element.type) <= 32;
      values.push_back(
          s.read(element, is_narrow ? untyped(bits_of(element.type)) : transfer.type, Fit::Wider));
    }
  }

  if (const auto local = parameter_in_registers(s, s[0], transfer.space)) {
    for (uint32_t i = 0; i < values.size(); ++i) {
      const auto offset = static_cast<uint32_t>(s[0].value) + i * transfer.part_size();
      s.frame().write_parameter(s, *local, offset, transfer.part_size(), values[i]);
    }
    return;
  }
  const ir::Address address = locate(s, s[0], transfer.space);
  const bool is_named =
      !s[0].is(OperandKind::Address) || !s[0].elements()[0].is(OperandKind::Register);
  if (address.space == Space::Const || (address.space == Space::Param && is_named)) {
    s.invalid("cannot write to constants or to a kernel's parameters");
  }
  if (address.space == Space::Param) s.unsupported("a store to a parameter through its address");
  set_order(
      s.access(ir::Op::Store, ir_type(transfer.type), transfer.part_size(), address, {}, values),
      transfer.order, transfer.scope);
}

void lower_atomic(Statement& s) {
  static constexpr Operand kSink{};
  const bool has_result = s.name() == "atom";
  const Space space = s.take_space();
  const Order order = s.take_order(Order::Relaxed);
  if (s.has("cta") || s.has("gpu") || s.has("sys")) s.require(60, 50);
  const Scope scope = s.take_scope(Scope::Device);
  const auto combine = static_cast<ir::Combine>(
      s.expect_one_of({"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"}));
  const uint32_t count = s.take_vector_size();
  const DataType type =
      s.type({B16, B32, B64, B128, U32, U64, S32, S64, F16, F16x2, BF16, BF16x2, F32, F64});
  const bool has_policy = s.take_cache_hints();
  const bool is_cas = combine == ir::Combine::Cas;
  const size_t first = has_result ? 1 : 0;
  s.expect_operands(first + 2 + (is_cas ? 1 : 0) + (has_policy ? 1 : 0));
  if (space > Space::Cluster) s.invalid("works on .global and .shared memory only");
  const bool acquires = order == Order::Acquire || order == Order::AcquireRelease;
  if (order < Order::Relaxed || order == Order::Sequential || (acquires && !has_result))
    s.invalid("does not take this memory order");
  if (!has_result && combine >= ir::Combine::Exchange) s.invalid("needs a result; use atom");

  const AtomicForm form{combine,
                        type,
                        count,
                        order,
                        scope,
                        s.address(s[first], space),
                        has_result ? s[0] : kSink,
                        s[first + 1],
                        is_cas ? s[first + 2] : kSink};
  const bool is_plain =
      type == F32 || type == F64 || (!is_float(type) && type != B16 && type != B128);
  if (count != 1 || !is_plain) return lower_packed_atomic(s, form);

  check_atomic_type(s, combine, type);
  std::vector<Value> data{s.read(form.value, type)};
  if (is_cas) data.push_back(s.read(form.replacement, type));
  std::vector<Value> results;
  if (has_result) results.push_back(s.fresh(width_of(type)));
  ir::Instruction& atomic =
      s.access(ir::Op::Atomic, ir_type(type), bytes_of(type), form.address, results, data);
  atomic.combine = combine;
  set_order(atomic, order, scope);
  if (has_result) s.write(form.result, type, results[0]);
}

void lower_membar(Statement& s) {
  constexpr Scope kScopes[] = {Scope::Block, Scope::Device, Scope::System};
  const Scope scope = kScopes[s.expect_one_of({"cta", "gl", "sys"})];
  s.expect_operands(0);
  set_order(s.emit(ir::Op::Fence, ir::Type::U32, {}, {}), Order::Sequential, scope);
}

void lower_fence(Statement& s) {
  if (s.take("mbarrier_init")) s.require(90, 80);
  if (!s.take_prefixed("sync_restrict::").empty()) s.require(90, 86);
  const Order order = s.take_order(Order::AcquireRelease);
  if (s.modifiers().empty() || order < Order::Acquire)
    s.invalid("needs a scope, and an order that orders");
  const Scope scope = s.take_scope(Scope::Device);
  s.expect_operands(0);
  set_order(s.emit(ir::Op::Fence, ir::Type::U32, {}, {}), order, scope);
}

// All proxies see the same memory here, so there is nothing to order.
void lower_proxy_fence(Statement& s) {
  const size_t kind = s.expect_one_of({"alias", "async", "async::generic", "tensormap::generic"});
  constexpr uint32_t kVersions[] = {75, 80, 86, 83};
  if (kind != 0) s.require(90, kVersions[kind]);
  if (kind != 0 && s.name() == "membar.proxy") s.invalid("takes only .alias; use fence.proxy");
  s.take_space();
  s.take_prefixed("sync_restrict::");
  const bool acquires = s.take_order(Order::Release) == Order::Acquire;
  s.take_scope(Scope::Device);
  s.expect_operands(kind == 3 && acquires ? 2 : 0);
}

}  // namespace softwarp::ptx::lower

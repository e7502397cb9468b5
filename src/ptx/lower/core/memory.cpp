// Loads, stores and atomics.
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

constexpr uint32_t kLongestVector = 32;

struct Transfer {
  Space space;
  Order order;
  Scope scope;
  DataType type;
  uint32_t count;
  bool has_policy;

  uint32_t bytes() const { return bytes_of(type) * count; }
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

// Eviction priorities, and the prefetch size of a load. True if there are any.
bool take_hints(Statement& s, const Transfer& transfer, bool is_load) {
  const bool for_l1 = s.take_one_of({"L1::evict_normal", "L1::evict_unchanged", "L1::evict_first",
                                     "L1::evict_last", "L1::no_allocate"})
                          .has_value();
  if (for_l1) s.require(70, 74);
  const bool for_l2 = transfer.bytes() == kLongestVector &&
                      s.take_one_of({"L2::evict_normal", "L2::evict_first", "L2::evict_last"});
  for (const std::string_view cache : {"ca", "cg", "cs", "lu", "cv", "wb", "wt"})
    s.check(!(for_l1 || for_l2) || !s.has(cache),
            "takes a cache operator or an eviction priority, not both");
  if ((for_l1 || transfer.has_policy) && transfer.order == Order::Volatile)
    s.invalid("a volatile access takes no eviction priority or cache policy");
  return (is_load && s.take_prefetch_size()) || for_l1 || for_l2 || transfer.has_policy;
}

Transfer take_transfer(Statement& s, Order own_order) {
  const bool has_scope = s.has("cta") || s.has("cluster") || s.has("gpu") || s.has("sys");
  const Transfer transfer{
      .space = s.take_space(),
      .order = s.take_order(Order::Weak),
      .scope = s.take_scope(Scope::System),
      .type = s.type({B8, B16, B32, B64, B128, U8, U16, U32, U64, S8, S16, S32, S64, F32, F64}),
      .count = s.take_vector_size(),
      .has_policy = s.take_cache_policy()};
  if (transfer.space == Space::Param) s.costs_as(CostClass::Parameter);
  if (transfer.order > Order::Relaxed && transfer.order != own_order)
    s.invalid("does not take this memory order");
  if (has_scope != (transfer.order >= Order::Relaxed))
    s.invalid("a memory order and a scope go together");
  check_order(s, transfer, take_hints(s, transfer, own_order == Order::Acquire));
  if (transfer.type == B128) s.require(70, 83);
  if (transfer.bytes() > kLongestVector || (transfer.type == B128 && transfer.count > 1))
    s.invalid("the vector is too long");
  if (transfer.bytes() == kLongestVector) {
    s.require(100, 88);
    if (!may_be_global(transfer.space)) s.invalid("only global memory takes 32 bytes at once");
  }
  s.expect_operands(transfer.has_policy ? 3 : 2);
  if (transfer.has_policy) s.read(s[2], U64);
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

std::vector<Value> read_stored(Statement& s, const Transfer& transfer) {
  if (transfer.type == B128) {
    const auto [low, high] = s.read_128(s[1]);
    return {low, high};
  }
  std::vector<Value> values;
  for (const Operand& element : s.elements(s[1], transfer.count)) {
    // Only the low bytes are stored, so a narrow value needs no extension.
    const bool is_narrow = bits_of(transfer.type) < 32 && element.is(OperandKind::Register) &&
                           bits_of(element.type) >= bits_of(transfer.type) &&
                           bits_of(element.type) <= 32 && !is_float(element.type) &&
                           element.displacement == Displacement::None;
    const DataType type = is_narrow ? untyped(bits_of(element.type)) : transfer.type;
    values.push_back(s[1].is(OperandKind::Vector) ? s.read_element(element, type, Fit::Wider)
                                                  : s.read(element, type, Fit::Wider));
  }
  return values;
}

void store_some_elements(Statement& s, const Transfer& transfer) {
  ir::Address address = s.address(s[0], transfer.space);
  // The whole vector must be aligned. Where it is not, the first part that is stored faults.
  const Value start = s.flatten(address);
  const Value is_aligned = s.eq(s.bit_and(s.low_half(start), imm32(kLongestVector - 1)), imm32(0));
  address = {address.space, s.select(is_aligned, start, s.bit_or(start, imm_like(start, 1)))};
  for (const Operand& element : s.elements(s[1], transfer.count)) {
    if (!element.is(OperandKind::Sink)) {
      s.store(transfer.part_size(), address, s.read_element(element, transfer.type, Fit::Wider));
      set_order(s.last(), transfer.order, transfer.scope);
    }
    address.offset = static_cast<int64_t>(address.offset + uint64_t{transfer.part_size()});
  }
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
  s.check(s.name() != "ldu" || transfer.bytes() < kLongestVector, "the vector is too long");
  const std::optional<size_t> cache = s.take_one_of({"cg", "cv", "ca", "cs", "lu"});
  s.check(!cache || s.name() == "ld", "takes no cache operator");
  const bool is_read_only = s.take("nc");
  if (is_read_only) {
    s.require(32, 31);
    if (transfer.space != Space::Global) s.invalid(".nc needs .global");
    if (cache == 1 || cache == 4) s.invalid(".nc takes neither .cv nor .lu");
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
    if (is_read_only) s.last().flags = ir::kReadOnly;
  }
  if (transfer.type == B128) return s.write_128(s[0], values[0], values[1]);
  s.write_vector(s[0], transfer.type, values, Fit::Wider);
}

void lower_st(Statement& s) {
  Transfer transfer = take_transfer(s, Order::Release);
  if (const auto cache = s.take_one_of({"cg", "wt", "wb", "cs"}); cache && *cache < 2) {
    bypass_cache(transfer, *cache == 0 ? Scope::Device : Scope::System);
  }
  const auto is_sink = [](const Operand& element) { return element.is(OperandKind::Sink); };
  if (transfer.bytes() == kLongestVector && std::ranges::any_of(s[1].elements(), is_sink))
    return store_some_elements(s, transfer);
  const std::vector<Value> values = read_stored(s, transfer);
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
  const bool has_result = s.name() == "atom";
  if (!has_result) s.mark_reduction();
  const Space space = s.take_space();
  const Order order = s.take_order(Order::Relaxed);
  if (s.has("cta") || s.has("gpu") || s.has("sys")) s.require(60, 50);
  const Scope scope = s.take_scope(Scope::Device);
  const auto combine = static_cast<ir::Combine>(
      s.expect_one_of({"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"}));
  const uint32_t count = s.take_vector_size();
  const DataType type =
      s.type({B16, B32, B64, B128, U32, U64, S32, S64, F16, F16x2, BF16, BF16x2, F32, F64});
  const bool has_policy = s.take_cache_policy();
  const bool is_cas = combine == ir::Combine::Cas;
  const size_t first = has_result ? 1 : 0;
  s.expect_operands(first + 2 + (is_cas ? 1 : 0) + (has_policy ? 1 : 0));
  if (space > Space::Cluster) s.invalid("works on .global and .shared memory only");
  const bool acquires = order == Order::Acquire || order == Order::AcquireRelease;
  if (order < Order::Relaxed || order == Order::Sequential || (acquires && !has_result))
    s.invalid("does not take this memory order");
  if (!has_result && combine >= ir::Combine::Exchange) s.invalid("needs a result; use atom");

  if (has_policy) s.read(s[s.operand_count() - 1], U64);
  s.check(!has_policy || may_be_global(space), "only global memory takes cache hints");
  s.check(count != 1 || !(s[0].is(OperandKind::Vector) || s[first + 1].is(OperandKind::Vector)),
          "takes braces only with a vector size");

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
  if (has_result) s.write_optional(form.result, type, results[0]);
}

}  // namespace softwarp::ptx::lower

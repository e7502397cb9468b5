// atom and red on 16-bit numbers, vectors and 128 bits.
#include "ir/intrinsic.h"
#include "ptx/lower/arithmetic/formats.h"
#include "ptx/lower/arithmetic/operands.h"
#include "ptx/lower/atomic.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Combine;
using ir::Intrinsic;

using enum DataType;

std::vector<Value> call_atomic(Statement& s, const AtomicForm& form, Intrinsic intrinsic,
                               std::vector<Value> operands, const ir::CallOptions& options = {}) {
  operands.insert(operands.begin(), s.widen(s.flatten(form.address)));
  std::vector<Value> results = s.call(intrinsic, std::move(operands), options);
  ir::Instruction& call = s.last();
  call.space = form.address.space;
  call.combine = form.combine;
  call.order = form.order;
  call.scope = form.scope;
  return results;
}

void check_form(const Statement& s, bool is_valid) {
  if (!is_valid) s.invalid("the operation does not take this type");
}

void lower_wide(Statement& s, const AtomicForm& form) {
  check_form(s, form.combine == Combine::Cas || form.combine == Combine::Exchange);
  s.require(90, 83);
  const auto [low, high] = s.read_128(form.value);
  std::vector<Value> operands{low, high};
  if (form.combine == Combine::Cas) {
    const auto [new_low, new_high] = s.read_128(form.replacement);
    operands.insert(operands.end(), {new_low, new_high});
  }
  const std::vector<Value> old = call_atomic(s, form, Intrinsic::atomic_128, operands);
  s.write_128(form.result, old[0], old[1]);
}

void check_floats(Statement& s, const AtomicForm& form) {
  const bool is_vector = form.vector_size > 1;
  const bool picks = form.combine == Combine::Min || form.combine == Combine::Max;
  check_form(s, is_short_float(form.type) || form.type == F32);
  check_form(s, form.combine == Combine::Add || (picks && is_vector && form.type != F32));
  check_form(s, form.vector_size * bytes_of(form.type) <= 16);
  if (form.type != F32) s.expect("noftz");
  if (is_vector) {
    s.require(90, 81);
    const ir::Space space = form.address.space;
    if (space != ir::Space::Global && space != ir::Space::Generic) {
      s.invalid("vector atomics work only on global memory");
    }
  } else if (is_bfloat(form.type)) {
    s.require(90, 78);
  } else {
    form.type == F16 ? s.require(70, 63) : s.require(60, 62);
  }
}

}  // namespace

void lower_packed_atomic(Statement& s, const AtomicForm& form) {
  if (form.type == B128 && form.vector_size == 1) return lower_wide(s, form);
  if (form.type == B16 && form.vector_size == 1) {
    check_form(s, form.combine == Combine::Cas);
    s.require(70, 63);
    const std::vector<Value> operands{s.read(form.value, B16), s.read(form.replacement, B16)};
    return s.write_optional(form.result, B16,
                            call_atomic(s, form, Intrinsic::atomic_cas_16, operands)[0]);
  }
  check_floats(s, form);
  emit_float_atomic(s, form);
}

void emit_float_atomic(Statement& s, const AtomicForm& form) {
  const Intrinsic intrinsic =
      form.type == F32 ? Intrinsic::atomic_add_singles : Intrinsic::atomic_short_float;
  const std::vector<Value> old =
      call_atomic(s, form, intrinsic, s.read_vector(form.value, form.vector_size, form.type),
                  {.count = static_cast<uint8_t>(form.vector_size),
                   .format = is_bfloat(form.type) ? ir::ShortFloat::Bfloat : ir::ShortFloat::Half});
  if (form.type != F32) s.last().size = static_cast<uint8_t>(bytes_of(form.type));
  if (!form.result.is(OperandKind::Sink)) s.write_vector(form.result, form.type, old);
}

}  // namespace softwarp::ptx::lower

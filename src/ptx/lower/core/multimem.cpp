// The forms of multimem, which we lack.
#include "ptx/lower/arithmetic/formats.h"
#include "ptx/lower/statement.h"

namespace softwarp::ptx::lower {
namespace {

using enum DataType;
using ir::Combine;
using ir::Order;

void check_order(Statement& s) {
  const bool loads = s.name() == "multimem.ld_reduce";
  const bool has_scope = s.has("cta") || s.has("cluster") || s.has("gpu") || s.has("sys");
  const Order order = s.take_order(Order::Weak);
  s.take_scope(ir::Scope::System);
  s.check(order == Order::Weak || order == Order::Relaxed ||
              order == (loads ? Order::Acquire : Order::Release),
          "does not take this memory order");
  s.check(has_scope == (order != Order::Weak), "a memory order and a scope go together");
}

DataType take_type(Statement& s, std::optional<Combine> combine) {
  const DataType type = s.type({B32, B64, U32, U64, S32, S64, F16, F16x2, BF16, BF16x2, F32, F64,
                                E4M3, E4M3x2, E4M3x4, E5M2, E5M2x2, E5M2x4});
  const bool is_bits = kind_of(type) == TypeKind::Bits;
  const bool is_fp8 = type >= E4M3;
  if (is_fp8) s.require_specific({100, 101, 110, 120}, true);
  bool fits = !combine || is_bits == (combine >= Combine::And);
  if (combine == Combine::Add) fits = fits && type != S64;
  if (combine == Combine::Min || combine == Combine::Max)
    fits = fits && type != F32 && type != F64 &&
           (s.name() != "multimem.red" || !is_float(type) || s.has("v2") || s.has("v4") ||
            s.has("v8"));
  s.check(fits && !(is_fp8 && s.name() == "multimem.red"), "the operation does not take this type");
  if (const auto wider = s.name() == "multimem.ld_reduce" ? s.take_one_of({"acc::f16", "acc::f32"})
                                                          : std::nullopt) {
    s.require(90, 82);
    s.check(combine == Combine::Add && (wider == 0 ? is_fp8 : is_short_float(type)),
            "this sum has no such accumulator");
  }
  return type;
}

}  // namespace

void check_multimem(Statement& s) {
  check_order(s);
  const ir::Space space = s.take("global") ? ir::Space::Global : ir::Space::Generic;
  std::optional<Combine> combine;
  if (s.name() != "multimem.st")
    combine = static_cast<Combine>(s.expect_one_of({"add", "min", "max", "and", "or", "xor"}));
  const DataType type = take_type(s, combine);
  const uint32_t count = s.take_vector_size();
  const uint32_t bytes = count * bytes_of(type);
  s.check(bytes >= 4 && bytes <= 16 && (count == 1 || (is_float(type) && type != F64)),
          "the vector does not fit the type");
  s.expect_operands(2);
  const bool loads = s.name() == "multimem.ld_reduce";
  s.check(s[loads ? 0 : 1].is(OperandKind::Vector) == (count != 1),
          "takes braces with a vector size, and only then");
  s.address(s[loads ? 1 : 0], space);
  if (loads) {
    s.write_vector(s[0], type, std::vector(count, s.fresh(width_of(type))));
  } else {
    s.read_vector(s[1], count, type);
  }
}

}  // namespace softwarp::ptx::lower

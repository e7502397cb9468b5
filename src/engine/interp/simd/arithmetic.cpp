// The pure operations, each written once over its types.
#include <immintrin.h>

#include <limits>

#include "engine/approximations.h"
#include "engine/interp/simd/lanes.h"

namespace softwarp::engine::interp::SOFTWARP_ISA {
namespace {

using ir::Op;

template <class T>
constexpr bool kIsFloat = std::is_floating_point_v<T>;
template <class T>
constexpr T kBits = 8 * sizeof(T);
template <class T>
constexpr BitsOf<T> kSign = BitsOf<T>{1} << (8 * sizeof(T) - 1);
constexpr uint64_t kQuietBit = uint64_t{1} << 51;

template <class T>
Vector<BitsOf<T>> raw(Vector<T> value) {
  return cast<Vector<BitsOf<T>>>(value);
}

template <class V>
auto is_nan(V value) {
  return value != value;  // NOLINT(misc-redundant-expression)
}

// The compiler may not move arithmetic on `value` across this.
template <class V>
void pin(V& value) {
  asm volatile("" : "+m"(value));
}

class RoundingScope {
 public:
  explicit RoundingScope(ir::Rounding rounding) {
    constexpr unsigned kModes[] = {_MM_ROUND_NEAREST, _MM_ROUND_TOWARD_ZERO, _MM_ROUND_DOWN,
                                   _MM_ROUND_UP};
    _mm_setcsr(before_ | kModes[static_cast<int>(rounding)]);
  }
  RoundingScope(const RoundingScope&) = delete;
  RoundingScope& operator=(const RoundingScope&) = delete;
  ~RoundingScope() { _mm_setcsr(before_); }

 private:
  unsigned before_ = _mm_getcsr();
};

Vector<float> exp2(Vector<float> x) {
  using Floats = Vector<float>;
  x = x > kExp2Limit ? Floats(kExp2Limit) : x;
  x = x < -kExp2Limit ? Floats(-kExp2Limit) : x;
  const Floats shifted = x + kRoundingShift;
  const Floats fraction = x - (shifted - kRoundingShift);
  Floats sum = kExp2Polynomial[0];
  for (size_t i = 1; i < sizeof kExp2Polynomial / sizeof(float); ++i)
    sum = __builtin_elementwise_fma(sum, fraction, Floats(kExp2Polynomial[i]));
  // In two factors, since the power itself may be denormal or infinite.
  const auto power = cast<Vector<int32_t>>(raw<float>(shifted) - cast<uint32_t>(kRoundingShift));
  const auto factor = [](Vector<int32_t> exponent) { return cast<Floats>((exponent + 127) << 23); };
  return sum * factor(power >> 1) * factor(power - (power >> 1));
}

Vector<float> rsqrt(Vector<float> x) {
#ifdef __AVX512F__
  // The CPU's estimate and one Newton step, which makes a NaN of zero and infinity.
  using Floats = Vector<float>;
  struct Halves {
    __m512 low, high;
  };
  const auto [low, high] = cast<Halves>(x);
  const auto guess = cast<Floats>(Halves{_mm512_rsqrt14_ps(low), _mm512_rsqrt14_ps(high)});
  const Floats error = __builtin_elementwise_fma(-(x * guess), guess, Floats(1.0F));
  return is_nan(error) ? guess : __builtin_elementwise_fma(guess * 0.5F, error, guess);
#else
  return 1.0F / __builtin_elementwise_sqrt(x);
#endif
}

// Which NaN an f64 operation gives depends on the order of its operands, which the C++ compiler
// may swap. Compiled code runs the same instructions.
template <Op op>
Vector<double> double_arithmetic(Vector<double> a, Vector<double> b, Vector<double> c) {
#ifdef __AVX512F__
  using Part = __m512d;
#define IN_ORDER(name) name " %2, %1, %0"
#else
  using Part = __m256d;
// The assembler swaps operands too, for the shorter VEX prefix.
#define IN_ORDER(name) "%{vex3%} " name " %2, %1, %0"
#endif
  struct Parts {
    Part at[sizeof(Vector<double>) / sizeof(Part)];
  };
  const auto first = cast<Parts>(a);
  const auto second = cast<Parts>(b);
  auto results = cast<Parts>(c);
#pragma unroll
  for (size_t i = 0; i < sizeof(Parts) / sizeof(Part); ++i) {
    const Part x = first.at[i];
    const Part y = second.at[i];
    Part& z = results.at[i];
    if constexpr (op == Op::Add) asm(IN_ORDER("vaddpd") : "=v"(z) : "v"(x), "v"(y));
    if constexpr (op == Op::Sub) asm(IN_ORDER("vsubpd") : "=v"(z) : "v"(x), "v"(y));
    if constexpr (op == Op::Mul) asm(IN_ORDER("vmulpd") : "=v"(z) : "v"(x), "v"(y));
    if constexpr (op == Op::Div) asm(IN_ORDER("vdivpd") : "=v"(z) : "v"(x), "v"(y));
    if constexpr (op == Op::Fma) asm(IN_ORDER("vfmadd231pd") : "+v"(z) : "v"(x), "v"(y));
  }
#undef IN_ORDER
  return cast<Vector<double>>(results);
}

template <Op op, class T>
Vector<T> integer(Vector<T> a, Vector<T> b) {
  using V = Vector<T>;
  constexpr BitsOf<T> kWidth = kBits<T>;
  const auto x = raw<T>(a);
  const auto y = raw<T>(b);
  if constexpr (op == Op::Add) return cast<V>(x + y);
  if constexpr (op == Op::Sub) return cast<V>(x - y);
  if constexpr (op == Op::Mul) return cast<V>(x * y);
  if constexpr (op == Op::Neg) return cast<V>(-x);
  if constexpr (op == Op::Abs) return a < 0 ? cast<V>(-x) : a;
  if constexpr (op == Op::Min) return a < b ? a : b;
  if constexpr (op == Op::Max) return a > b ? a : b;
  if constexpr (op == Op::And) return a & b;
  if constexpr (op == Op::Or) return a | b;
  if constexpr (op == Op::Xor) return a ^ b;
  if constexpr (op == Op::Shl) return y < kWidth ? cast<V>(x << y) : V(0);
  if constexpr (op == Op::Shr && std::is_signed_v<T>) return a >> (y < kWidth ? b : V(kWidth - 1));
  if constexpr (op == Op::Shr && !std::is_signed_v<T>) return y < kWidth ? a >> b : V(0);
  if constexpr (op == Op::PopCount) return __builtin_elementwise_popcount(a);
  if constexpr (op == Op::LeadingZeros) return __builtin_elementwise_clzg(a, V(kWidth));
  if constexpr (op == Op::ReverseBits) return __builtin_elementwise_bitreverse(a);
  if constexpr (op == Op::MulHigh && sizeof(T) == 4) {
    using Wide = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
    return convert<T>(convert<Wide>(a) * convert<Wide>(b) >> 32);
  }
  if constexpr (op == Op::MulHigh && sizeof(T) == 8) {
    using Wide = std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>;
    for (int lane = 0; lane < 32; ++lane) a[lane] = static_cast<T>(Wide{a[lane]} * b[lane] >> 64);
    return a;
  }
  if constexpr (op == Op::Div || op == Op::Rem) {
    const uint32_t overflows = std::is_signed_v<T> ? bits_of((b == T(-1)) & (x == kSign<T>)) : 0;
    const V divisor = blend(bits_of(b == 0) | overflows, V(1), b);
    V quotient;
    if constexpr (sizeof(T) == 4)  // exact, and there is SIMD for it
      quotient = convert<T>(convert<double>(a) / convert<double>(divisor));
    else
      quotient = a / divisor;
    return b == 0 ? V(T(-1)) : op == Op::Div ? quotient : a - quotient * divisor;
  }
}

template <Op op, class T>
Vector<T> floating(Vector<T> a, Vector<T> b, Vector<T> c, ir::Rounding rounding) {
  using V = Vector<T>;
  const auto bits = raw<T>(a);
  const auto unless_nan = [&](V value) {
    if constexpr (sizeof(T) == 8) return is_nan(a) ? cast<V>(bits | kQuietBit) : value;
    return value;
  };
  if constexpr (sizeof(T) == 8 &&
                (op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Div || op == Op::Fma))
    return double_arithmetic<op>(a, b, c);
  if constexpr (op == Op::Add) return a + b;
  if constexpr (op == Op::Sub) return a - b;
  if constexpr (op == Op::Mul) return a * b;
  if constexpr (op == Op::Div) return a / b;
  if constexpr (op == Op::Fma) return __builtin_elementwise_fma(a, b, c);
  if constexpr (op == Op::Sqrt) return __builtin_elementwise_sqrt(a);
  if constexpr (op == Op::Neg) return unless_nan(cast<V>(bits ^ kSign<T>));
  if constexpr (op == Op::Abs) return unless_nan(cast<V>(bits & ~kSign<T>));
  if constexpr (op == Op::Saturate) return a > 0 ? (a < 1 ? a : V(1)) : V(0);
  if constexpr (op == Op::Min || op == Op::Max) {
    const V tie = cast<V>(op == Op::Min ? bits | raw<T>(b) : bits & raw<T>(b));
    const V ordered = a == b ? tie : (op == Op::Min ? a < b : a > b) ? a : b;
    return is_nan(b) ? unless_nan(a) : ordered;
  }
  if constexpr (op == Op::RoundToInteger)
    return rounding == ir::Rounding::Nearest ? __builtin_elementwise_roundeven(a)
           : rounding == ir::Rounding::Zero  ? __builtin_elementwise_trunc(a)
           : rounding == ir::Rounding::Down  ? __builtin_elementwise_floor(a)
                                             : __builtin_elementwise_ceil(a);
  if constexpr (op == Op::CanonicalNan) return a;
  if constexpr (op == Op::Exp2) return exp2(a);
  if constexpr (op == Op::Rsqrt) return rsqrt(a);
  if constexpr (op == Op::FlushDenormal)
    return cast<V>((bits & 0x7f800000) == 0 ? bits & kSign<T> : bits);
  if constexpr (op == Op::FromHalf)
    return convert<float>(cast<Vector<_Float16>>(convert<uint16_t>(bits)));
  if constexpr (op == Op::ToHalf)
    return cast<V>(is_nan(a) ? Vector<uint32_t>(0x7fff)
                             : convert<uint32_t>(cast<Vector<uint16_t>>(convert<_Float16>(a))));
}

constexpr int arity(Op op) {
  if (op == Op::Fma) return 3;
  const bool is_binary = (op >= Op::Add && op <= Op::Max) || (op >= Op::And && op <= Op::Shr);
  return is_binary ? 2 : 1;
}

template <Op op, class T>
[[gnu::flatten]] void run_integer(const Code& code, const Frame& frame) {
  const Vector<T> b = op == Op::Shl || op == Op::Shr ? convert<T>(operand<uint32_t>(code, frame, 1))
                                                     : operand<T>(code, frame, arity(op) - 1);
  set_result(code, frame, integer<op, T>(operand<T>(code, frame, 0), b));
}

enum class Variety : uint8_t { AnyNan, Exact, Directed };

template <Op op, class T, Variety variety>
[[gnu::flatten]] void run_float(const Code& code, const Frame& frame) {
  Vector<T> a = operand<T>(code, frame, 0);
  const Vector<T> b = operand<T>(code, frame, arity(op) > 1 ? 1 : 0);
  const Vector<T> c = operand<T>(code, frame, arity(op) - 1);
  if constexpr (variety == Variety::Directed) {
    const RoundingScope scope(code.instruction->rounding);
    pin(a);
    a = floating<op, T>(a, b, c, {});
    pin(a);
  } else {
    a = floating<op, T>(a, b, c, code.instruction->rounding);
  }
  // On the bits, since to the compiler one NaN is as good as another.
  if constexpr (sizeof(T) == 4 && variety != Variety::AnyNan)
    a = cast<Vector<T>>((raw<T>(a) & ~kSign<T>) > 0x7f800000 ? Vector<uint32_t>(kCanonicalNan)
                                                             : raw<T>(a));
  set_result(code, frame, a);
}

template <Op op, class T>
Handler float_handler(const ir::Instruction& in) {
  constexpr bool kRounds = op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Div ||
                           op == Op::Fma || op == Op::Sqrt;
  constexpr bool kKeepsBits = op == Op::FlushDenormal || op == Op::ToHalf || op == Op::Saturate;
  if constexpr (kRounds)
    if (in.rounding != ir::Rounding::Nearest) return run_float<op, T, Variety::Directed>;
  if constexpr (sizeof(T) == 4 && !kKeepsBits)
    if (!(in.flags & ir::kAnyNan)) return run_float<op, T, Variety::Exact>;
  return run_float<op, T, Variety::AnyNan>;
}

template <class T, int kRelation>
[[gnu::flatten]] void run_compare(const Code& code, const Frame& frame) {
  const Vector<T> a = operand<T>(code, frame, 0);
  const Vector<T> b = operand<T>(code, frame, 1);
  const uint32_t holds = kRelation == 1   ? bits_of(a < b)
                         : kRelation == 2 ? bits_of(a == b)
                         : kRelation == 3 ? bits_of(a <= b)
                         : kRelation == 4 ? bits_of(a > b)
                         : kRelation == 5 ? bits_of((a < b) | (a > b))
                         : kRelation == 6 ? bits_of(a >= b)
                                          : ~bits_of(is_nan(a) | is_nan(b));
  // An unordered comparison is the opposite of an ordered one.
  const bool is_opposite = kIsFloat<T> && code.instruction->comparison >= ir::Comparison::Unordered;
  set_result(code, frame, is_opposite ? ~holds : holds);
}

template <class T>
Handler compare_handler(ir::Comparison comparison) {
  constexpr Handler kHandlers[] = {run_compare<T, 1>, run_compare<T, 2>, run_compare<T, 3>,
                                   run_compare<T, 4>, run_compare<T, 5>, run_compare<T, 6>,
                                   run_compare<T, 7>};
  const int relation = static_cast<int>(comparison);
  return kHandlers[(relation < 8 ? relation : 15 - relation) - 1];
}

template <class To, class From>
[[gnu::flatten]] void run_convert(const Code& code, const Frame& frame) {
  Vector<From> from = operand<From>(code, frame, 0);
  if constexpr (kIsFloat<From> && !kIsFloat<To>) {
    constexpr To kLeast = std::numeric_limits<To>::min();
    constexpr To kMost = std::numeric_limits<To>::max();
    constexpr To kForNan = sizeof(To) == 8 || sizeof(From) == 8 ? To(kSign<To>) : 0;
    const uint32_t too_large = bits_of(from >= 2 * static_cast<From>((kMost >> 1) + 1));
    const uint32_t fits = bits_of(from > static_cast<From>(kLeast)) & ~too_large;
    const Vector<To> inside = convert<To>(blend(fits, from, Vector<From>(0)));
    const Vector<To> outside = blend(too_large, Vector<To>(kMost), Vector<To>(kLeast));
    set_result(code, frame,
               blend(bits_of(is_nan(from)), Vector<To>(kForNan), blend(fits, inside, outside)));
  } else if (kIsFloat<To> && code.instruction->rounding != ir::Rounding::Nearest) {
    const RoundingScope scope(code.instruction->rounding);
    pin(from);
    Vector<To> to = convert<To>(from);
    // Without AVX-512 an unsigned conversion is a sum, which could give -0.
    if constexpr (std::is_unsigned_v<From> && kIsFloat<To>) to = __builtin_elementwise_abs(to);
    pin(to);
    set_result(code, frame, to);
  } else {
    set_result(code, frame, convert<To>(from));
  }
}

template <class T>
[[gnu::flatten]] void run_move(const Code& code, const Frame& frame) {
  set_result(code, frame, operand<T>(code, frame, 0));
}

template <class T>
[[gnu::flatten]] void run_select(const Code& code, const Frame& frame) {
  set_result(code, frame,
             blend(read<uint32_t>(frame.at(code.operands[0])), operand<T>(code, frame, 1),
                   operand<T>(code, frame, 2)));
}

void run_predicate(const Code& code, const Frame& frame) {
  const auto get = [&](int index) { return read<uint32_t>(frame.at(code.operands[index])); };
  const uint32_t a = get(0);
  const uint32_t last = get(code.operand_count - 1);
  set_result(code, frame,
             code.op == Op::Select ? (a & get(1)) | (~a & last)
             : code.op == Op::Xor  ? a ^ last
             : code.op == Op::And  ? a & last
                                   : a | last);
}

template <class T, Op... ops>
Handler find_integer(Op op) {
  Handler found = nullptr;
  ((found = op == ops ? run_integer<ops, T> : found), ...);
  return found;
}

template <class T, Op... ops>
Handler find_float(const ir::Instruction& in) {
  Handler found = nullptr;
  ((found = in.op == ops ? float_handler<ops, T>(in) : found), ...);
  return found;
}

template <class T>
Handler handler_for(const ir::Instruction& in) {
  using enum ir::Op;
  if (in.op == Move) return run_move<BitsOf<T>>;
  if (in.op == Select) return run_select<BitsOf<T>>;
  if (in.op == Compare) return compare_handler<T>(in.comparison);
  if (in.op == Convert)
    return with_type(in.source_type,
                     []<class From>(From) -> Handler { return run_convert<T, From>; });
  if constexpr (kIsFloat<T>) {
    if constexpr (sizeof(T) == 4)
      if (const Handler found =
              find_float<T, Rsqrt, Exp2, FlushDenormal, CanonicalNan, FromHalf, ToHalf>(in))
        return found;
    return find_float<T, Add, Sub, Mul, Fma, Div, Min, Max, Neg, Abs, Sqrt, RoundToInteger,
                      Saturate>(in);
  } else {
    if (const Handler found = find_integer<T, MulHigh, Div, Rem, Min, Max, Abs, Shr>(in.op))
      return found;
    return find_integer<BitsOf<T>, Add, Sub, Mul, Neg, And, Or, Xor, Shl, PopCount, LeadingZeros,
                        ReverseBits>(in.op);
  }
}

}  // namespace

Handler arithmetic_handler(const ir::Instruction& instruction) {
  if (instruction.type == ir::Type::Pred) return run_predicate;
  return with_type(instruction.type, [&]<class T>(T) { return handler_for<T>(instruction); });
}

}  // namespace softwarp::engine::interp::SOFTWARP_ISA

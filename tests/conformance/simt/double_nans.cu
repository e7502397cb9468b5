// The NaN that an f64 operation gives, wherever the PTX decides it. Of two NaN operands, that is so
// only for a division and for an atomic in global memory: ptxas swaps the operands of the others.
#include "../case.h"

using Bits = unsigned long long;
constexpr int kCount = 8;
__constant__ Bits kValues[kCount] = {
    0x3ff8000000000000, 0x7ff8000000000001, 0xfff82468a0000002, 0x7ff0000000000003,
    0xfff1357900000004, 0x7ff0000000000000, 0xfff0000000000000, 0};

template <class Operation>
__global__ void apply(Bits* out, bool takes_two_nans, Operation operation) {
  const double a = bits_as<double>(kValues[threadIdx.x % kCount]);
  const double b = bits_as<double>(kValues[threadIdx.x / kCount]);
  double* cell = reinterpret_cast<double*>(out + threadIdx.x);
  if (takes_two_nans || !isnan(a) || !isnan(b)) *cell = operation(a, b, cell);
}

#define SHOW(takes_two_nans, name, ...)                                                   \
  struct name {                                                                           \
    __device__ double operator()(double a, double b, double* cell) const { __VA_ARGS__; } \
  };                                                                                      \
  void show_##name() {                                                                    \
    DeviceArray<Bits> out(kCount * kCount);                                               \
    apply<<<1, kCount * kCount>>>(out.get(), takes_two_nans, name());                     \
    show(#name, out.read());                                                              \
  }

// The C++ compiler must not fold these; what comes after it may try.
#define PTX(text)                                \
  double d;                                      \
  asm volatile(text : "=d"(d) : "d"(a), "d"(b)); \
  return d

SHOW(false, sum, PTX("add.rn.f64 %0, %1, %2;"))
SHOW(false, difference, PTX("sub.rn.f64 %0, %1, %2;"))
SHOW(false, product, PTX("mul.rn.f64 %0, %1, %2;"))
SHOW(false, fused, PTX("fma.rn.f64 %0, %1, 0d4000000000000000, %2;"))
SHOW(false, fused_factors, PTX("fma.rn.f64 %0, %1, %2, 0d4000000000000000;"))
SHOW(true, quotient, PTX("div.rn.f64 %0, %1, %2;"))
SHOW(true, quotient_down, PTX("div.rm.f64 %0, %1, %2;"))
SHOW(true, times_one, PTX("mul.rn.f64 %0, %1, 0d3ff0000000000000;"))
SHOW(true, times_minus_one, PTX("mul.rn.f64 %0, %1, 0dbff0000000000000;"))
SHOW(true, plus_minus_zero, PTX("add.rn.f64 %0, %1, 0d8000000000000000;"))
SHOW(true, from_minus_zero, PTX("sub.rn.f64 %0, 0d8000000000000000, %1;"))
SHOW(true, atomic_sum, *cell = a; __threadfence(); atomicAdd(cell, b); __threadfence();
     return *static_cast<volatile double*>(cell))

int main() {
  for (const auto one : {show_sum, show_difference, show_product, show_fused, show_fused_factors,
                         show_quotient, show_quotient_down, show_times_one, show_times_minus_one,
                         show_plus_minus_zero, show_from_minus_zero, show_atomic_sum})
    one();
  return finish();
}

// nvcc: -arch=sm_90 --extended-lambda
// Templates and declarations that nvcc takes and plain clang does not.
#include <complex>
#include <cstdio>

// Members of a dependent class, without the `template` keyword.
template <class Derived>
struct Front {
  __device__ int scaled(int x) {
    Derived& self = *static_cast<Derived*>(this);
    const int first = static_cast<Derived*>(this)->scale<3>(x);
    // clang-format off
    const int second = self.scale <(4 > 2)> (x);
    // clang-format on
    return first + second + Derived::twice<5>(x);
  }
};

struct Back : Front<Back> {
  template <int kFactor>
  __device__ int scale(int x) {
    return kFactor * x;
  }
  template <int kFactor>
  __device__ static int twice(int x) {
    return 2 * kFactor * x;
  }
};

// These only look alike.
struct Sized {
  static constexpr int size = 3;
};
template <bool kFlag>
__device__ int flag(int x) {
  return kFlag ? x : -x;
}
template <class T>
__device__ int compare(T sized, int x) {
  // clang-format off
  return flag<T::size<4>(x) + (sized.size<x && x>(1));
  // clang-format on
}

// Bodies that are valid on the device alone.
template <class T>
__device__ T magnitude(T x) {
#if __CUDA_ARCH__ < 530
  static_assert(sizeof(T) == 0, "needs sm_53");
#endif
  return x < 0 ? -x : x;
}

template <class T>
struct Holder {
  T value;
  __device__ explicit Holder(T x) : value(x) {
#ifndef __CUDA_ARCH__
    x.absent();
#endif
  }
};

namespace inner {
template <class T>
__global__ void show(T x) {
  printf("device bodies: %d %d\n", int(magnitude(x)), int(Holder<T>(x).value));
}
template __global__ void show<float>(float);
}  // namespace inner

// Definitions that do not repeat the execution space of their declaration.
__device__ int lane();
int lane() { return threadIdx.x + 1; }

__host__ __device__ int both(int x);
int both(int x) { return x + 2; }

int with_default(int x = 7);
__device__ int with_default(int x) { return x + threadIdx.x; }

template <class T>
__device__ T same(T x);
template <class T>
T same(T x) {
  return x + threadIdx.x;
}
template <>
float same<float>(float x) {
  return -x + threadIdx.x;
}

struct Members {
  __device__ Members();
  __device__ int get() const;
  int value;
};
Members::Members() : value(5) {}
int Members::get() const { return value + threadIdx.x; }

// Device code calls these destructors only through the base class.
struct Base {
  __device__ virtual ~Base();
};
struct Leaf : Base {
  __device__ ~Leaf() override;
};
Base::~Base() {}
Leaf::~Leaf() { printf("~Leaf\n"); }

struct Defaulted {
  __device__ Defaulted() = default;
  int value = 8;
};

__global__ void declarations() {
  Base* volatile base = new Leaf;
  delete base;
  printf("keywords: %d %d\n", Back().scaled(2), compare(Sized(), 5));
  printf("spaces: %d %d %d %d %g %d\n", lane(), both(1), with_default(), same(4), same(4.0F),
         Members().get());
}

template <class F>
void show_traits(const char* name, F) {
  printf("%s: %d %d %d\n", name, __nv_is_extended_device_lambda_closure_type(F),
         __nv_is_extended_host_device_lambda_closure_type(F),
         __nv_is_extended_device_lambda_with_preserved_return_type(F));
}

int main() {
  declarations<<<1, 1>>>();
  inner::show<<<1, 1>>>(-3);
  inner::show<<<1, 1>>>(-4.0F);
  cudaDeviceSynchronize();

  auto allocate = &cudaMalloc<double>;
  double* values;
  printf("addresses: %s %d\n", cudaGetErrorName(allocate(&values, 64)), both(Defaulted().value));

  show_traits("plain", [](int x) { return x; });
  show_traits("device", [] __device__(int x) { return x; });
  show_traits("device, typed", [] __device__(int x) -> int { return x; });
  show_traits("device, typed by a parameter", [] __device__(int x) -> decltype(x) { return x; });
  show_traits("both", [] __host__ __device__(int x) { return x; });
  show_traits("both, typed", [] __host__ __device__(int x) -> int { return x; });
  show_traits("no lambda", Sized());
}

// With nvcc, a destructor's definition need not repeat the execution space of its declaration.
#include <cstdio>

#include "classes.h"

Shape::~Shape() { printf("~Shape\n"); }
Square::~Square() { printf("~Square\n"); }

template <class T>
Box<T>::~Box() {
  printf("~Box %d\n", value);
}

__device__ unsigned long area, copy;

__device__ __noinline__ void measure(const Shape& shape) { area = shape.area(); }

__global__ void use() {
  {
    const Square square;
    const Box<int> box{4};
    measure(square);
  }
#pragma unroll
  __stwt(&copy, __ldcg(&area));
  printf("area %lu, NaNs %d, copied %lu\n", area, isnan(nan("")) + isnan(nanf("")), copy);
}

int main() {
  use<<<1, 1>>>();
  return cudaDeviceSynchronize();
}

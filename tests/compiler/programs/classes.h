#pragma once

#define BOTH_SIDES __host__ __device__

struct Shape {
  __device__ virtual ~Shape();
  __device__ virtual unsigned long area() const = 0;
};

struct Square : Shape {
  __device__ ~Square() override;
  __device__ unsigned long area() const override { return 9; }
};

template <class T>
struct Box {
  BOTH_SIDES ~Box();
  T value;
};

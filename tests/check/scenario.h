// A scenario is a function that the program runs when it is given its name. A comment before it
// says what `softwarp check` must find: `// expect: KIND` or `// expect: clean`. For a finding,
// each line that ends in `// <- NAME` must be among its locations.
#pragma once

#include <cstdio>
#include <map>
#include <string>

inline std::map<std::string, void (*)()> scenarios;

#define SCENARIO(name)                                           \
  void name();                                                   \
  const bool has_##name = scenarios.emplace(#name, name).second; \
  void name()

// Device memory, filled with zeros unless it is to stay unwritten.
template <class T>
struct Buffer {
  explicit Buffer(size_t count, bool is_filled = true) {
    cudaMalloc(&data, count * sizeof(T));
    if (is_filled) cudaMemset(data, 0, count * sizeof(T));
    cudaDeviceSynchronize();
  }
  ~Buffer() { cudaFree(data); }
  operator T*() const { return data; }

  T* data = nullptr;
};

struct Stream {
  Stream() { cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking); }
  ~Stream() { cudaStreamDestroy(handle); }
  operator cudaStream_t() const { return handle; }

  cudaStream_t handle = nullptr;
};

int main(int, char** argv) {
  scenarios.at(argv[1])();
  std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
}

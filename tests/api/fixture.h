// What the API tests share.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <map>
#include <string>
#include <vector>

#define EXPECT_OK(...) EXPECT_EQ(static_cast<int>(__VA_ARGS__), 0)

using Variables = std::map<std::string, std::string>;

// Runs `body` in a child, and gives its status as waitpid does.
inline int status_of_child(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(600);
    body();
    std::exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

// The machine is chosen once for a process, so each test gets its own.
inline void on_machine(const Variables& variables, const std::function<void()>& body) {
  const int status = status_of_child([&] {
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    body();
  });
  EXPECT_EQ(status, 0) << testing::PrintToString(variables);
}

// What `body` writes to standard error.
inline std::string messages_of(const std::function<void()>& body) {
  testing::internal::CaptureStderr();
  body();
  return testing::internal::GetCapturedStderr();
}

// A kernel `k(int* p)` in which each thread adds 1 to *p, and then runs `extra`.
inline std::string ptx(const std::string& target = "sm_30", const std::string& extra = "",
                       const std::string& version = "6.0") {
  return ".version " + version + "\n.target " + target +
         "\n.address_size 64\n.visible .entry k(.param .u64 p) {\n.reg .b64 d;\n.reg .b32 r;\n"
         "ld.param.u64 d, [p];\nred.global.add.u32 [d], 1;\n" +
         extra + "\nret;\n}\n";
}

inline cudaKernel_t load(const std::string& text = ptx()) {
  cudaLibrary_t library = nullptr;
  cudaKernel_t kernel = nullptr;
  EXPECT_OK(cudaLibraryLoadData(&library, text.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  EXPECT_OK(cudaLibraryGetKernel(&kernel, library, "k"));
  return kernel;
}

inline cudaError_t launch(cudaKernel_t kernel, void* target, dim3 grid = 1, dim3 block = 1,
                          size_t shared = 0, cudaStream_t stream = nullptr) {
  void* arguments[] = {&target};
  return cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}

inline int* device_zero(size_t size = sizeof(int)) {
  void* pointer = nullptr;
  EXPECT_OK(cudaMalloc(&pointer, size));
  EXPECT_OK(cudaMemset(pointer, 0, size));
  EXPECT_OK(cudaDeviceSynchronize());
  return static_cast<int*>(pointer);
}

inline int fetch(const int* pointer) {
  int value = -1;
  EXPECT_OK(cudaMemcpy(&value, pointer, sizeof value, cudaMemcpyDefault));
  return value;
}

inline int* pinned_zeros(size_t count = 1) {
  int* words = nullptr;
  EXPECT_OK(cudaMallocHost(reinterpret_cast<void**>(&words), count * sizeof(int)));
  std::fill_n(words, count, 0);
  return words;
}

inline cudaStream_t new_stream(unsigned flags = cudaStreamDefault) {
  cudaStream_t stream = nullptr;
  EXPECT_OK(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

inline long resident_kibibytes() {
  long total = 0;
  long resident = 0;
  std::ifstream("/proc/self/statm") >> total >> resident;
  return resident * (getpagesize() / 1024);
}

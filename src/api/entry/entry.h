// The one way to declare an entry point of the driver or the runtime:
//
//   SOFTWARP_DRIVER(cuStreamSynchronize, CUstream handle) { stream(handle)->synchronize(); }
//   SOFTWARP_RUNTIME_ALIAS(cudaStreamSynchronize, cuStreamSynchronize);
//
// The body converts its arguments and calls the device. It returns nothing: what it throws (see
// device/base/error.h) becomes the call's result and the runtime's last error. Write the exported
// name in full ("cuMemAlloc_v2"). Where libcudart.so.12 gives a name another signature, declare
// NAME_cuda12 as well. The _ptsz and _ptds twins come free: stream() knows which was called.
// A public name that nobody declares is exported too, and answers "not supported".
#pragma once

#include <cuda.h>
#include <driver_types.h>

#include <cstdint>

#include "device/base/error.h"
#include "device/base/process.h"

namespace softwarp::api {

using device::fail;
using device::require;
using device::unsupported;

enum class Api : uint8_t {
  Driver,         // fails until cuInit has succeeded
  Runtime,        // initialises the driver itself
  DriverAnytime,  // these two need no initialisation
  RuntimeAnytime,
};

// A call in progress.
class Call {
 public:
  Call(const char* name, const void* return_address, Api api, bool is_per_thread) noexcept;
  void begin() const;
  void catch_exception() noexcept;
  int end() noexcept;

 private:
  device::ApiCall outer_;
  Api api_;
  int result_ = 0;
};

// What Api::Runtime does before the body.
void start_runtime();

// Makes the call answer "not ready", which is no error and too frequent for an exception.
void answer_not_ready();

// Clears this thread's last error. Returns the latest failure of any thread since it was last
// called.
int forget_failures();

// What the core library exports for each name. The thin libraries jump through it.
template <class Signature>
struct Entry {
  Signature* plain;
  Signature* per_thread;
};

template <const char* name, Api api, auto body>
struct Guard;

template <const char* name, Api api, class... Arguments, void (*body)(Arguments...)>
struct Guard<name, api, body> {
  template <bool is_per_thread>
  static int call(Arguments... arguments) {
    Call call(name, __builtin_return_address(0), api, is_per_thread);
    try {
      call.begin();
      body(arguments...);
    } catch (...) {
      call.catch_exception();
    }
    return call.end();
  }
  static constexpr Entry<int(Arguments...)> kEntry{call<false>, call<true>};
};

// `*pointer`, or "invalid value" if it is null: out(count) = 3;
template <class T>
T& out(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}
template <class T>
const T& in(const T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}
// For a result that the caller need not ask for.
template <class T, class Value>
void optional_out(T* pointer, Value value) {
  if (pointer != nullptr) *pointer = static_cast<T>(value);
}

inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }
inline void* pointer_to(uint64_t address) { return reinterpret_cast<void*>(address); }

}  // namespace softwarp::api

// Names are pasted at once, in each public macro, because cuda.h defines many of them as macros.
#define SOFTWARP_EXPORT extern "C" __attribute__((visibility("default")))
#define SOFTWARP_ALIAS_(api, text, label, symbol, body) \
  constexpr char label[] = text;                        \
  SOFTWARP_EXPORT constinit const auto symbol = Guard<label, Api::api, body>::kEntry
#define SOFTWARP_ENTRY_(api, text, label, symbol, body, ...) \
  [[gnu::noinline]] static void body(__VA_ARGS__);           \
  SOFTWARP_ALIAS_(api, text, label, symbol, body);           \
  static void body(__VA_ARGS__)

// The body is the function do_NAME, which later bodies in the same file may call.
#define SOFTWARP_DRIVER(name, ...) \
  SOFTWARP_ENTRY_(Driver, #name, label_##name, softwarp_##name, do_##name, __VA_ARGS__)
#define SOFTWARP_RUNTIME(name, ...) \
  SOFTWARP_ENTRY_(Runtime, #name, label_##name, softwarp_##name, do_##name, __VA_ARGS__)
#define SOFTWARP_DRIVER_ANYTIME(name, ...) \
  SOFTWARP_ENTRY_(DriverAnytime, #name, label_##name, softwarp_##name, do_##name, __VA_ARGS__)
#define SOFTWARP_RUNTIME_ANYTIME(name, ...) \
  SOFTWARP_ENTRY_(RuntimeAnytime, #name, label_##name, softwarp_##name, do_##name, __VA_ARGS__)

// Another name for an earlier body, whose arguments are passed in the same way.
#define SOFTWARP_DRIVER_ALIAS(name, other) \
  SOFTWARP_ALIAS_(Driver, #name, label_##name, softwarp_##name, do_##other)
#define SOFTWARP_RUNTIME_ALIAS(name, other) \
  SOFTWARP_ALIAS_(Runtime, #name, label_##name, softwarp_##name, do_##other)

// For the few functions that return something other than an error. The body may not throw.
#define SOFTWARP_UNGUARDED(result, name, ...)                                               \
  static result do_##name(__VA_ARGS__) noexcept;                                            \
  SOFTWARP_EXPORT constinit const Entry<result(__VA_ARGS__)> softwarp_##name = {do_##name,  \
                                                                                do_##name}; \
  static result do_##name(__VA_ARGS__) noexcept

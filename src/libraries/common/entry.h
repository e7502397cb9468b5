// The one way to declare an entry point of a library:
//
//   SOFTWARP_ENTRY(cublasDestroy_v2, cublasHandle_t handle) { ... }
//   SOFTWARP_ENTRY_AS(cublasSscal_v2_64, scale, CUDA_R_32F);
//
// The body returns nothing: what it throws becomes the call's status, by way of the `kLibrary` in
// its namespace. Write the exported name in full. A name of exports/ that nobody declares is
// exported too, and fails with a message.
#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "api/libraries/services.h"

namespace softwarp::libraries {

// A library's own statuses for what can go wrong in any of them.
struct Library {
  int not_initialized;  // there is no device
  int invalid_value;
  int out_of_memory;
  int not_supported;
  int execution_failed;  // the context has a sticky error, or the stream refuses the work
  int internal_error;
};

// Ends the call with this status of the library's.
[[noreturn]] void fail(int status);
[[noreturn]] void fail_as_invalid();
// Says once that `what` is not implemented, and fails with the library's "not supported".
[[noreturn]] void unsupported(std::string_view what);

inline void require(bool condition, int status) {
  if (!condition) fail(status);
}
inline void require(bool condition) {
  if (!condition) fail_as_invalid();
}

// Fails if the pointer is null or, with a message, if it is one that only the device can follow.
void require_host_pointer(const void* pointer);

// `*pointer`, for an argument on the host: out(count) = 3;
template <class T>
T& out(T* pointer) {
  require_host_pointer(pointer);
  return *pointer;
}
template <class T>
const T& in(const T* pointer) {
  require_host_pointer(pointer);
  return *pointer;
}

// The status for the exception that is being handled.
int status_of_exception(const Library& library) noexcept;

// Widens an integer, or follows a pointer as one to our own type of the same layout.
template <class To, class From>
To argument_as(From value) {
  if constexpr (std::is_convertible_v<From, To>) {
    static_assert(!std::is_arithmetic_v<To> || sizeof(To) >= sizeof(From));
    return value;
  } else if constexpr (std::is_pointer_v<From>) {
    static_assert(sizeof(std::remove_pointer_t<To>) == sizeof(std::remove_pointer_t<From>));
    return reinterpret_cast<To>(value);
  } else {
    return To(value);
  }
}

template <class... Parameters, class... Arguments>
void call_converting(void (*body)(Parameters...), Arguments... arguments) {
  body(argument_as<Parameters>(arguments)...);
}

template <const char* name, const Library& library, class Signature, auto body, auto... first>
struct Guard;

template <const char* name, const Library& library, class Status, class... Arguments, auto body,
          auto... first>
struct Guard<name, library, Status(Arguments...), body, first...> {
  static int call(Arguments... arguments) {
    const api::services::LibraryCall call(name, __builtin_return_address(0));
    try {
      call_converting(body, first..., arguments...);
      return 0;
    } catch (...) {
      return status_of_exception(library);
    }
  }
};

}  // namespace softwarp::libraries

// The stand-ins jump through these pointers. Names are pasted at once, in each public macro,
// because NVIDIA's headers define many of them as macros.
#define SOFTWARP_POINTER_(symbol) \
  extern "C" __attribute__((visibility("default"))) constinit const auto symbol
#define SOFTWARP_GUARDED_(text, label, symbol, signature, ...) \
  constexpr char label[] = text;                               \
  SOFTWARP_POINTER_(symbol) =                                  \
      &::softwarp::libraries::Guard<label, kLibrary, signature, __VA_ARGS__>::call

// The body is the function do_NAME, which later bodies in the same file may call.
#define SOFTWARP_ENTRY(name, ...)                                                          \
  static void do_##name(__VA_ARGS__);                                                      \
  SOFTWARP_GUARDED_(#name, label_##name, softwarp_##name, decltype(do_##name), do_##name); \
  static void do_##name(__VA_ARGS__)

// The body is an existing function, and the signature that of NVIDIA's header: see argument_as.
// Constants after the function become its first arguments, which is cheaper than a template.
#define SOFTWARP_ENTRY_AS(name, ...) \
  SOFTWARP_GUARDED_(#name, label_##name, softwarp_##name, decltype(::name), __VA_ARGS__)

// For the few functions that return something other than a status. The body may not throw.
#define SOFTWARP_PLAIN_ENTRY(result, name, ...)    \
  static result do_##name(__VA_ARGS__) noexcept;   \
  SOFTWARP_POINTER_(softwarp_##name) = &do_##name; \
  static result do_##name(__VA_ARGS__) noexcept

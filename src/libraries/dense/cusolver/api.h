// What cuSOLVER's entry points share. Each routine is one function, whose first argument is the
// type; its generic (X) form checks the types and calls that.
#pragma once

#include <cusolverDn.h>

#include <algorithm>
#include <array>

#include "libraries/dense/arguments.h"

namespace softwarp::libraries::dense::cusolver {

inline constexpr Library kLibrary{.not_initialized = CUSOLVER_STATUS_NOT_INITIALIZED,
                                  .invalid_value = CUSOLVER_STATUS_INVALID_VALUE,
                                  .out_of_memory = CUSOLVER_STATUS_ALLOC_FAILED,
                                  .not_supported = CUSOLVER_STATUS_NOT_SUPPORTED,
                                  .execution_failed = CUSOLVER_STATUS_EXECUTION_FAILED,
                                  .internal_error = CUSOLVER_STATUS_INTERNAL_ERROR};

// A call on a handle. A wrong argument fails it, and INFO gets the argument's number, negated.
class Solver : public Job {
 public:
  Solver(cusolverDnHandle_t handle);

  void reports_to(int* info, int64_t count = 1) { info_ = info, info_count_ = count; }
  // We keep nothing there, but the GPU would.
  void borrows(void* work) { uses("the work space", Role::Scratch, work, vector(1)); }

  [[noreturn]] void reject(int number, std::string_view reason);
  void check(int number, bool holds, std::string_view reason) {
    if (!holds) reject(number, reason);
  }
  void size(int number, const char* name, int64_t value, int64_t least = 0);
  void ld(int number, const char* name, int64_t value, int64_t rows) {
    size(number, name, value, std::max<int64_t>(rows, 1));
  }
  char letter(int number, const char* name, int value, std::string_view letters);
  char triangle(int number, int value) { return letter(number, "uplo", value, "LU"); }

  // Queues work that gives INFO, or for a batch that of one member. An empty batch does nothing.
  void run(std::function<int(Accesses&)> body);
  void run_batch(double work, std::function<int(int64_t)> body);

  cudaStream_t stream = nullptr;
  int wrong_argument = CUSOLVER_STATUS_INVALID_VALUE;  // the status for one
  // NVIDIA's iterative routines wait for the GPU, and under capture fail with this status.
  int status_in_capture = 0;

 private:
  void queue(Body body);

  int* info_ = nullptr;
  int64_t info_count_ = 1;
};

inline constexpr int kWaits = CUSOLVER_STATUS_INTERNAL_ERROR;

// Fails unless `type` is one of LAPACK's, and the others are the same, or its real type.
void check_types(Type type, std::initializer_list<Type> same,
                 std::initializer_list<Type> real = {});

// A NAME_bufferSize function. Its results are its last int*, or its size_t* for the device and for
// the host. `size` and `fill` are the places, after the handle, of arguments that NVIDIA's checks.
void give_sizes(cusolverDnHandle_t handle, int64_t size, int64_t fill, int* elements,
                std::array<size_t*, 2> bytes);

template <class Signature, int size = 0, int fill = 0>
struct SizeQuery;
template <class... Arguments, int size, int fill>
struct SizeQuery<cusolverStatus_t(cusolverDnHandle_t, Arguments...), size, fill> {
  static void answer(cusolverDnHandle_t handle, Arguments... arguments) {
    int64_t numbers[sizeof...(Arguments) + 1] = {};
    int* elements = nullptr;
    std::array<size_t*, 2> bytes{};
    int place = 0, pointers = 0;
    const auto take = [&]<class T>(T argument) {
      ++place;
      if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) numbers[place] = argument;
      if constexpr (std::is_same_v<T, int*>) elements = argument;
      if constexpr (std::is_same_v<T, size_t*>) bytes[pointers++] = argument;
    };
    (take(arguments), ...);
    give_sizes(handle, numbers[size], numbers[fill], pointers == 0 ? elements : nullptr, bytes);
  }
};

}  // namespace softwarp::libraries::dense::cusolver

#define SOFTWARP_SIZE_QUERY(name, ...) \
  SOFTWARP_ENTRY_AS(                   \
      cusolverDn##name##_bufferSize,   \
      SizeQuery<decltype(cusolverDn##name##_bufferSize) __VA_OPT__(, ) __VA_ARGS__>::answer)
// The four typed forms of a routine, whose complex ones may have another name.
#define SOFTWARP_SOLVER_AS(real, complex, ...)          \
  SOFTWARP_ENTRIES_REAL(cusolverDn, real, __VA_ARGS__); \
  SOFTWARP_ENTRIES_COMPLEX(cusolverDn, complex, __VA_ARGS__)
#define SOFTWARP_SIZE_QUERIES_AS(real, complex, ...)          \
  SOFTWARP_SIZE_QUERY(S##real __VA_OPT__(, ) __VA_ARGS__);    \
  SOFTWARP_SIZE_QUERY(D##real __VA_OPT__(, ) __VA_ARGS__);    \
  SOFTWARP_SIZE_QUERY(C##complex __VA_OPT__(, ) __VA_ARGS__); \
  SOFTWARP_SIZE_QUERY(Z##complex __VA_OPT__(, ) __VA_ARGS__)
// A routine whose body has its name, with the query for its work space.
#define SOFTWARP_SOLVER_PAIR(real, complex, ...) \
  SOFTWARP_SOLVER_AS(real, complex, real);       \
  SOFTWARP_SIZE_QUERIES_AS(real, complex __VA_OPT__(, ) __VA_ARGS__)
#define SOFTWARP_SOLVER(name, ...) SOFTWARP_SOLVER_PAIR(name, name __VA_OPT__(, ) __VA_ARGS__)
#define SOFTWARP_GENERIC(name, body, ...)     \
  SOFTWARP_ENTRY_AS(cusolverDnX##name, body); \
  SOFTWARP_SIZE_QUERY(X##name __VA_OPT__(, ) __VA_ARGS__)

// The arguments that cuBLAS and cuSOLVER have in common. A wrong one fails the call as "invalid
// value", with a line that says what is wrong, as NVIDIA's libraries print one.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "libraries/common/job.h"
#include "libraries/dense/arithmetic/matrix.h"

namespace softwarp::libraries::dense {

[[noreturn]] void reject(std::string_view reason);
void check_least(const char* name, int64_t value, int64_t least);
// For a size or a leading dimension that LAPACK or BLAS will get.
void check_size(const char* name, int64_t value, int64_t least = 0);
inline void check_ld(const char* name, int64_t ld, int64_t rows) {
  check_size(name, ld, std::max<int64_t>(rows, 1));
}
void check_increment(const char* name, int64_t increment);

// BLAS's letters for cuBLAS's options.
char option_letter(const char* name, int value, std::string_view letters);
inline char operation_letter(int value) { return option_letter("the operation", value, "NTC"); }
inline char triangle_letter(int value) { return option_letter("the fill mode", value, "LU"); }
inline char side_letter(int value) { return option_letter("the side", value, "LR"); }
inline char diagonal_letter(int value) { return option_letter("the diagonal", value, "NU"); }

inline Extent triangle_of(char triangle, int64_t n, int64_t ld, char diagonal = 'N') {
  const bool is_upper = triangle == 'U';
  return matrix(n, n, ld).only(diagonal == 'U'
                                   ? (is_upper ? Part::StrictlyUpper : Part::StrictlyLower)
                                   : (is_upper ? Part::Upper : Part::Lower));
}

// Declares a column-major matrix, and gives the body's view of it.
inline Matrix use(Accesses& job, const char* name, Role role, const void* pointer, Type type,
                  const Extent& extent) {
  return {job.uses(name, role, pointer, extent.of(type)), type, std::max<int64_t>(extent.ld, 1)};
}

// For the profiler, from the multiply-adds in that type.
inline void costs(Job& job, Type type, double multiply_adds, bool uses_tensor_cores = false) {
  job.costs(multiply_adds * (is_complex(type) ? 8 : 2), type, uses_tensor_cores);
}

// Where the members of a batch are: `stride` elements apart, or in an array of pointers.
struct Members {
  const void* pointer = nullptr;
  int64_t stride = 0;
  bool is_array = false;
};
inline Members listed(const void* pointers) { return {pointers, 0, true}; }

class Batch {
 public:
  Batch(Job& job, const char* name, Role role, Members members, Type type, Extent each,
        int64_t count);

  // In the body: column-major views of the members.
  std::vector<Matrix> resolve(Accesses& late) const;

 private:
  const char* name_;
  Role role_;
  Members members_;  // as the host sees them
  Type type_;
  Extent each_;
  int64_t count_;
};

// Calls `work(i)` for each member, on all threads. One takes so many multiply-adds.
void for_each_member(int64_t count, double multiply_adds, const std::function<void(int64_t)>& work);

// In the body: copies pivots of either width, and faults if one leads outside `rows` rows.
std::vector<int> read_pivots(const Accesses& late, const Matrix& pivots, int64_t count,
                             int64_t rows, bool may_be_negative = false);

}  // namespace softwarp::libraries::dense

// PREFIX with S, D, C and Z, and NAME. The type goes before the other constants.
#define SOFTWARP_ENTRIES_REAL(prefix, name, body, ...)                     \
  SOFTWARP_ENTRY_AS(prefix##S##name, body, kS __VA_OPT__(, ) __VA_ARGS__); \
  SOFTWARP_ENTRY_AS(prefix##D##name, body, kD __VA_OPT__(, ) __VA_ARGS__)
#define SOFTWARP_ENTRIES_COMPLEX(prefix, name, body, ...)                  \
  SOFTWARP_ENTRY_AS(prefix##C##name, body, kC __VA_OPT__(, ) __VA_ARGS__); \
  SOFTWARP_ENTRY_AS(prefix##Z##name, body, kZ __VA_OPT__(, ) __VA_ARGS__)
#define SOFTWARP_ENTRIES(...)         \
  SOFTWARP_ENTRIES_REAL(__VA_ARGS__); \
  SOFTWARP_ENTRIES_COMPLEX(__VA_ARGS__)

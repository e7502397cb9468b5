// What a static, serial OpenBLAS needs to be a guest in any process. The linker's --wrap sends its
// calls of NAME to __wrap_NAME.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/host/cpu.h"

namespace {

// OpenBLAS's BUFFER_SIZE, and room for its offsets. Only the pages that it packs into are touched.
constexpr std::size_t kBufferSize = (std::size_t{128} << 20) + (64 << 10);

struct Buffers {
  std::mutex mutex;
  std::vector<void*> free;
};

Buffers& buffers() {
  static auto* const instance = new Buffers;
  return *instance;
}

}  // namespace

extern "C" {

// The serial build hands out its buffers without a lock.
void* __wrap_blas_memory_alloc(int) {
  {
    const std::lock_guard lock(buffers().mutex);
    if (std::vector<void*>& free = buffers().free; !free.empty()) {
      void* buffer = free.back();
      free.pop_back();
      return buffer;
    }
  }
  void* buffer = mmap(nullptr, kBufferSize, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (buffer == MAP_FAILED) throw std::bad_alloc();
  return buffer;
}

void __wrap_blas_memory_free(void* buffer) {
  const std::lock_guard lock(buffers().mutex);
  buffers().free.push_back(buffer);
}

// It knows CPUs by their model numbers, and gives a newer one the kernels of a Pentium 4. So we
// choose by features. The user's own settings are meant for another copy of OpenBLAS.
char* __real_getenv(const char* name);
const char* __wrap_getenv(const char* name) {
  if (std::strcmp(name, "OPENBLAS_CORETYPE") == 0)
    return softwarp::host::has_avx512() ? "SkylakeX" : "Haswell";
  return std::strncmp(name, "OPENBLAS_", 9) == 0 ? nullptr : __real_getenv(name);
}

// Its destructor would forget the kernels while streams may still have work.
void __wrap_gotoblas_dynamic_quit() {}

// Its own prints, and lets the routine return as if it had worked.
void xerbla_(const char* routine, const int* argument, int length) {
  throw std::logic_error(std::string(routine, strnlen(routine, length)) + " refused its argument " +
                         std::to_string(*argument));
}

// All that LAPACK uses of Fortran's runtime library.
void _gfortran_concat_string(std::size_t size, char* to, std::size_t first_size, const char* first,
                             std::size_t second_size, const char* second) {
  const std::string joined = std::string(first, first_size).append(second, second_size);
  std::fill(to + joined.copy(to, size), to + size, ' ');
}
}

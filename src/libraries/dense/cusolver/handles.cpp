// cuSOLVER's handles and settings, and how a call reports.
#include "libraries/common/handles.h"

#include <fmt/core.h>

#include <atomic>

#include "libraries/dense/cusolver/api.h"

namespace softwarp::libraries::dense::cusolver {
namespace {

// What every query for work space answers, in elements.
constexpr int kWorkSize = 32;

struct Handle {
  std::atomic<cudaStream_t> stream = nullptr;
  // These choose among algorithms, of which we have one.
  std::atomic<int> determinism = 1, math_mode = 1, emulation = 0;
};

// The options of the generic routines and of Jacobi's method, none of which applies to LAPACK's.
struct Options {};

std::shared_ptr<Handle> find(const void* handle) {
  return Handles<Handle>::get(handle, CUSOLVER_STATUS_NOT_INITIALIZED);
}

using Setting = std::atomic<int> Handle::*;

void get(Setting setting, const void* handle, int* value) {
  const int now = *find(handle).*setting;
  out(value) = now;
}

void set(Setting setting, int least, int status, const void* handle, int value) {
  const auto found = find(handle);
  require(value >= least && value <= 2, status);
  *found.*setting = value;
}

int version_for(int major) { return major == 11 ? 11705 : CUSOLVER_VERSION; }

void get_property(int major, unsigned which, int* value) {
  const int version = version_for(major);
  const int parts[] = {version / 1000, version / 100 % 10, version % 100};
  require(which < std::size(parts));
  out(value) = parts[which];
}

void create_options(void** options) { out(options) = Handles<Options>::make<void*>(); }
void destroy_options(const void* options) {
  require(options == nullptr || Handles<Options>::remove(options) != nullptr);
}
void check_options(const void* options) {
  Handles<Options>::get(options, CUSOLVER_STATUS_INVALID_VALUE);
}

template <class Value>
void set_option(const void* options, Value) {
  check_options(options);
}

// No sweep was made, and none leaves anything off the diagonal.
template <class Value>
void get_zero(const void* handle, const void* options, Value* value) {
  find(handle), check_options(options);
  out(value) = 0;
}

}  // namespace

Solver::Solver(cusolverDnHandle_t handle) : stream(find(handle)->stream) {}

void Solver::reject(int number, std::string_view reason) {
  api::services::complain(reason);
  if (info_ != nullptr) {
    Job job;
    job.submit(stream, [number, info = job.writes("info", info_, vector(1))] { *info = -number; });
  }
  fail(wrong_argument);
}

void Solver::size(int number, const char* name, int64_t value, int64_t least) {
  if (value < least)
    reject(number, fmt::format("{} is {}, but must be at least {}", name, value, least));
  check_size(name, value, least);
}

char Solver::letter(int number, const char* name, int value, std::string_view letters) {
  if (value < 0 || value >= std::ssize(letters) || letters[value] == ' ')
    reject(number, fmt::format("{} is {}, which this call does not take", name, value));
  return letters[value];
}

void Solver::queue(Body body) {
  if (status_in_capture != 0) {
    submit_and_wait(stream, std::move(body), status_in_capture);
  } else {
    submit(stream, std::move(body));
  }
}

void Solver::run(std::function<int(Accesses&)> body) {
  int* info = info_ != nullptr ? writes("info", info_, vector(1)) : nullptr;
  queue([info, body = std::move(body)](Accesses& late) {
    const int result = body(late);
    if (info != nullptr) *info = result;
  });
}

void Solver::run_batch(double work, std::function<int(int64_t)> body) {
  int* infos = writes("info", info_, vector(info_count_));
  queue([=, count = info_count_, body = std::move(body)](Accesses&) {
    for_each_member(count, work, [&](int64_t i) { infos[i] = body(i); });
  });
}

void check_types(Type type, std::initializer_list<Type> same, std::initializer_list<Type> real) {
  bool fit = is_blas_type(type);
  for (const Type other : same) fit = fit && other == type;
  for (const Type other : real) fit = fit && other == real_type_of(type);
  if (!fit) dense::reject("cuSOLVER does not take this combination of types");
}

void give_sizes(cusolverDnHandle_t handle, int64_t size, int64_t fill, int* elements,
                std::array<size_t*, 2> bytes) {
  find(handle);
  check_least("n", size, 0), triangle_letter(static_cast<int>(fill));
  if (elements != nullptr) {
    out(elements) = kWorkSize;
  } else {
    out(bytes[0]) = kWorkSize * sizeof(Number);
    if (bytes[1] != nullptr) out(bytes[1]) = 0;
  }
}

SOFTWARP_ENTRY(cusolverDnCreate, cusolverDnHandle_t* handle) {
  require_host_pointer(handle);
  api::services::current_device();
  *handle = Handles<Handle>::make<cusolverDnHandle_t>();
}
SOFTWARP_ENTRY(cusolverDnDestroy, cusolverDnHandle_t handle) {
  require(Handles<Handle>::remove(handle) != nullptr, CUSOLVER_STATUS_NOT_INITIALIZED);
}
SOFTWARP_ENTRY(cusolverDnSetStream, cusolverDnHandle_t handle, cudaStream_t stream) {
  find(handle)->stream = stream;
}
SOFTWARP_ENTRY(cusolverDnGetStream, cusolverDnHandle_t handle, cudaStream_t* stream) {
  const cudaStream_t now = find(handle)->stream;
  out(stream) = now;
}

#define SOFTWARP_NAMED(name, signature, ...) \
  SOFTWARP_GUARDED_(#name, label_##name, softwarp_##name, signature, __VA_ARGS__)
#define SOFTWARP_SETTING(name, member, least, status)                                \
  SOFTWARP_NAMED(cusolverDnGet##name, int(const void*, int*), get, &Handle::member); \
  SOFTWARP_NAMED(cusolverDnSet##name, int(const void*, int), set, &Handle::member, least, status)
SOFTWARP_SETTING(DeterministicMode, determinism, 1, CUSOLVER_STATUS_INTERNAL_ERROR);
SOFTWARP_SETTING(MathMode, math_mode, 1, CUSOLVER_STATUS_INVALID_VALUE);
SOFTWARP_SETTING(EmulationStrategy, emulation, 0, CUSOLVER_STATUS_INVALID_VALUE);

SOFTWARP_ENTRY(cusolverGetVersion, int* version) { out(version) = version_for(12); }
SOFTWARP_ENTRY(cusolverGetVersion_so11, int* version) { out(version) = version_for(11); }
SOFTWARP_ENTRY_AS(cusolverGetProperty, get_property, 12);
SOFTWARP_NAMED(cusolverGetProperty_so11, int(unsigned, int*), get_property, 11);

SOFTWARP_ENTRY_AS(cusolverDnCreateParams, create_options);
SOFTWARP_ENTRY_AS(cusolverDnDestroyParams, destroy_options);
SOFTWARP_ENTRY(cusolverDnSetAdvOptions, const void* options, int, int) { check_options(options); }

#define SOFTWARP_JACOBI(name, Name)                                       \
  SOFTWARP_ENTRY_AS(cusolverDnCreate##Name##Info, create_options);        \
  SOFTWARP_ENTRY_AS(cusolverDnDestroy##Name##Info, destroy_options);      \
  SOFTWARP_ENTRY_AS(cusolverDnX##name##SetTolerance, set_option<double>); \
  SOFTWARP_ENTRY_AS(cusolverDnX##name##SetMaxSweeps, set_option<int>);    \
  SOFTWARP_ENTRY_AS(cusolverDnX##name##SetSortEig, set_option<int>);      \
  SOFTWARP_ENTRY_AS(cusolverDnX##name##GetResidual, get_zero<double>);    \
  SOFTWARP_ENTRY_AS(cusolverDnX##name##GetSweeps, get_zero<int>)
SOFTWARP_JACOBI(syevj, Syevj);
SOFTWARP_JACOBI(gesvdj, Gesvdj);

}  // namespace softwarp::libraries::dense::cusolver

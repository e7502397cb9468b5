// Making plans, in all the ways that there are.
#include "libraries/cufft/plan.h"

#include <algorithm>
#include <bit>
#include <map>

namespace softwarp::libraries::cufft {
namespace {

struct Plans {
  std::mutex mutex;
  std::map<cufftHandle, std::shared_ptr<Plan>> by_handle;
  cufftHandle last = 0;
};

// Never destroyed: a program may call us from its last destructor.
Plans& plans() {
  static auto* const instance = new Plans;
  return *instance;
}

cufftHandle add(std::shared_ptr<Plan> made) {
  const std::lock_guard lock(plans().mutex);
  plans().by_handle[++plans().last] = std::move(made);
  return plans().last;
}

struct Types {
  Kind kind;
  cudaDataType precision;
};

Types types_of(int type) {
  switch (type) {
    case CUFFT_C2C:
      return {Kind::Complex, CUDA_R_32F};
    case CUFFT_R2C:
      return {Kind::RealToComplex, CUDA_R_32F};
    case CUFFT_C2R:
      return {Kind::ComplexToReal, CUDA_R_32F};
    case CUFFT_Z2Z:
      return {Kind::Complex, CUDA_R_64F};
    case CUFFT_D2Z:
      return {Kind::RealToComplex, CUDA_R_64F};
    case CUFFT_Z2D:
      return {Kind::ComplexToReal, CUDA_R_64F};
    default:
      fail(CUFFT_INVALID_TYPE);
  }
}

Types types_of(cudaDataType in, cudaDataType out, cudaDataType execution) {
  const cudaDataType real = real_type_of(execution);
  require((real == CUDA_R_16F || real == CUDA_R_16BF || real == CUDA_R_32F || real == CUDA_R_64F) &&
              real_type_of(in) == real && real_type_of(out) == real &&
              (is_complex(in) || is_complex(out)),
          CUFFT_INVALID_TYPE);
  return {!is_complex(in)   ? Kind::RealToComplex
          : is_complex(out) ? Kind::Complex
                            : Kind::ComplexToReal,
          real};
}

template <class Int>
struct Layout {
  const Int* embed = nullptr;
  int64_t stride = 1, distance = 1;

  Sizes strides(int rank) const {
    require(embed != nullptr && stride > 0 && distance > 0);
    Sizes result{distance, 0, 0, stride};
    for (int d = 1; d < rank; ++d) {
      const int64_t size = embed[rank - d];
      require(size >= 0);
      require(!__builtin_mul_overflow(result[kAxes - d], size, &result[kLastAxis - d]),
              CUFFT_INVALID_SIZE);
    }
    return result;
  }
};

template <class Int>
Problem problem_of(Types types, int rank, const Int* n, int64_t batch, Layout<Int> in = {},
                   Layout<Int> out = {}) {
  require(rank >= 1 && rank <= 3);
  require_host_pointer(n);
  Problem problem{types.kind, types.precision, rank, {batch, 1, 1, 1}};
  std::copy_n(n, rank, problem.shape.end() - rank);
  require(std::ranges::min(problem.shape) > 0 && volume(problem.shape) < INT64_MAX / 16,
          CUFFT_INVALID_SIZE);
  if (in.embed != nullptr || out.embed != nullptr)
    problem.strides = {in.strides(rank), out.strides(rank)};
  if (size_of(types.precision) == 2) {
    require(api::services::capability() >= (types.precision == CUDA_R_16F ? 53 : 80) &&
                std::all_of(n, n + rank, std::has_single_bit<uint64_t>),
            CUFFT_NOT_SUPPORTED);
  }
  return problem;
}

Problem problem_1d(int nx, int type, int batch) {
  return problem_of(types_of(type), 1, &nx, batch);
}

Problem problem_2d(int nx, int ny, int type) {
  return problem_of(types_of(type), 2, std::array{nx, ny}.data(), 1);
}

Problem problem_3d(int nx, int ny, int nz, int type) {
  return problem_of(types_of(type), 3, std::array{nx, ny, nz}.data(), 1);
}

template <class Int>
Problem problem_many(int rank, Int* n, Int* inembed, Int istride, Int idist, Int* onembed,
                     Int ostride, Int odist, int type, Int batch) {
  return problem_of<Int>(types_of(type), rank, n, batch, {inembed, istride, idist},
                         {onembed, ostride, odist});
}

void report_sizes(const Plan& plan, const Problem& problem, size_t* sizes) {
  require_host_pointer(sizes);
  const auto gpus = static_cast<int>(plan.gpus.size());
  if (gpus > 0) check_division(problem, gpus);
  std::fill_n(sizes, std::max(gpus, 1), work_size(problem));
}

void make(Plan& plan, const Problem& problem, size_t* sizes) {
  require(plan.transform == nullptr, CUFFT_INVALID_PLAN);
  report_sizes(plan, problem, sizes);
  plan.transform = std::make_shared<Transform>(problem);
}

// The four calls that each way to describe a problem has.
template <auto describe>
struct Calls;

template <class... Arguments, Problem (*describe)(Arguments...)>
struct Calls<describe> {
  static void create(cufftHandle* handle, Arguments... arguments) {
    require_host_pointer(handle);
    api::services::current_device();
    *handle = add(std::make_shared<Plan>(std::make_shared<Transform>(describe(arguments...))));
  }
  static void make(cufftHandle handle, Arguments... arguments, size_t* sizes) {
    const auto found = plan(handle);
    cufft::make(*found, describe(arguments...), sizes);
  }
  static void size(cufftHandle handle, Arguments... arguments, size_t* sizes) {
    const auto found = plan(handle);
    report_sizes(*found, describe(arguments...), sizes);
  }
  static void estimate(Arguments... arguments, size_t* size) {
    report_sizes({}, describe(arguments...), size);
  }
};

template <auto action>
void with_typed_problem(cufftHandle handle, int rank, long long* n, long long* inembed,
                        long long istride, long long idist, cudaDataType in, long long* onembed,
                        long long ostride, long long odist, cudaDataType out, long long batch,
                        size_t* sizes, cudaDataType execution) {
  const auto found = plan(handle);
  action(*found,
         problem_of<long long>(types_of(in, out, execution), rank, n, batch,
                               {inembed, istride, idist}, {onembed, ostride, odist}),
         sizes);
}

void check_property(int property) {
  require(property != NVFFT_PLAN_PROPERTY_INT64_MAX_NUM_HOST_THREADS, CUFFT_NOT_SUPPORTED);
  require(property == NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT);
}

}  // namespace

std::shared_ptr<Plan> plan(cufftHandle handle) {
  const std::lock_guard lock(plans().mutex);
  const auto found = plans().by_handle.find(handle);
  require(found != plans().by_handle.end(), CUFFT_INVALID_PLAN);
  return found->second;
}

std::shared_ptr<Plan> made_plan(cufftHandle handle) {
  auto found = plan(handle);
  require(found->transform != nullptr, CUFFT_INVALID_PLAN);
  return found;
}

// A GPU transforms shorter lines of smooth lengths in shared memory.
size_t work_size(const Problem& problem) {
  const bool is_long = *std::max_element(problem.shape.begin() + 1, problem.shape.end()) >= 1 << 16;
  return is_long ? volume(problem.spectrum_shape()) * 2 * size_of(problem.precision) : 0;
}

SOFTWARP_ENTRY(cufftGetVersion, int* version) { out(version) = CUFFT_VERSION; }

SOFTWARP_ENTRY(cufftGetProperty, unsigned type, int* value) {
  require(type <= PATCH_LEVEL, CUFFT_INVALID_TYPE);
  out(value) = std::array{CUFFT_VER_MAJOR, CUFFT_VER_MINOR, CUFFT_VER_PATCH}[type];
}

SOFTWARP_ENTRY(cufftCreate, cufftHandle* handle) {
  require_host_pointer(handle);
  api::services::current_device();
  *handle = add(std::make_shared<Plan>());
}

SOFTWARP_ENTRY(cufftDestroy, cufftHandle handle) {
  const std::lock_guard lock(plans().mutex);
  require(plans().by_handle.erase(handle) == 1 || handle == CUFFT_PLAN_NULL, CUFFT_INVALID_PLAN);
}

SOFTWARP_ENTRY_AS(cufftPlan1d, Calls<problem_1d>::create);
SOFTWARP_ENTRY_AS(cufftPlan2d, Calls<problem_2d>::create);
SOFTWARP_ENTRY_AS(cufftPlan3d, Calls<problem_3d>::create);
SOFTWARP_ENTRY_AS(cufftPlanMany, Calls<problem_many<int>>::create);
SOFTWARP_ENTRY_AS(cufftMakePlan1d, Calls<problem_1d>::make);
SOFTWARP_ENTRY_AS(cufftMakePlan2d, Calls<problem_2d>::make);
SOFTWARP_ENTRY_AS(cufftMakePlan3d, Calls<problem_3d>::make);
SOFTWARP_ENTRY_AS(cufftMakePlanMany, Calls<problem_many<int>>::make);
SOFTWARP_ENTRY_AS(cufftMakePlanMany64, Calls<problem_many<long long>>::make);
SOFTWARP_ENTRY_AS(cufftXtMakePlanMany, with_typed_problem<make>);
SOFTWARP_ENTRY_AS(cufftGetSize1d, Calls<problem_1d>::size);
SOFTWARP_ENTRY_AS(cufftGetSize2d, Calls<problem_2d>::size);
SOFTWARP_ENTRY_AS(cufftGetSize3d, Calls<problem_3d>::size);
SOFTWARP_ENTRY_AS(cufftGetSizeMany, Calls<problem_many<int>>::size);
SOFTWARP_ENTRY_AS(cufftGetSizeMany64, Calls<problem_many<long long>>::size);
SOFTWARP_ENTRY_AS(cufftXtGetSizeMany, with_typed_problem<report_sizes>);
SOFTWARP_ENTRY_AS(cufftEstimate1d, Calls<problem_1d>::estimate);
SOFTWARP_ENTRY_AS(cufftEstimate2d, Calls<problem_2d>::estimate);
SOFTWARP_ENTRY_AS(cufftEstimate3d, Calls<problem_3d>::estimate);
SOFTWARP_ENTRY_AS(cufftEstimateMany, Calls<problem_many<int>>::estimate);

SOFTWARP_ENTRY(cufftGetSize, cufftHandle handle, size_t* sizes) {
  const auto found = made_plan(handle);
  report_sizes(*found, found->transform->problem, sizes);
}

SOFTWARP_ENTRY(cufftSetStream, cufftHandle handle, cudaStream_t stream) {
  plan(handle)->stream = stream;
}

SOFTWARP_ENTRY(cufftSetAutoAllocation, cufftHandle handle, int allocates) {
  const auto found = plan(handle);
  if (found->transform == nullptr) found->owns_work_area = allocates != 0;
}

SOFTWARP_ENTRY(cufftSetWorkArea, cufftHandle handle, void* area) { plan(handle)->work_area = area; }

SOFTWARP_ENTRY(cufftSetPlanPropertyInt64, cufftHandle handle, int property, long long value) {
  const auto found = plan(handle);
  check_property(property);
  require(found->transform == nullptr, CUFFT_NOT_SUPPORTED);
  found->is_patient = value;
}

SOFTWARP_ENTRY(cufftResetPlanProperty, cufftHandle handle, int property) {
  do_cufftSetPlanPropertyInt64(handle, property, 0);
}

SOFTWARP_ENTRY(cufftGetPlanPropertyInt64, cufftHandle handle, int property, long long* value) {
  const auto found = plan(handle);
  check_property(property);
  out(value) = found->is_patient;
}

}  // namespace softwarp::libraries::cufft

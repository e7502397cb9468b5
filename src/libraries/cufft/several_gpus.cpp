// Plans for several GPUs, and the descriptors of their data. Each GPU holds a share of the rows of
// the natural array or, once that is "shuffled", of its columns. A transform gathers the shares on
// the host, and waits for the GPUs as it does.
#include <algorithm>
#include <bit>

#include "libraries/cufft/plan.h"

namespace softwarp::libraries::cufft {
namespace {

namespace services = api::services;

bool is_one_line(const Problem& problem) { return problem.rank == 1 && problem.shape[0] == 1; }

// A single line is a matrix of factor2 rows by factor1 columns.
int64_t second_factor(const Problem& problem) {
  return int64_t{1} << std::countr_zero(static_cast<uint64_t>(problem.shape[kLastAxis])) / 2;
}

// The natural array is `outer` runs of `size` cells, and the GPUs divide each run.
struct Division {
  Division(const Problem& problem, int format) {
    const Side side = format == CUFFT_XT_FORMAT_INPUT ? Side::In : Side::Out;
    const bool is_in_place = format >= CUFFT_XT_FORMAT_INPLACE;
    const Sizes shape = is_in_place ? problem.spectrum_shape() : problem.shape_of(side);
    const int64_t element =
        is_in_place ? 2 * size_of(problem.precision) : problem.element_size(side);
    const bool is_shuffled = format > CUFFT_XT_FORMAT_INPLACE;
    require(format >= 0 && format <= CUFFT_XT_FORMAT_INPLACE_SHUFFLED + (problem.rank == 1));
    require(is_in_place || shape[0] > 1, CUFFT_INTERNAL_ERROR);
    if (shape[0] > 1) {
      size = shape[0];
    } else if (problem.rank > 1) {
      const int first = kAxes - problem.rank;
      outer = is_shuffled ? shape[first] : 1;
      size = shape[first + is_shuffled];
    } else {
      const int64_t length = shape[kLastAxis], rows = second_factor(problem);
      outer = !is_shuffled ? 1 : format == CUFFT_XT_FORMAT_INPLACE_SHUFFLED ? rows : length / rows;
      size = length / outer;
    }
    cell = volume(shape) / (outer * size) * element;
  }

  // In bytes. The first GPUs take what is left over.
  int64_t start(int64_t gpu, int64_t gpus) const {
    return (size / gpus * gpu + std::min(gpu, size % gpus)) * cell;
  }
  int64_t width(int64_t gpu, int64_t gpus) const { return start(gpu + 1, gpus) - start(gpu, gpus); }
  int64_t bytes() const { return outer * size * cell; }

  int64_t outer = 1, size, cell;
};

struct Spread {
  explicit Spread(cufftHandle handle)
      : plan(made_plan(handle)), problem(plan->transform->problem), gpus(std::ssize(plan->gpus)) {
    require(gpus > 0, CUFFT_INVALID_PLAN);
  }

  void copy(const cudaLibXtDesc& data, void* natural, bool is_to_gpus) const {
    const Division division(problem, data.subFormat);
    const cudaXtDesc& shares = in(data.descriptor);
    require(shares.nGPUs == gpus && natural != nullptr);
    for (int gpu = 0; gpu < gpus; ++gpu) {
      const auto width = static_cast<uint64_t>(division.width(gpu, gpus));
      const device::Rows share{api::address_of(shares.data[gpu]), width};
      const device::Rows whole{api::address_of(natural) + division.start(gpu, gpus),
                               static_cast<uint64_t>(division.size * division.cell)};
      const services::DeviceScope scope(shares.GPUs[gpu]);
      services::synchronize();
      services::copy(nullptr,
                     {is_to_gpus ? share : whole, width, static_cast<uint64_t>(division.outer)},
                     is_to_gpus ? whole : share, false);
      services::synchronize();
    }
  }

  // Room for the natural array of any format.
  std::vector<std::byte> room() const {
    return std::vector<std::byte>(Division(problem, CUFFT_XT_FORMAT_INPLACE).bytes());
  }
  std::vector<std::byte> gather(const cudaLibXtDesc& data) const {
    auto natural = room();
    copy(data, natural.data(), false);
    return natural;
  }

  const std::shared_ptr<Plan> plan;
  const Problem& problem;
  const int64_t gpus;
};

void execute(cufftHandle handle, cudaLibXtDesc* input, cudaLibXtDesc* output, int direction) {
  const Spread spread(handle);
  const Problem& problem = spread.problem;
  const bool is_forward = checked_direction(problem, direction);
  const int format = in(input).subFormat;
  const bool is_shuffled = format == CUFFT_XT_FORMAT_INPLACE_SHUFFLED;
  require(!is_shuffled || !is_one_line(problem), CUFFT_INVALID_TYPE);
  require(in(output).descriptor == input->descriptor || problem.shape[0] > 1 || problem.rank == 1,
          CUFFT_EXEC_FAILED);
  auto data = spread.gather(*input);
  const bool is_in_place = format >= CUFFT_XT_FORMAT_INPLACE || input == output;
  auto apart = is_in_place ? std::vector<std::byte>{} : spread.room();
  void* const result = is_in_place ? data.data() : apart.data();
  spread.plan->transform->run(data.data(), result, is_forward);
  if (problem.shape[0] == 1)
    output->subFormat = is_shuffled ? CUFFT_XT_FORMAT_INPLACE : CUFFT_XT_FORMAT_INPLACE_SHUFFLED;
  spread.copy(*output, result, true);
}

void execute_real(int direction, cufftHandle handle, cudaLibXtDesc* input, cudaLibXtDesc* output) {
  execute(handle, input, output, direction);
}

}  // namespace

void check_division(const Problem& problem, int gpus) {
  for (const Side side : {Side::In, Side::Out}) {
    if (problem.strides_of(side, false)[kLastAxis] != 1 ||
        problem.extent_of(side, false).rows != volume(problem.shape_of(side)))
      unsupported("a plan for several GPUs with strided arrays");
  }
  if (problem.shape[0] > 1) return;
  const int first = kAxes - problem.rank;
  const auto length = static_cast<uint64_t>(problem.shape[first]);
  require(problem.rank > 1 ? length >= 32 && problem.shape[first + 1] >= 32
                           : problem.kind == Kind::Complex && std::has_single_bit(length) &&
                                 std::has_single_bit(static_cast<unsigned>(gpus)) &&
                                 length >= (gpus <= 4   ? 64
                                            : gpus == 8 ? 128
                                                        : 1024),
          CUFFT_INVALID_SIZE);
}

SOFTWARP_ENTRY(cufftXtSetGPUs, cufftHandle handle, int count, const int* gpus) {
  const auto found = plan(handle);
  require(count >= 2 && count <= 16 && gpus != nullptr);
  require(found->transform == nullptr, CUFFT_INVALID_PLAN);
  for (int i = 0; i < count; ++i)
    require(gpus[i] >= 0 && gpus[i] < services::device_count(), CUFFT_INVALID_DEVICE);
  found->gpus.assign(gpus, gpus + count);
}

SOFTWARP_ENTRY(cufftXtSetWorkArea, cufftHandle handle, void** areas) {
  plan(handle)->work_area = in(areas);
}

SOFTWARP_ENTRY(cufftXtFree, cudaLibXtDesc* data) {
  const std::unique_ptr<cudaLibXtDesc> outer(&out(data));
  const std::unique_ptr<cudaXtDesc> shares(data->descriptor);
  for (int gpu = 0; gpu < shares->nGPUs; ++gpu) services::release(shares->data[gpu]);
}

SOFTWARP_ENTRY(cufftXtMalloc, cufftHandle handle, cudaLibXtDesc** result, int format) {
  const Spread spread(handle);
  require_host_pointer(result);
  // A transform in place changes the format, so there must be room for either.
  const bool may_change = format >= CUFFT_XT_FORMAT_INPLACE;
  const Division given(spread.problem, format);
  const Division natural(spread.problem, may_change ? CUFFT_XT_FORMAT_INPLACE : format);
  const Division shuffled(spread.problem, may_change ? CUFFT_XT_FORMAT_INPLACE_SHUFFLED : format);
  std::unique_ptr<cudaLibXtDesc, void (*)(cudaLibXtDesc*)> data(
      new cudaLibXtDesc{.descriptor = new cudaXtDesc{}, .subFormat = format}, do_cufftXtFree);
  cudaXtDesc& shares = *data->descriptor;
  for (int& gpu = shares.nGPUs; gpu < spread.gpus; ++gpu) {
    for (const Division* division : {&given, &natural, &shuffled})
      shares.size[gpu] =
          std::max<size_t>(shares.size[gpu], division->outer * division->width(gpu, spread.gpus));
    const services::DeviceScope scope(shares.GPUs[gpu] = spread.plan->gpus[gpu]);
    shares.data[gpu] = services::allocate(shares.size[gpu]);
  }
  *result = data.release();
}

SOFTWARP_ENTRY(cufftXtMemcpy, cufftHandle handle, void* to, void* from, int kind) {
  const Spread spread(handle);
  const auto data = [](void* pointer) -> auto& { return in(static_cast<cudaLibXtDesc*>(pointer)); };
  switch (kind) {
    case CUFFT_COPY_HOST_TO_DEVICE:
      return spread.copy(data(to), from, true);
    case CUFFT_COPY_DEVICE_TO_HOST:
      return spread.copy(data(from), to, false);
    case CUFFT_COPY_DEVICE_TO_DEVICE:
      return spread.copy(data(to), spread.gather(data(from)).data(), true);
    default:
      fail(CUFFT_INVALID_VALUE);
  }
}

SOFTWARP_ENTRY(cufftXtQueryPlan, cufftHandle handle, cufftXt1dFactors* factors, int query) {
  const Spread spread(handle);
  require(query == CUFFT_QUERY_1D_FACTORS && is_one_line(spread.problem));
  const int64_t size = spread.problem.shape[kLastAxis], second = second_factor(spread.problem);
  const int64_t first = size / second, string = size / spread.gpus, substring = first / spread.gpus;
  const auto shift = [](uint64_t power) { return std::countr_zero(power); };
  out(factors) = {size,          spread.gpus,      string,        substring,    first,
                  second,        string - 1,       substring - 1, first - 1,    second - 1,
                  shift(string), shift(substring), shift(first),  shift(second)};
}

SOFTWARP_ENTRY_AS(cufftXtExecDescriptor, execute);
SOFTWARP_ENTRY_AS(cufftXtExecDescriptorC2C, execute);
SOFTWARP_ENTRY_AS(cufftXtExecDescriptorZ2Z, execute);
SOFTWARP_ENTRY_AS(cufftXtExecDescriptorR2C, execute_real, CUFFT_FORWARD);
SOFTWARP_ENTRY_AS(cufftXtExecDescriptorD2Z, execute_real, CUFFT_FORWARD);
SOFTWARP_ENTRY_AS(cufftXtExecDescriptorC2R, execute_real, CUFFT_INVERSE);
SOFTWARP_ENTRY_AS(cufftXtExecDescriptorZ2D, execute_real, CUFFT_INVERSE);

}  // namespace softwarp::libraries::cufft

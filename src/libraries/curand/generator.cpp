#include "libraries/curand/generator.h"

#include <string>
#include <utility>

#include "libraries/common/job.h"
#include "libraries/common/parallel.h"
#include "libraries/curand/tables.h"

namespace softwarp::libraries::curand {
namespace {

int actual_type(int type) {
  switch (type) {
    case CURAND_RNG_PSEUDO_DEFAULT:
      return CURAND_RNG_PSEUDO_XORWOW;
    case CURAND_RNG_QUASI_DEFAULT:
      return CURAND_RNG_QUASI_SOBOL32;
    case CURAND_RNG_PSEUDO_XORWOW:
    case CURAND_RNG_PSEUDO_MRG32K3A:
    case CURAND_RNG_PSEUDO_MTGP32:
    case CURAND_RNG_PSEUDO_PHILOX4_32_10:
    case CURAND_RNG_QUASI_SOBOL32:
    case CURAND_RNG_QUASI_SCRAMBLED_SOBOL32:
    case CURAND_RNG_QUASI_SOBOL64:
    case CURAND_RNG_QUASI_SCRAMBLED_SOBOL64:
      return type;
    case CURAND_RNG_PSEUDO_MT19937:
      unsupported("CURAND_RNG_PSEUDO_MT19937");
    case CURAND_RNG_TEST:
      unsupported("CURAND_RNG_TEST");
    default:
      fail(CURAND_STATUS_TYPE_ERROR);
  }
}

int size_of_value(Draw draw) {
  return draw == Draw::LongBits || draw == Draw::UniformDouble || draw == Draw::NormalDouble ? 8
                                                                                             : 4;
}

}  // namespace

Generator::Generator(int type, bool is_on_host)
    : type_(actual_type(type)), is_on_host_(is_on_host) {}

// No new setting rewinds a generator, but for the offset.
void Generator::restart() {
  if (type_ == CURAND_RNG_PSEUDO_MTGP32) {
    if (!is_on_host_) return;
    position_ = 0;
  }
  if (type_ == CURAND_RNG_PSEUDO_PHILOX4_32_10) position_ = offset_ + (position_ / 4 - offset_ / 4);
  offset_ = position_;
  state_ = nullptr;
}

void Generator::set_seed(uint64_t seed) {
  require(!is_quasi(), CURAND_STATUS_TYPE_ERROR);
  if (std::exchange(seed_, seed) != seed) restart();
}

void Generator::set_offset(uint64_t offset) {
  require(type_ != CURAND_RNG_PSEUDO_MTGP32, CURAND_STATUS_TYPE_ERROR);
  offset_ = position_ = offset;
  state_ = nullptr;
}

void Generator::set_ordering(int ordering) {
  if (is_quasi()) return require(ordering == CURAND_ORDERING_QUASI_DEFAULT);
  require(ordering >= CURAND_ORDERING_PSEUDO_BEST && ordering <= CURAND_ORDERING_PSEUDO_DYNAMIC);
  require(ordering != CURAND_ORDERING_PSEUDO_SEEDED || type_ == CURAND_RNG_PSEUDO_XORWOW);
  require(ordering != CURAND_ORDERING_PSEUDO_DYNAMIC || !is_on_host_);
  if (std::exchange(ordering_, ordering) != ordering) restart();
}

void Generator::set_dimensions(unsigned dimensions) {
  require(is_quasi(), CURAND_STATUS_TYPE_ERROR);
  require(dimensions >= 1 && dimensions <= kMostDimensions);
  dimensions_ = static_cast<int>(dimensions);
  restart();
}

std::unique_ptr<Sequence> Generator::make_sequence() const {
  const bool is_legacy = ordering_ == CURAND_ORDERING_PSEUDO_LEGACY;
  const bool is_scrambled =
      type_ == CURAND_RNG_QUASI_SCRAMBLED_SOBOL32 || type_ == CURAND_RNG_QUASI_SCRAMBLED_SOBOL64;
  switch (type_) {
    case CURAND_RNG_PSEUDO_XORWOW:
      return make_xorwow(seed_, offset_, ordering_ == CURAND_ORDERING_PSEUDO_SEEDED);
    case CURAND_RNG_PSEUDO_MRG32K3A:
      return make_mrg32k3a(seed_, offset_, is_legacy);
    case CURAND_RNG_PSEUDO_MTGP32:
      return make_mtgp32(seed_, is_legacy);
    case CURAND_RNG_PSEUDO_PHILOX4_32_10:
      return make_philox(seed_, offset_);
    default:
      return has_long_words() ? make_sobol<uint64_t>(dimensions_, is_scrambled)
                              : make_sobol<uint32_t>(dimensions_, is_scrambled);
  }
}

void Generator::start() {
  if (state_ != nullptr) return;
  auto state = std::make_shared<State>();
  state->sequence = make_sequence();
  state_ = std::move(state);
}

void Generator::generate(Request request, Finish finish) {
  require(request.count >= 0);
  start();
  const int64_t length = state_->sequence->length(request.draw, request.count);
  require(length >= 0, CURAND_STATUS_LENGTH_NOT_MULTIPLE);
  if (request.count == 0) return;
  request.position = position_;

  Job job;
  const int size = size_of_value(request.draw);
  if (is_on_host_) {
    require_host_pointer(request.out);
  } else {
    request.out = job.writes("outputPtr", request.out, vector(request.count).of(size));
  }
  const auto body = [state = state_, request, finish = std::move(finish)] {
    const std::lock_guard lock(state->mutex);
    state->sequence->fill(request);
    if (!finish) return;
    parallel_for(request.count, 2,
                 [&](int64_t begin, int64_t end) { finish(request.out, begin, end); });
  };
  if (is_on_host_) {
    body();
  } else {
    job.costs(16.0 * request.count, size == 8 ? CUDA_R_64F : CUDA_R_32F);
    // Normals that come in pairs are stored in pairs.
    const int alignment = length * 2 == request.count && !is_quasi() ? 2 * size : size;
    job.submit(stream, [body, alignment, address = api::address_of(request.out)](Accesses& late) {
      if (address % alignment != 0) {
        late.fault(CUDA_ERROR_MISALIGNED_ADDRESS, "cuRAND's output must be aligned to " +
                                                      std::to_string(alignment) +
                                                      " bytes in this call.");
      }
      body();
    });
  }
  position_ += length;
}

}  // namespace softwarp::libraries::curand

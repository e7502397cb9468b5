// Generators and the calls that draw from them.
#include "libraries/common/handles.h"
#include "libraries/curand/generator.h"
#include "libraries/curand/poisson.h"
#include "libraries/curand/variates.h"

namespace softwarp::libraries::curand {
namespace {

std::shared_ptr<Generator> generator(curandGenerator_t handle) {
  return Handles<Generator>::get(handle, CURAND_STATUS_NOT_INITIALIZED);
}

Request request(Draw draw, void* values, size_t count) {
  return {.draw = draw, .count = static_cast<int64_t>(count), .out = values};
}

template <class T, class Function>
Generator::Finish mapping(Function function) {
  return [=](void* values, int64_t begin, int64_t end) {
    T* const typed = static_cast<T*>(values);
    for (int64_t i = begin; i < end; ++i) typed[i] = function(typed[i]);
  };
}

template <class T>
void bits(curandGenerator_t handle, T* values, size_t count) {
  constexpr bool is_long = sizeof(T) == 8;
  require(generator(handle)->has_long_words() == is_long, CURAND_STATUS_TYPE_ERROR);
  generator(handle)->generate(request(is_long ? Draw::LongBits : Draw::Bits, values, count));
}

template <class T>
void uniforms(curandGenerator_t handle, T* values, size_t count) {
  const Draw draw = sizeof(T) == 8 ? Draw::UniformDouble : Draw::Uniform;
  generator(handle)->generate(request(draw, values, count));
}

template <class T, bool is_logarithmic>
void normals(curandGenerator_t handle, T* values, size_t count, T mean, T deviation) {
  const Draw draw = sizeof(T) == 8 ? Draw::NormalDouble : Draw::Normal;
  generator(handle)->generate(request(draw, values, count), mapping<T>([=](T standard) {
                                const T value = mean + deviation * standard;
                                return is_logarithmic ? std::exp(value) : value;
                              }));
}

}  // namespace

SOFTWARP_ENTRY(curandGetVersion, int* version) { out(version) = CURAND_VERSION; }

SOFTWARP_ENTRY(curandGetProperty, unsigned type, int* value) {
  require(type <= PATCH_LEVEL);
  out(value) = std::array{CURAND_VER_MAJOR, CURAND_VER_MINOR, CURAND_VER_PATCH}[type];
}

SOFTWARP_ENTRY(curandCreateGenerator, curandGenerator_t* handle, int type) {
  api::services::current_device();
  require(handle != nullptr);
  out(handle) = Handles<Generator>::make<curandGenerator_t>(type, false);
}

SOFTWARP_ENTRY(curandCreateGeneratorHost, curandGenerator_t* handle, int type) {
  require(handle != nullptr);
  out(handle) = Handles<Generator>::make<curandGenerator_t>(type, true);
}

SOFTWARP_ENTRY(curandDestroyGenerator, curandGenerator_t handle) {
  require(Handles<Generator>::remove(handle) != nullptr, CURAND_STATUS_NOT_INITIALIZED);
}

SOFTWARP_ENTRY(curandSetStream, curandGenerator_t handle, cudaStream_t stream) {
  generator(handle)->stream = stream;
}

SOFTWARP_ENTRY(curandSetPseudoRandomGeneratorSeed, curandGenerator_t handle, uint64_t seed) {
  generator(handle)->set_seed(seed);
}

SOFTWARP_ENTRY(curandSetGeneratorOffset, curandGenerator_t handle, uint64_t offset) {
  generator(handle)->set_offset(offset);
}

SOFTWARP_ENTRY(curandSetGeneratorOrdering, curandGenerator_t handle, int ordering) {
  generator(handle)->set_ordering(ordering);
}

SOFTWARP_ENTRY(curandSetQuasiRandomGeneratorDimensions, curandGenerator_t handle, unsigned count) {
  generator(handle)->set_dimensions(count);
}

SOFTWARP_ENTRY(curandGenerateSeeds, curandGenerator_t handle) { generator(handle)->restart(); }

SOFTWARP_ENTRY_AS(curandGenerate, bits<unsigned>);
SOFTWARP_ENTRY_AS(curandGenerateLongLong, bits<unsigned long long>);
SOFTWARP_ENTRY_AS(curandGenerateUniform, uniforms<float>);
SOFTWARP_ENTRY_AS(curandGenerateUniformDouble, uniforms<double>);
SOFTWARP_ENTRY_AS(curandGenerateNormal, normals<float, false>);
SOFTWARP_ENTRY_AS(curandGenerateNormalDouble, normals<double, false>);
SOFTWARP_ENTRY_AS(curandGenerateLogNormal, normals<float, true>);
SOFTWARP_ENTRY_AS(curandGenerateLogNormalDouble, normals<double, true>);

SOFTWARP_ENTRY(curandGeneratePoisson, curandGenerator_t handle, unsigned* counts, size_t count,
               double lambda) {
  const auto source = generator(handle);
  require(lambda > 0 && lambda <= kLargestLambda);
  const auto look_up = [&](auto table) {
    const double least =
        source->has_long_words() ? uniform_double(uint64_t{0}) : uniform_double(0u);
    source->generate(request(Draw::Bits, counts, count), mapping<uint32_t>([=](uint32_t word) {
                       return table->count_for(word * 0x1p-32 + least);
                     }));
  };
  switch (poisson_method(source->type(), lambda)) {
    case PoissonMethod::Histogram:
      return look_up(std::make_shared<SquareHistogram>(lambda));
    case PoissonMethod::Inversion:
      return look_up(std::make_shared<Inversion>(lambda));
    case PoissonMethod::Gaussian:
      Request gaussian = request(Draw::NormalAsCount, counts, count);
      gaussian.to_count = {lambda, std::sqrt(lambda)};
      source->generate(gaussian);
  }
}

}  // namespace softwarp::libraries::curand

// The other generators and orderings, Poisson counts, seeds set late, and capture.
// nvcc: -arch=sm_90 -lcurand
#include <curand_kernel.h>

#include "pseudo.h"

void every_kind(Generator& g, size_t n) {
  exact("integers", g.next(curandGenerate, n));
  exact("uniform", g.next(curandGenerateUniform, n));
  exact("uniform double", g.next(curandGenerateUniformDouble, n));
  near("normal", g.next(curandGenerateNormal, n, 1, 2));
  near("normal double", g.next(curandGenerateNormalDouble, n, 1, 2));
  near("log-normal double", g.next(curandGenerateLogNormalDouble, n, 0.5, 0.25));
  exact("integers again", g.next(curandGenerate, 6));
}

void pseudo(curandRngType_t type, curandOrdering_t order) {
  printf("generator %d, ordering %d\n", type, order);
  Generator g(type);
  MUST(curandSetPseudoRandomGeneratorSeed(g, 77));
  const int status = curandSetGeneratorOrdering(g, order);
  SHOW(status);
  if (status == 0) every_kind(g, 90002);
}

void quasi(curandRngType_t type) {
  printf("generator %d\n", type);
  Generator g(type);
  MUST(curandSetQuasiRandomGeneratorDimensions(g, 3)), MUST(curandSetGeneratorOffset(g, 5));
  Array<unsigned long long> wide(999);
  if (type >= CURAND_RNG_QUASI_SOBOL64) {
    MUST(curandGenerateLongLong(g, wide, 999));
    exact("long", tabulate(999, [v = wide.read()](int i) { return v[i] % 1000003; }));
    exact("uniform", g.next(curandGenerateUniform, 999));
    exact("uniform double", g.next(curandGenerateUniformDouble, 999));
    near("normal", g.next(curandGenerateNormal, 999, 1, 2));
    near("normal double", g.next(curandGenerateNormalDouble, 999, 1, 2));
  } else {
    every_kind(g, 999);
  }
  const auto out = reinterpret_cast<unsigned*>(wide.get());
  SHOW(curandGenerate(g, out, 3)), SHOW(curandGenerate(g, out, 4));
  SHOW(curandSetPseudoRandomGeneratorSeed(g, 1));
  SHOW(curandSetQuasiRandomGeneratorDimensions(g, 0));
  SHOW(curandSetQuasiRandomGeneratorDimensions(g, 20001));
  MUST(curandSetQuasiRandomGeneratorDimensions(g, 2));
  exact("in other dimensions", g.next(curandGenerateUniform, 6));
}

void late_seed(curandRngType_t type) {
  Generator g(type);
  exact("before", g.next(curandGenerate, 10));
  MUST(curandSetPseudoRandomGeneratorSeed(g, 5));
  exact("after another seed", g.next(curandGenerate, 6));
  MUST(curandGenerateSeeds(g));
  exact("after generating seeds", g.next(curandGenerate, 6));
  if (type == CURAND_RNG_PSEUDO_MTGP32) return;
  MUST(curandSetPseudoRandomGeneratorSeed(g, 6)), MUST(curandSetGeneratorOffset(g, 0));
  exact("after a seed and an offset", g.next(curandGenerate, 6));
}

void captured(curandRngType_t type) {
  Generator g(type);
  const cudaStream_t stream = new_stream();
  Array<unsigned> out(6);
  MUST(curandSetStream(g, stream)), MUST(curandGenerate(g, out, 6));
  exact("before capture", out.read());
  const auto step = capture(stream, [&] { MUST(curandGenerate(g, out, 6)); });
  for (int i = 0; i < 2; ++i) MUST(cudaGraphLaunch(step, stream)), exact("replay", out.read());
  exact("after capture", g.next(curandGenerate, 6));
}

__global__ void draw_counts(curandDiscreteDistribution_t distribution, unsigned* counts) {
  curandStatePhilox4_32_10_t state;
  curand_init(1, threadIdx.x, 0, &state);
  counts[threadIdx.x] = curand_discrete(&state, distribution);
}

void poisson(double lambda) {
  for (int type : {101, 121, 141, 161, 201}) {
    Generator g{curandRngType_t(type)};
    exact("Poisson", g.next(curandGeneratePoisson, lambda < 2000 ? 5001 : 9, lambda));
    exact("then", g.next(curandGenerate, 2));
  }
  curandDiscreteDistribution_t distribution;
  Array<unsigned> counts(64);
  MUST(curandCreatePoissonDistribution(lambda, &distribution));
  draw_counts<<<1, 64>>>(distribution, counts);
  exact("in a kernel", counts.read());
  MUST(curandDestroyDistribution(distribution));
}

void on_the_host(curandRngType_t type) {
  curandGenerator_t g;
  std::vector<double> values(5000);
  MUST(curandCreateGeneratorHost(&g, type)), MUST(curandSetPseudoRandomGeneratorSeed(g, 9));
  MUST(curandGenerateUniformDouble(g, values.data(), values.size()));
  exact("on the host", values);
  SHOW(curandSetGeneratorOrdering(g, CURAND_ORDERING_PSEUDO_DYNAMIC));
  MUST(curandDestroyGenerator(g));
}

int main() {
  const auto three = {CURAND_RNG_PSEUDO_XORWOW, CURAND_RNG_PSEUDO_MRG32K3A,
                      CURAND_RNG_PSEUDO_PHILOX4_32_10};
  pseudo(CURAND_RNG_PSEUDO_XORWOW, CURAND_ORDERING_PSEUDO_SEEDED);
  for (auto type :
       {CURAND_RNG_PSEUDO_MRG32K3A, CURAND_RNG_PSEUDO_MTGP32, CURAND_RNG_PSEUDO_PHILOX4_32_10}) {
    pseudo(type, CURAND_ORDERING_PSEUDO_DEFAULT), pseudo(type, CURAND_ORDERING_PSEUDO_LEGACY);
  }
  for (int type = 201; type <= 204; ++type) quasi(curandRngType_t(type));
  for (auto type : three) late_seed(type);
  for (auto type : three) captured(type), on_the_host(type);
  late_seed(CURAND_RNG_PSEUDO_MTGP32);
  for (double lambda : {0.5, 30.0, 1500.0, 2000.0}) poisson(lambda);
  examine(CURAND_RNG_PSEUDO_MRG32K3A);
  return examine(CURAND_RNG_PSEUDO_MTGP32);
}

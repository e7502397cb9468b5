// While blocks wait, only as many start as fit on the GPU at once.
#include "../case.h"

__device__ unsigned long long now() {
  unsigned long long time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

struct State {
  int started, seen, is_over;
};

// The first block waits for the `wanted` ones, and a little longer for any others.
__global__ void __launch_bounds__(1024) count(volatile State* state, int wanted) {
  if (threadIdx.x == 0) {
    if (atomicAdd(const_cast<int*>(&state->started), 1) == 0) {
      for (int spin = 0; state->started < wanted && spin < kMaxSpins; ++spin) continue;
      for (const auto end = now() + 30'000'000; now() < end;) continue;
      state->seen = state->started;
      state->is_over = 1;
    }
    for (int spin = 0; !state->is_over && spin < kMaxSpins; ++spin) continue;
  }
  __syncthreads();
}

int main() {
  int sms = 0;
  CHECK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
  const auto run = [&](const char* label, int threads, int shared_size, int more) {
    int per_sm = 0;
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, count, threads, shared_size));
    DeviceArray<State> state(1);
    count<<<per_sm * sms + more, threads, shared_size>>>(state, per_sm * sms);
    const State after = state.read()[0];
    expect(label, std::vector<int>{after.seen - per_sm * sms, after.started - per_sm * sms},
           std::vector<int>{0, more});
  };
  run("all fit", 1024, 0, 0);
  run("one too many", 1024, 0, 1);
  run("limited by shared memory", 32, 48 << 10, 100);
  return finish();
}

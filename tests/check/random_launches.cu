// Launches whose accesses are drawn at random: some clean, most with a mistake. The findings, their
// counts and the printed sums must not depend on whether the screen has seen a launch first.
#include <cuda_pipeline.h>

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <vector>

constexpr int kSteps = 4, kShared = 256, kGlobal = 1500;

enum Action { kRead,
              kWrite,
              kAdd,
              kCopy,
              kShuffle,
              kActions };
enum Sync { kNoSync,
            kSyncWarp,
            kSyncBlock,
            kWait,
            kWaitAndSync,
            kSyncs };
enum Place { kTile,
             kOtherTile,
             kArray,
             kLoadedPointer,
             kEitherPointer,
             kLocal,
             kPlaces };
constexpr int kPatterns = 7;

struct Step {
  int action, place, pattern, sync;
  int offset, block_stride;
  unsigned first, threads;  // that take part
};
struct Plan {
  Step steps[kSteps];
  bool fills;
};

template <class T>
__device__ __forceinline__ void read_or_write(const Step& step, T* at, unsigned& sum) {
  if (step.action == kWrite) {
    *at = T{static_cast<unsigned char>(sum + threadIdx.x)};
  } else {
    const T value = *at;
    const auto* bytes = reinterpret_cast<const unsigned char*>(&value);
    for (size_t i = 0; i < sizeof(T); ++i) sum += bytes[i];
  }
}

template <class T>
__device__ __forceinline__ void act(const Step& step, T* at, unsigned& sum) {
  if (step.action != kAdd || sizeof(T) < 4) return read_or_write(step, at, sum);
  atomicAdd(reinterpret_cast<unsigned*>(at), 1);
}

// Each case has its own accesses, so that compiled code knows their shapes.
template <class T>
__device__ __forceinline__ void act_in_pattern(const Step& step, T* base, unsigned& sum) {
  const int t = threadIdx.x;
  if (step.pattern == 0) act(step, base + t, sum);
  if (step.pattern == 1) act(step, base + 2 * t, sum);
  if (step.pattern == 2) act(step, base + t / 16, sum);
  if (step.pattern == 3) act(step, base, sum);
  if (step.pattern == 4) act(step, base + (t ^ 1), sum);
  if (step.pattern == 5) act(step, base + t / 16 * 20 + t % 16, sum);
  if (step.pattern == 6) act(step, base + (t + 32) % blockDim.x, sum);
}

template <class T>
__global__ void follow(const __grid_constant__ Plan plan, T* array, T* const* pointers,
                       const T* input, unsigned* sums) {
  __shared__ T tile[kShared], other_tile[kShared];
  T own[4];
  const unsigned t = threadIdx.x;
  for (int i = t; plan.fills && i < kShared; i += blockDim.x) tile[i] = other_tile[i] = T{1};
  for (int i = 0; plan.fills && i < 4; ++i) own[i] = T{1};
  __syncthreads();
  unsigned sum = 0;
#pragma unroll 1
  for (const Step& step : plan.steps) {
    const int start = step.offset + step.block_stride * blockIdx.x;
    if (t - step.first >= step.threads) {
      // It takes no part.
    } else if (step.action == kShuffle) {
      sum += __shfl_down_sync(step.pattern < 2 ? ~0U : __activemask(), sum, step.offset % 3);
    } else if (step.action == kCopy && sizeof(T) >= 4) {
      __pipeline_memcpy_async(tile + step.offset + t, input + t, sizeof(T) < 4 ? 4 : sizeof(T));
      if (step.pattern != 0) __pipeline_commit();
    } else if (step.place == kTile) {
      act_in_pattern(step, tile + step.offset, sum);
    } else if (step.place == kArray) {
      act_in_pattern(step, array + start, sum);
    } else if (step.place == kOtherTile) {
      act(step, (step.pattern % 2 != 0 ? tile : other_tile) + step.offset + t, sum);
    } else if (step.place == kLoadedPointer) {
      act(step, pointers[(step.pattern * t / 32) % 2] + start + t, sum);
    } else if (step.place == kEitherPointer) {
      act(step, (step.pattern % 2 != 0 ? tile + step.offset : array + start) + t, sum);
    } else {
      read_or_write(step, own + (step.offset + step.pattern % 2 * t) % 4, sum);
    }
    if (step.sync == kWait || step.sync == kWaitAndSync) __pipeline_wait_prior(step.offset % 2);
    if (step.sync == kSyncWarp) __syncwarp();
    if (step.sync == kSyncBlock || step.sync == kWaitAndSync) __syncthreads();
  }
  sums[blockIdx.x * blockDim.x + t] = sum;
}

// These touch each element once, unless their blocks or their arrays overlap.
__device__ int element(int pitch, int block_stride) {
  return blockIdx.x * block_stride + threadIdx.y * pitch + threadIdx.x;
}
__global__ void add_pairs(int* out, const int* in, int pitch, int block_stride) {
  const int i = element(pitch, block_stride);
  out[i] = in[i] + in[i + 1] + blockIdx.x;
}
__global__ void update(int* data, const int* in, int pitch, int block_stride) {
  data[element(pitch, block_stride)] += in[threadIdx.y] + blockIdx.x;
}

std::mt19937 dice;
template <class T>
T one_of(std::initializer_list<T> choices) {
  return choices.begin()[dice() % choices.size()];
}

Plan draw_plan(unsigned threads) {
  Plan plan{.fills = dice() % 6 != 0};
  const int usual_place = dice() % kPlaces, usual_pattern = one_of({0, 0, 1, 4, 5, 6});
  for (Step& step : plan.steps) {
    step.action = one_of({kRead, kRead, kRead, kWrite, kWrite, kWrite, kAdd, kAdd, kCopy, kShuffle});
    step.place = dice() % 4 != 0 ? usual_place : dice() % kPlaces;
    step.pattern = dice() % 2 != 0 ? usual_pattern : dice() % kPatterns;
    step.sync = dice() % 2 != 0 ? kSyncBlock : dice() % kSyncs;
    step.offset = one_of({0, 0, 0, 0, 0, 1, 2, 32, kShared - static_cast<int>(threads) + 1});
    step.block_stride = dice() % 8 != 0 ? 450 : one_of({0, 63, 720});
    step.first = one_of({0, 0, 0, 0, 32, 5});
    step.threads = dice() % 3 != 0 ? threads : one_of({1, 1, 16, 32});
    // Lanes that a mask names must not wait elsewhere.
    if (step.action == kShuffle && step.pattern < 2) step.first = 0, step.threads = threads;
  }
  return plan;
}

template <class T>
T* allocate(size_t count, size_t written) {
  T* data = nullptr;
  cudaMalloc(&data, count * sizeof(T));
  cudaMemset(data, 1, written * sizeof(T));
  return data;
}

template <class T, unsigned kThreads>
void launch() {
  const unsigned threads = kThreads, blocks = one_of({1, 2, 3});
  const Plan plan = draw_plan(threads);
  const size_t written = dice() % 5 != 0 ? kGlobal : 500;
  T* arrays[] = {allocate<T>(kGlobal, written), allocate<T>(kGlobal, kGlobal)};
  T** pointers = allocate<T*>(2, 0);
  T* input = allocate<T>(threads, threads);
  auto* sums = allocate<unsigned>(blocks * threads, 0);
  cudaMemcpy(pointers, arrays, sizeof arrays, cudaMemcpyHostToDevice);
  // The dynamic shared memory keeps an overrun from faulting.
  follow<<<blocks, threads, kShared * sizeof(T)>>>(plan, arrays[0], pointers, input, sums);

  // The first elements were written, and an update that ran twice would show in them.
  unsigned char start[64 * sizeof(T)];
  cudaMemcpy(start, arrays[1], sizeof start, cudaMemcpyDeviceToHost);
  unsigned total = 0;
  for (const unsigned char byte : start) total = total * 31 + byte;
  bool is_defined = plan.fills && written == kGlobal;
  for (const Step& step : plan.steps) {
    is_defined &= step.offset <= 32 && step.block_stride <= 450;
    is_defined &= step.action != kShuffle || step.offset % 3 == 0;
  }
  cudaMemcpy(start, arrays[0], sizeof start, cudaMemcpyDeviceToHost);
  for (const unsigned char byte : start) total = total * 31 + byte;
  std::printf("%x\n", is_defined ? total : 0);
  for (void* data : std::initializer_list<void*>{arrays[0], arrays[1], pointers, input, sums})
    cudaFree(data);
}

void launch_in_rows() {
  // Large enough to be copied in pieces.
  constexpr int kLarge = 100'000;
  const int width = one_of({16, 32}), pitch = width + one_of({0, 0, 0, 3, -1});
  const int block_stride = one_of({4 * pitch, 4 * pitch, 4 * pitch - 1, 8190});
  const int reach = 2 * block_stride + 3 * pitch + width;
  const bool is_defined = dice() % 6 != 0;
  int* out = allocate<int>(kLarge, is_defined ? kLarge : 100);
  const int size = reach + one_of({1, 1, 1, 0});
  int* in = allocate<int>(size, size - one_of({0, 0, 0, 0, 1}));
  const int start = one_of({0, 1000, 1023, kLarge - reach, kLarge - reach + 1});
  const bool updates = dice() % 2 != 0;
  (updates ? update : add_pairs)<<<3, dim3(width, 4)>>>(
      out + start, dice() % 4 != 0 ? in : out + one_of({40, 30'000}), pitch, block_stride);

  std::vector<int> result(kLarge);
  cudaMemcpy(result.data(), out, kLarge * sizeof(int), cudaMemcpyDeviceToHost);
  std::printf("%x\n", updates && is_defined ? std::accumulate(result.begin(), result.end(), 0U) : 0);
  cudaFree(in);
  cudaFree(out);
}

// A seed, and the number of launches.
int main(int, char** argv) {
  dice.seed(std::atoi(argv[1]));
  for (int left = std::atoi(argv[2]); left > 0; --left) {
    one_of<void (*)()>({launch<unsigned char, 64>, launch<unsigned, 80>, launch<uint4, 64>, launch_in_rows})();
  }
  std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
}

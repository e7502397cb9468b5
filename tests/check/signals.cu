// Volatile data and flags, locks, the rarer atomic operations, and the read-only path.
#include <cmath>

#include "scenario.h"

__global__ void add_quads(float4* sum) { atomicAdd(sum, make_float4(1, 1, 1, 1)); }
// expect: clean
SCENARIO(vector_atomics_in_two_streams) {
  Buffer<float4> sum(1);
  Stream first, second;
  add_quads<<<1, 32, 0, first>>>(sum);
  add_quads<<<1, 32, 0, second>>>(sum);
  cudaDeviceSynchronize();
}

__global__ void add_quads_in_block(float4* sum) {
  atomicAdd_block(sum, make_float4(1, 1, 1, 1));  // <- vector_atomic_scope_too_narrow
}
// expect: race
SCENARIO(vector_atomic_scope_too_narrow) { add_quads_in_block<<<2, 32>>>(Buffer<float4>(1)); }

__global__ void add_pair(float2* sums, int index) {
  atomicAdd(sums + index, make_float2(1, 1));  // <- vector_atomic_leaps, <- vector_atomic_unwritten
}
// expect: out-of-bounds
SCENARIO(vector_atomic_leaps) {
  Buffer<float2> a(8), b(8);
  add_pair<<<1, 1>>>(a, b.data - a.data);
}
// expect: uninitialized
SCENARIO(vector_atomic_unwritten) { add_pair<<<1, 1>>>(Buffer<float2>(1, false), 0); }

__global__ void count_volatile(volatile int* total) {
  *total = *total + 1;  // <- volatile_update, <- volatile_update_in_two_streams
}
// expect: race
SCENARIO(volatile_update) { count_volatile<<<2, 1>>>(Buffer<int>(1)); }
// expect: race
SCENARIO(volatile_update_in_two_streams) {
  Buffer<int> total(1);
  Stream first, second;
  count_volatile<<<1, 1, 0, first>>>(total);
  count_volatile<<<1, 1, 0, second>>>(total);
  cudaDeviceSynchronize();
}

__global__ void reverse_volatile(int* out) {
  __shared__ volatile int tile[64];
  tile[threadIdx.x] = threadIdx.x;                   // <- volatile_between_warps, <- faulty_then_correct
  out[threadIdx.x] = tile[(threadIdx.x + 32) % 64];  // <- volatile_between_warps
}
// expect: race
SCENARIO(volatile_between_warps) { reverse_volatile<<<1, 64>>>(Buffer<int>(64)); }

// The flag and the data share an allocation, and the flag is read once more after the loop.
__global__ void hand_over(volatile int* words, bool fences) {
  if (blockIdx.x == 0) {
    words[1] = 7;  // <- volatile_data_unfenced
    if (fences) __threadfence();
    words[0] = 1;
  } else {
    while (words[0] == 0) {
    }
    __threadfence();
    words[2] = words[1] + words[0];  // <- volatile_data_unfenced
  }
}
// expect: clean
SCENARIO(volatile_data_behind_flag) { hand_over<<<2, 1>>>(Buffer<int>(3), true); }
__global__ void read_without_fence(int* flag, volatile int* data, int* out) {
  if (blockIdx.x == 0) {
    *data = 7;
    __threadfence();
    atomicExch(flag, 1);
    return;
  }
  for (int tries = 0; tries < 2000 && atomicExch(flag, 0) == 0; ++tries) {
  }
  *out = *data;
}
// expect: clean
SCENARIO(volatile_load_needs_no_fence) { read_without_fence<<<2, 1>>>(Buffer<int>(1), Buffer<int>(1), Buffer<int>(1)); }
// expect: race
SCENARIO(volatile_data_unfenced) { hand_over<<<2, 1>>>(Buffer<int>(3), false); }

__global__ void poll_for_block(volatile int* flag, int* rounds) {
  __shared__ int is_set;
  if (blockIdx.x == 0) {
    *flag = 1;
    return;
  }
  for (bool is_done = false; !is_done;) {
    if (threadIdx.x == 0) is_set = *flag;
    __syncthreads();
    is_done = is_set != 0;
    __syncthreads();
    ++rounds[threadIdx.x];
  }
}
// expect: clean
SCENARIO(one_thread_polls_for_all) { poll_for_block<<<2, 64>>>(Buffer<int>(1), Buffer<int>(64)); }

__global__ void sum_in_last_block(volatile int* sums, unsigned* done, int* total) {
  sums[blockIdx.x] = blockIdx.x;
  __threadfence();
  if (atomicInc(done, gridDim.x) != gridDim.x - 1) return;
  for (unsigned block = 0; block < gridDim.x; ++block) *total += sums[block];
}
// expect: clean
SCENARIO(last_block_reads_volatile) {
  sum_in_last_block<<<4, 1>>>(Buffer<int>(4), Buffer<unsigned>(1), Buffer<int>(1));
}

// The blocks run in order, so happens-before alone finds neither mistake.
__global__ void deposit(int* mutex, volatile int* balance, int unacquiring, int unreleasing) {
  while (atomicCAS(mutex, 0, 1) != 0) {
  }
  if (blockIdx.x != unacquiring) __threadfence();
  *balance = *balance + 1;  // <- first_owner_unfenced, <- last_owner_unfenced
  if (blockIdx.x != unreleasing) __threadfence();
  *static_cast<volatile int*>(mutex) = 0;
}
// expect: clean
SCENARIO(volatile_under_lock) { deposit<<<3, 40>>>(Buffer<int>(1), Buffer<int>(1), -1, -1); }
// expect: race
SCENARIO(first_owner_unfenced) { deposit<<<3, 1>>>(Buffer<int>(1), Buffer<int>(1), 0, -1); }
// expect: race
SCENARIO(last_owner_unfenced) { deposit<<<3, 1>>>(Buffer<int>(1), Buffer<int>(1), -1, 2); }

__global__ void write_then_load(int* data, const int* same, int* out) {
  data[threadIdx.x] = 1;  // <- read_only_load_after_write
  __syncthreads();
  out[threadIdx.x] = __ldg(same + 63 - threadIdx.x);  // <- read_only_load_after_write
}
// expect: race
SCENARIO(read_only_load_after_write) {
  Buffer<int> data(64), out(64);
  write_then_load<<<1, 64>>>(data, data, out);
}

__global__ void double_in_place(int* data) { data[threadIdx.x] = 2 * __ldg(data + threadIdx.x); }
// expect: clean
SCENARIO(read_only_load_before_write) { double_in_place<<<1, 64>>>(Buffer<int>(64)); }

// As a compiler widens three loads. The fourth word is another thread's, or beyond the end.
__global__ void sum_three(int* out, int words) {
  extern __shared__ __align__(16) int tile[];
  if (threadIdx.x < 3) tile[threadIdx.x] = 1;
  __syncthreads();
  if (threadIdx.x == 32 && words > 3) tile[3] = 1;
  int a, b, c, d;
  const unsigned address = __cvta_generic_to_shared(tile);
  asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(address));  // <- widened_load_needs_more
  out[threadIdx.x] = a + b + c;
}
// expect: clean
SCENARIO(widened_loads) {
  for (const int words : {3, 4}) sum_three<<<1, 64, 4 * words>>>(Buffer<int>(64), words);
}
// expect: out-of-bounds
SCENARIO(widened_load_needs_more) { sum_three<<<1, 2, 8>>>(Buffer<int>(2), 2); }

__global__ void reuse_tile(int* out, int rounds) {
  __shared__ int tile[64];
  for (int round = 0; round < rounds; ++round) {
    tile[threadIdx.x] = round;  // <- race_across_rounds
    __syncthreads();
    out[threadIdx.x] += tile[63 - threadIdx.x];  // <- race_across_rounds
  }
}
// expect: race
SCENARIO(race_across_rounds) { reuse_tile<<<1, 64>>>(Buffer<int>(64), 2); }

__global__ void times_four(const unsigned* in, unsigned* out) {
  *out = *in * 4;  // <- unwritten_byte_shifted
}
// expect: uninitialized
SCENARIO(unwritten_byte_shifted) {
  Buffer<unsigned> in(1, false), out(1);
  cudaMemset(in, 0, 3);
  times_four<<<1, 1>>>(in, out);
}

__global__ void sum_from_nothing(const float* in, float* out, int count, bool is_stored) {
  float sum;
  asm volatile("" : "=f"(sum));
  for (int i = 0; i < count; ++i) sum += in[i];  // <- unset_register
  if (is_stored) *out = sum;
}
// expect: uninitialized
SCENARIO(unset_register) { sum_from_nothing<<<1, 1>>>(Buffer<float>(8), Buffer<float>(1), 8, true); }
// expect: clean
SCENARIO(unset_register_dropped) {
  sum_from_nothing<<<1, 1>>>(Buffer<float>(8), Buffer<float>(1), 8, false);
}

template <bool kTriggers>
__global__ void produce(int* data) {
  if (kTriggers) cudaTriggerProgrammaticLaunchCompletion();
  data[threadIdx.x] = 5;  // <- read_before_grid_wait, <- early_read_in_graph, <- read_only_load_after_grid_wait
}

enum class Reading { Early,
                     Late,
                     ReadOnly };

// One thread waits for the whole block.
__global__ void consume(const int* older, int* data, int* out, Reading reading) {
  int value = __ldg(older + threadIdx.x);
  if (reading == Reading::Early) value += data[threadIdx.x];  // <- read_before_grid_wait, <- early_read_in_graph
  if (threadIdx.x == 40) cudaGridDependencySynchronize();
  __syncthreads();
  if (reading == Reading::ReadOnly) value += __ldg(data + threadIdx.x);  // <- read_only_load_after_grid_wait
  out[threadIdx.x] = value + data[63 - threadIdx.x];
}

void launch_dependent(Reading reading, bool host_waits = false, bool triggers = true) {
  Buffer<int> older(64), data(64), out(64);
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  cudaMemset(older, 0, sizeof(int));  // each launch also waits for the default stream
  cudaLaunchAttribute overlap{cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{1, 64, 0, stream, &overlap, 1};
  (triggers ? produce<true> : produce<false>)<<<1, 64, 0, stream>>>(data);
  if (host_waits) cudaStreamSynchronize(stream);
  cudaLaunchKernelEx(&config, consume, older.data, data.data, out.data, reading);
  cudaDeviceSynchronize();
  cudaStreamDestroy(stream);
}
// expect: clean
SCENARIO(reads_after_grid_wait) {
  launch_dependent(Reading::Late);
  launch_dependent(Reading::Early, true);
  launch_dependent(Reading::Early, false, false);
}
// expect: race
SCENARIO(read_before_grid_wait) { launch_dependent(Reading::Early); }
// expect: race
SCENARIO(read_only_load_after_grid_wait) { launch_dependent(Reading::ReadOnly); }

// With the consumer first, only the graph's second launch has it after the producer.
void capture_dependent(Reading reading, bool is_consumer_first) {
  Buffer<int> older(64), data(64), out(64);
  Stream stream;
  cudaLaunchAttribute overlap{cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{1, 64, 0, stream, &overlap, 1};
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  if (!is_consumer_first) produce<true><<<1, 64, 0, stream>>>(data);
  cudaLaunchKernelEx(&config, consume, older.data, data.data, out.data, reading);
  if (is_consumer_first) produce<true><<<1, 64, 0, stream>>>(data);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph);
  for (int round = 0; round < 2; ++round) cudaGraphLaunch(executable, stream);
}
// expect: race
SCENARIO(early_read_in_graph) { capture_dependent(Reading::Early, false); }
// expect: clean
SCENARIO(graph_reads_after_grid_wait) {
  capture_dependent(Reading::Late, false);
  capture_dependent(Reading::Early, true);
}

// Rows 0 and 1 are wholly masked, and row 1 is not stored.
__global__ void weigh_rows(float* weights, float masked) {
  __shared__ float shifted[32];
  const float score = threadIdx.x < 2 ? masked : threadIdx.x;
  shifted[threadIdx.x] = score - fmaxf(score, masked * 2);  // makes a NaN
  __syncthreads();
  if (threadIdx.x != 30) weights[threadIdx.x] = expf(shifted[31 - threadIdx.x]);
}
// expect: clean
SCENARIO(masked_row) { weigh_rows<<<1, 32>>>(Buffer<float>(32), -INFINITY); }
// expect: clean
SCENARIO(nan_from_input) { weigh_rows<<<1, 32>>>(Buffer<float>(32), NAN); }

// expect: race
SCENARIO(faulty_then_correct) {
  Buffer<int> made(64, false);
  reverse_volatile<<<1, 64>>>(made);
  double_in_place<<<1, 64>>>(made);
}

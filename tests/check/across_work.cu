// What orders streams, host threads and child grids. Every wait is bounded. Host code here has no
// std::atomic, volatile variables or guarded statics, which would give its threads the benefit of the doubt.
// nvcc: -arch=sm_90 -rdc=true -lcudadevrt
#include <cuda.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "scenario.h"

constexpr int kTries = 1'000'000;

__global__ void fill(int* data, int value) {
  data[threadIdx.x] = value;  // <- flag_before_data <- threads_take_other_locks <- thread_unlocks_before_it_waits <- siblings_in_two_streams <- parent_reads_childs_result <- reused_after_one_meeting
}
__global__ void twice(const int* in, int* out) {
  out[threadIdx.x] = 2 * in[threadIdx.x];  // <- flag_before_data <- launch_before_barrier
}

__device__ void wait_for(volatile int* flag, int value) {
  for (int tries = 0; tries < kTries && *flag < value; ++tries) __nanosleep(20'000);
}

// Streams

__global__ void set_flag(volatile int* flag) { *flag = 1; }
__global__ void await_flag(int* flag) { wait_for(flag, 1); }

enum class Setter { Kernel,
                    KernelTooEarly,
                    Fill };
void pass_by_flag(Setter setter) {
  Buffer<int> data(32), out(32), flag(1);
  Stream first, second, third;
  cudaEvent_t event;
  cudaEventCreate(&event);
  await_flag<<<1, 1, 0, second>>>(flag);
  cudaEventRecord(event, second);
  cudaStreamWaitEvent(third, event);
  twice<<<1, 32, 0, third>>>(data, out);
  if (setter == Setter::KernelTooEarly) set_flag<<<1, 1, 0, first>>>(flag);
  fill<<<1, 32, 0, first>>>(data, 1);
  if (setter == Setter::Kernel) set_flag<<<1, 1, 0, first>>>(flag);
  if (setter == Setter::Fill) cudaMemsetAsync(flag, 1, 4, first);
}
// expect: clean
SCENARIO(flag_after_data) { pass_by_flag(Setter::Kernel); }
// expect: clean
SCENARIO(flag_set_by_fill) { pass_by_flag(Setter::Fill); }
// expect: race
SCENARIO(flag_before_data) { pass_by_flag(Setter::KernelTooEarly); }

enum Omits { kNothing,
             kFirstBarrier,
             kSecondBarrier };
__global__ void produce(int* data, volatile int* flags, Omits omits) {
  data[blockIdx.x * 64 + threadIdx.x] = 1;  // <- producer_lacks_barrier <- consumer_lacks_barrier
  if (omits != kFirstBarrier) __syncthreads();
  if (threadIdx.x != 0) return;
  __threadfence();
  flags[blockIdx.x] = 1;
}
__global__ void consume(const int* data, int* flags, int* out, Omits omits) {
  if (threadIdx.x == 0) {
    wait_for(flags + blockIdx.x, 1);
    __threadfence();
  }
  if (omits != kSecondBarrier) __syncthreads();
  out[blockIdx.x * 64 + threadIdx.x] = data[blockIdx.x * 64 + threadIdx.x];  // <- producer_lacks_barrier <- consumer_lacks_barrier
}
// More releases than a launch numbers.
void pass_within_kernels(Omits omits, int blocks = 300) {
  Buffer<int> data(blocks * 64), out(blocks * 64), flags(blocks);
  Stream first, second;
  consume<<<blocks, 64, 0, second>>>(data, flags, out, omits);
  produce<<<blocks, 64, 0, first>>>(data, flags, omits);
}
// expect: clean
SCENARIO(kernels_pass_tiles) { pass_within_kernels(kNothing); }
// expect: race
SCENARIO(producer_lacks_barrier) { pass_within_kernels(kFirstBarrier); }
// expect: race
SCENARIO(consumer_lacks_barrier) { pass_within_kernels(kSecondBarrier); }

__device__ void meet(int* arrivals) {
  __threadfence();
  atomicAdd(arrivals, 1);
  wait_for(arrivals, 2);
  __threadfence();
}
__global__ void exchange(int* buffers, int* arrivals, int* sums, int rank, bool meets_again) {
  meet(arrivals);
  sums[rank] = buffers[1 - rank];  // <- reused_after_one_meeting
  if (meets_again) meet(arrivals + 1);
}
void exchange_and_reuse(bool meets_again) {
  Buffer<int> buffers(2), arrivals(2), sums(2);
  Stream streams[2];
  for (int rank : {0, 1}) fill<<<1, 1, 0, streams[rank]>>>(buffers + rank, 1);
  for (int rank : {0, 1}) exchange<<<1, 1, 0, streams[rank]>>>(buffers, arrivals, sums, rank, meets_again);
  for (int rank : {0, 1}) fill<<<1, 1, 0, streams[rank]>>>(buffers + rank, 2);
}
// expect: race
SCENARIO(reused_after_one_meeting) { exchange_and_reuse(false); }
// expect: clean
SCENARIO(reused_after_two_meetings) { exchange_and_reuse(true); }

__global__ void count_blindly(int* data, int* count, int value) {
  if (value == 1) *data = value;  // <- count_that_nobody_reads
  __threadfence();
  atomicAdd(count, 1);
  __threadfence();
  if (value == 2) data[threadIdx.x] += value;  // <- count_that_nobody_reads
}
// expect: race
SCENARIO(count_that_nobody_reads) {
  Buffer<int> data(1), count(1);
  Stream first, second;
  count_blindly<<<1, 1, 0, first>>>(data, count, 1);
  usleep(100'000);
  count_blindly<<<1, 1, 0, second>>>(data, count, 2);
}

__global__ void fill_and_store_flag(int* data, int* flag) {
  *data = 1;
  __threadfence();
  *flag = 1;
}
// expect: clean
SCENARIO(stream_waits_for_value) {
  Buffer<int> data(1), out(1), flag(1);
  Stream first, second;
  void* wait = nullptr;
  cudaGetDriverEntryPointByVersion("cuStreamWaitValue32", &wait, 12000, cudaEnableDefault);
  reinterpret_cast<decltype(&cuStreamWaitValue32)>(wait)(second, reinterpret_cast<CUdeviceptr>(flag.data), 1, CU_STREAM_WAIT_VALUE_EQ);
  twice<<<1, 1, 0, second>>>(data, out);
  fill_and_store_flag<<<1, 1, 0, first>>>(data, flag);
}

// expect: clean
SCENARIO(host_passes_flag_on) {
  Buffer<int> data(32), out(32);
  Stream first, second;
  int* flag;
  cudaMallocHost(&flag, 4);
  *flag = 0;
  fill<<<1, 32, 0, first>>>(data, 1);
  set_flag<<<1, 1, 0, first>>>(flag);
  for (int tries = 0; tries < kTries && *const_cast<volatile int*>(flag) == 0; ++tries) usleep(100);
  twice<<<1, 32, 0, second>>>(data, out);
  cudaFreeHost(flag);
}

__global__ void read_last(const int* in, int count, int* out) {
  *out = in[count - 1];  // <- pageable_copy_in_flight
}
void upload_and_read(int count, bool waits) {
  Buffer<int> data(count), out(1);
  Stream stream;
  const std::vector<int> host(count);
  cudaMemcpy(data, host.data(), count * sizeof(int), cudaMemcpyHostToDevice);  // <- pageable_copy_in_flight
  if (waits) cudaStreamSynchronize(nullptr);
  read_last<<<1, 1, 0, stream>>>(data, count, out);
}
// expect: race
SCENARIO(pageable_copy_in_flight) { upload_and_read(1 << 18, false); }
// expect: clean
SCENARIO(pageable_copy_waited_for) { upload_and_read(1 << 18, true); }
// expect: clean
SCENARIO(small_pageable_copy) { upload_and_read(256, false); }

// Host threads. The second starts its work well after the first has ended its own.

enum class Guard { SameLock,
                   OtherLock,
                   LockForLaunch,
                   Semaphore,
                   WholeDevice };
struct Worker {
  int* data;
  int number;
  Guard guard;
};
pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
sem_t first_is_done;
bool first_has_ended = false;  // for timing alone: its accesses are relaxed

void* work(void* argument) {
  const auto [data, number, guard] = *static_cast<Worker*>(argument);
  while (number == 1 && !__atomic_load_n(&first_has_ended, __ATOMIC_RELAXED)) usleep(1000);
  const bool locks_it = guard <= Guard::LockForLaunch;
  pthread_mutex_t* lock = &locks[guard == Guard::OtherLock ? number : 0];
  if (locks_it) pthread_mutex_lock(lock);
  if (guard == Guard::Semaphore && number == 1) sem_wait(&first_is_done);
  if (guard == Guard::WholeDevice) cudaDeviceSynchronize();
  {
    Stream stream;
    fill<<<1, 32, 0, stream>>>(data, number + 1);
    if (guard == Guard::LockForLaunch) pthread_mutex_unlock(lock);
    cudaStreamSynchronize(stream);
  }
  if (guard == Guard::WholeDevice) cudaDeviceSynchronize();
  if (guard < Guard::LockForLaunch) pthread_mutex_unlock(lock);
  if (guard == Guard::Semaphore) sem_post(&first_is_done);
  __atomic_store_n(&first_has_ended, true, __ATOMIC_RELAXED);
  return nullptr;
}
void share_scratch(Guard guard) {
  Buffer<int> data(32);
  sem_init(&first_is_done, 0, 0);
  Worker workers[2] = {{data, 0, guard}, {data, 1, guard}};
  pthread_t threads[2];
  for (int i : {0, 1}) pthread_create(&threads[i], nullptr, work, &workers[i]);
  for (pthread_t thread : threads) pthread_join(thread, nullptr);
  fill<<<1, 32, 0, Stream()>>>(data, 3);
}
// expect: clean
SCENARIO(threads_take_one_lock) { share_scratch(Guard::SameLock); }
// expect: clean
SCENARIO(threads_pass_a_semaphore) { share_scratch(Guard::Semaphore); }
// expect: clean
SCENARIO(threads_wait_for_the_device) { share_scratch(Guard::WholeDevice); }
// expect: race
SCENARIO(threads_take_other_locks) { share_scratch(Guard::OtherLock); }
// expect: race
SCENARIO(thread_unlocks_before_it_waits) { share_scratch(Guard::LockForLaunch); }

// Child grids

__global__ void write_then_launch(int* data, int* out, bool synchronises) {
  data[threadIdx.x] = 1;  // <- launch_before_barrier
  if (synchronises) __syncthreads();
  if (threadIdx.x == 0) twice<<<1, 64>>>(data, out);
}
// expect: race
SCENARIO(launch_before_barrier) { write_then_launch<<<1, 64>>>(Buffer<int>(64), Buffer<int>(64), false); }
// expect: clean
SCENARIO(launch_after_barrier) { write_then_launch<<<1, 64>>>(Buffer<int>(64), Buffer<int>(64), true); }

__global__ void launch_then_read(int* data, int* out) {
  fill<<<1, 1>>>(data, 1);
  *out = *data;  // <- parent_reads_childs_result
}
// expect: race
SCENARIO(parent_reads_childs_result) { launch_then_read<<<1, 1>>>(Buffer<int>(1), Buffer<int>(1)); }

__global__ void delegate(int* data, int value) { fill<<<1, 32, 0, cudaStreamFireAndForget>>>(data, value); }

enum Between { kOneStream,
               kEvent,
               kTail,
               kNoOrder };
__global__ void launch_siblings(int* data, Between between) {
  cudaStream_t first, second;
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
  delegate<<<1, 1, 0, first>>>(data, 1);
  if (between == kEvent) {
    cudaEvent_t event;
    cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    cudaEventRecord(event, first);
    cudaStreamWaitEvent(second, event, 0);
  }
  delegate<<<1, 1, 0, between == kOneStream ? first : between == kTail ? cudaStreamTailLaunch
                                                                       : second>>>(data, 2);
}
// expect: clean
SCENARIO(siblings_in_order) {
  Buffer<int> data(32);
  for (Between between : {kOneStream, kEvent, kTail}) launch_siblings<<<1, 1>>>(data, between);
  fill<<<1, 32>>>(data, 3);
}
// expect: race
SCENARIO(siblings_in_two_streams) { launch_siblings<<<1, 1>>>(Buffer<int>(32), kNoOrder); }

__global__ void count_down(int* data, int rounds) {
  if (threadIdx.x == 0 && rounds > 0) count_down<<<1, 64, 0, cudaStreamTailLaunch>>>(data, rounds - 1);
  data[(threadIdx.x + rounds) % 64] += 1;
}
// expect: clean
SCENARIO(chain_of_tail_launches) { count_down<<<1, 64>>>(Buffer<int>(64), 50); }

// Enough locks that their clocks are no longer joined. The last thread to come is the careless one.
__global__ void take_hashed_locks(int* words, int* data, int* count, int careless) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned bucket = thread * 2654435761U % 997;
  for (int tries = 0, is_done = 0; tries < kTries && !is_done; ++tries) {
    if (atomicCAS(&words[bucket], 0, 1) != 0) continue;
    __threadfence();
    data[bucket] += 1;  // <- many_locks_and_a_stray_write
    __threadfence();
    if (atomicAdd(count, 1) < 0) __trap();
    atomicExch(&words[bucket], 0);
    is_done = 1;
  }
  if (thread == careless) data[bucket + 1] = 0;  // <- many_locks_and_a_stray_write
}
// expect: clean
SCENARIO(many_locks) { take_hashed_locks<<<64, 256>>>(Buffer<int>(997), Buffer<int>(998), Buffer<int>(1), -1); }
// expect: race
SCENARIO(many_locks_and_a_stray_write) { take_hashed_locks<<<64, 256>>>(Buffer<int>(997), Buffer<int>(998), Buffer<int>(1), 60 * 256); }

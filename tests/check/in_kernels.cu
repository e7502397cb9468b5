// Mistakes within one launch, and correct kernels that resemble them.
#include "scenario.h"

constexpr unsigned kAll = 0xffffffff;

__global__ void choose(int* a, int* b, int offset) {
  int* chosen = threadIdx.x % 2 ? a : b;
  chosen[threadIdx.x + offset] = 1;  // <- bounds_of_chosen_pointer
}
// expect: out-of-bounds
SCENARIO(bounds_of_chosen_pointer) {
  Buffer<int> a(128), b(1024);
  choose<<<1, 32>>>(a, b, b.data - a.data);
}

__global__ void through_table(int** table, int index) {
  table[0][index] = 1;  // <- bounds_of_loaded_pointer
}
// expect: out-of-bounds
SCENARIO(bounds_of_loaded_pointer) {
  Buffer<int> a(128), b(128);
  Buffer<int*> table(1);
  cudaMemcpy(table, &a.data, sizeof a.data, cudaMemcpyHostToDevice);
  through_table<<<1, 1>>>(table, b.data - a.data);
}

__global__ void backwards(int* end, int* one_based) {
  end[-1 - int(threadIdx.x)] = one_based[threadIdx.x + 1];
}
// expect: clean
SCENARIO(pointers_just_outside) {
  Buffer<int> a(128), b(128);
  backwards<<<1, 128>>>(a + 128, b - 1);
}

__global__ void read_shifted(const int* origin, int shift, int* out) {
  out[threadIdx.x] = origin[shift + threadIdx.x];  // <- inner_pointer_overruns
}
// expect: clean
SCENARIO(origin_in_other_allocation) {
  Buffer<int> before(128), image(128), out(32);
  read_shifted<<<1, 32>>>(before + 64, image.data - (before.data + 64), out);
}
// expect: out-of-bounds
SCENARIO(inner_pointer_overruns) {
  Buffer<int> image(128), out(32);
  read_shifted<<<1, 32>>>(image + 64, 33, out);
}

__global__ void fill_dynamic(int* out) {
  extern __shared__ int words[];
  words[threadIdx.x] = 1;  // <- dynamic_shared_too_small
  __syncthreads();
  out[threadIdx.x] = words[0];
}
// expect: out-of-bounds
SCENARIO(dynamic_shared_too_small) { fill_dynamic<<<1, 64, 64>>>(Buffer<int>(64)); }

__device__ int first_table[8], second_table[8];
__global__ void fill_tables() {
  first_table[threadIdx.x] = 1;  // <- bounds_of_variable
  second_table[0] = 1;
}
// expect: out-of-bounds
SCENARIO(bounds_of_variable) { fill_tables<<<1, 9>>>(); }

__global__ void use_heap(int* out, int index, bool frees_first) {
  volatile int* block = static_cast<int*>(malloc(12));
  if (frees_first) free(const_cast<int*>(block));
  block[index] = 1;  // <- bounds_on_heap <- freed_on_heap
  if (!frees_first) free(const_cast<int*>(block));
}
// expect: out-of-bounds
SCENARIO(bounds_on_heap) { use_heap<<<1, 1>>>(nullptr, 3, false); }
// expect: use-after-free
SCENARIO(freed_on_heap) { use_heap<<<1, 1>>>(nullptr, 0, true); }

__global__ void shift_bytes(unsigned char* bytes, int distance) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned char value = bytes[max(i - distance, 0)];  // <- bytes_between_blocks
  __syncthreads();
  bytes[i] = value + 1;  // <- bytes_between_blocks
}
// expect: race
SCENARIO(bytes_between_blocks) { shift_bytes<<<2, 64>>>(Buffer<unsigned char>(128), 1); }
// expect: clean
SCENARIO(bytes_of_one_word) { shift_bytes<<<3, 33>>>(Buffer<unsigned char>(99), 0); }

__global__ void count_at_once(int* out) {
  __shared__ int total;
  if (threadIdx.x == 0) total = 0;  // <- atomic_beside_store
  atomicAdd(&total, 1);             // <- atomic_beside_store
  __syncthreads();
  *out = total;
}
// expect: race
SCENARIO(atomic_beside_store) { count_at_once<<<1, 64>>>(Buffer<int>(1)); }

__global__ void count_in_block_scope(int* total) {
  atomicAdd_block(total, 1);  // <- atomic_scope_too_narrow
}
// expect: race
SCENARIO(atomic_scope_too_narrow) { count_in_block_scope<<<2, 32>>>(Buffer<int>(1)); }
// expect: clean
SCENARIO(atomic_scope_wide_enough) { count_in_block_scope<<<1, 64>>>(Buffer<int>(1)); }

template <bool kIsWide>
__global__ void last_block(int* parts, unsigned* done, int* out) {
  __shared__ bool is_last;
  parts[blockIdx.x * blockDim.x + threadIdx.x] = 1;  // <- fence_scope_too_narrow
  kIsWide ? __threadfence() : __threadfence_block();
  __syncthreads();
  if (threadIdx.x == 0) is_last = atomicAdd(done, 1) == gridDim.x - 1;
  __syncthreads();
  __threadfence();
  if (is_last) out[threadIdx.x] = parts[threadIdx.x];  // <- fence_scope_too_narrow
}
// expect: race
SCENARIO(fence_scope_too_narrow) {
  last_block<false><<<4, 64>>>(Buffer<int>(256), Buffer<unsigned>(1), Buffer<int>(64));
}
// expect: clean
SCENARIO(fences_in_a_million_threads) {
  last_block<true><<<4096, 256>>>(Buffer<int>(1 << 20), Buffer<unsigned>(1), Buffer<int>(256));
}

__global__ void take_tickets(unsigned* done, unsigned resetting) {
  if (atomicAdd(done, 1) == resetting) *done = 0;  // <- reset_before_last_ticket
}
// expect: clean
SCENARIO(reset_with_last_ticket) { take_tickets<<<64, 128>>>(Buffer<unsigned>(1), 64 * 128 - 1); }
// expect: race
SCENARIO(reset_before_last_ticket) { take_tickets<<<1, 32>>>(Buffer<unsigned>(1), 16); }

__global__ void multiply_atomically(float* product) {
  int* word = reinterpret_cast<int*>(product);
  int found = *word;
  for (int expected = ~found; found != expected;) {
    expected = found;
    found = atomicCAS(word, expected, __float_as_int(__int_as_float(expected) * 2 + 1));
  }
}
// expect: clean
SCENARIO(swap_loop_starts_with_plain_load) { multiply_atomically<<<2, 32>>>(Buffer<float>(1)); }

__global__ void raise_to(int* word) {
  for (int tries = 0; tries < 100; ++tries) {
    const int found = *word;
    if (atomicCAS(word, found, max(found, int(blockIdx.x))) == found) return;
  }
}
// expect: clean
SCENARIO(swap_reads_anew) { raise_to<<<4, 1>>>(Buffer<int>(1)); }

__global__ void swap_once(int* word) {
  const int found = *word;            // <- swap_without_retry
  atomicCAS(word, found, found + 1);  // <- swap_without_retry
}
// expect: race
SCENARIO(swap_without_retry) { swap_once<<<1, 32>>>(Buffer<int>(1)); }

__global__ void count_after_own_store(int* total) {
  if (threadIdx.x == 0) *total = 0;  // <- crowd_beside_store
  __syncwarp(threadIdx.x == 16 ? 1 << 16 : kAll ^ 1 << 16);
  atomicAdd(total, 1);  // <- crowd_beside_store
}
// expect: race
SCENARIO(crowd_beside_store) { count_after_own_store<<<1, 32>>>(Buffer<int>(1)); }

__global__ void fence_on_one_side(int* parts, unsigned* done, int* out) {
  parts[blockIdx.x] = 1;  // <- reader_lacks_fence
  __threadfence();
  if (atomicAdd(done, 1) == gridDim.x - 1) *out = parts[0];  // <- reader_lacks_fence
}
// expect: race
SCENARIO(reader_lacks_fence) {
  fence_on_one_side<<<2, 1>>>(Buffer<int>(2), Buffer<unsigned>(1), Buffer<int>(1));
}

__global__ void swap_in_halves(int* out, int distance) {
  __shared__ int slots[32];
  slots[threadIdx.x] = threadIdx.x;  // <- syncwarp_too_narrow
  __syncwarp(threadIdx.x < 16 ? 0xffff : 0xffff0000);
  out[threadIdx.x] = slots[threadIdx.x ^ distance];  // <- syncwarp_too_narrow
}
// expect: race
SCENARIO(syncwarp_too_narrow) { swap_in_halves<<<1, 32>>>(Buffer<int>(32), 16); }
// expect: clean
SCENARIO(syncwarp_wide_enough) { swap_in_halves<<<1, 32>>>(Buffer<int>(32), 8); }

__global__ void overwrite_while_read(int* out, int rounds) {
  __shared__ int slots[32];
  int value = threadIdx.x;
  for (int round = 0; round < rounds; ++round) {
    slots[threadIdx.x] = value;  // <- second_syncwarp_missing
    __syncwarp();
    value += slots[threadIdx.x ^ 1];  // <- second_syncwarp_missing
  }
  out[threadIdx.x] = value;
}
// expect: race
SCENARIO(second_syncwarp_missing) { overwrite_while_read<<<1, 32>>>(Buffer<int>(32), 2); }

__device__ void copy_async(int* to, const int* from) {
  const unsigned address = __cvta_generic_to_shared(to);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(address), "l"(from));  // <- wrong_group
  asm volatile("cp.async.commit_group;" ::: "memory");
}
__global__ void read_stage(const int* in, int* out, int stage) {
  __shared__ int stages[2][32];
  copy_async(&stages[0][threadIdx.x], in);
  copy_async(&stages[1][threadIdx.x], in);
  asm volatile("cp.async.wait_group 1;" ::: "memory");
  out[threadIdx.x] = stages[stage][threadIdx.x];  // <- wrong_group
  asm volatile("cp.async.wait_all;" ::: "memory");
}
// expect: race
SCENARIO(wrong_group) { read_stage<<<1, 32>>>(Buffer<int>(1), Buffer<int>(32), 1); }
// expect: clean
SCENARIO(right_group) { read_stage<<<1, 32>>>(Buffer<int>(1), Buffer<int>(32), 0); }

__global__ void store_after_arriving(int* out) {
  __shared__ unsigned long long word;
  __shared__ int slots[64];
  const unsigned barrier = __cvta_generic_to_shared(&word);
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 64;" ::"r"(barrier) : "memory");
  __syncthreads();
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier) : "memory");
  slots[threadIdx.x] = 1;  // <- store_after_arrival
  asm volatile("{ .reg .pred p; W: mbarrier.test_wait.parity.shared.b64 p, [%0], 0; @!p bra W; }" ::"r"(barrier) : "memory");
  out[threadIdx.x] = slots[63 - threadIdx.x];  // <- store_after_arrival
}
// expect: race
SCENARIO(store_after_arrival) { store_after_arriving<<<1, 64>>>(Buffer<int>(64)); }

__global__ void sum_through_tile(const int* in, int* out) {
  __shared__ int tile[64];
  tile[threadIdx.x] = in[threadIdx.x];  // <- unwritten_through_shared
  __syncthreads();
  if (threadIdx.x < 32) out[threadIdx.x] = tile[threadIdx.x] + tile[threadIdx.x + 32];
}
// expect: uninitialized
SCENARIO(unwritten_through_shared) {
  Buffer<int> in(64, false), out(32);
  cudaMemset(in, 0, 64);
  sum_through_tile<<<1, 64>>>(in, out);
}

__global__ void count_up(int* total) {
  atomicAdd(total, 1);  // <- unwritten_counter
}
// expect: uninitialized
SCENARIO(unwritten_counter) { count_up<<<1, 32>>>(Buffer<int>(1, false)); }

__global__ void sum_some(const int* in, int* out, int count) {
  int value = *const_cast<const volatile int*>(in + threadIdx.x);
  for (int distance = 16; distance > 0; distance /= 2) {
    const int other = __shfl_down_sync(kAll, value, distance);
    if (threadIdx.x + distance < count) value += other;
  }
  if (threadIdx.x == 0) *out = value;
}
// expect: clean
SCENARIO(unwritten_but_dropped) {
  Buffer<int> in(32, false), out(1);
  cudaMemset(in, 0, 20 * sizeof(int));
  sum_some<<<1, 32>>>(in, out, 20);
}

struct Padded {
  char tag;
  short count;
  char flag;
  int value;
};
__global__ void set_fields(Padded* items) {
  Padded& item = items[threadIdx.x];
  item.tag = item.flag = item.count = item.value = threadIdx.x;
}
__global__ void mirror_items(const Padded* in, Padded* out) {
  __shared__ Padded tile[32];
  tile[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = tile[31 - threadIdx.x];
}
// expect: clean
SCENARIO(padding_through_shared) {
  Buffer<Padded> in(32, false), out(32, false);
  set_fields<<<1, 32>>>(in);
  mirror_items<<<1, 32>>>(in, out);
}

__global__ void vote_with_masks(int* out) {
  out[threadIdx.x] = __ballot_sync(threadIdx.x < 16 ? 0xffff : kAll, 1);  // <- masks_disagree
}
// expect: bad-warp-mask
SCENARIO(masks_disagree) { vote_with_masks<<<1, 32>>>(Buffer<int>(32)); }

__global__ void wait_for_absent(int* out, int count) {
  int value = threadIdx.x;
  if (threadIdx.x < count) value = __shfl_sync(kAll, value, 0);  // <- mask_names_absent_lanes
  __syncthreads();                                               // <- mask_names_absent_lanes
  out[threadIdx.x] = value;
}
// expect: bad-warp-mask
SCENARIO(mask_names_absent_lanes) { wait_for_absent<<<1, 32>>>(Buffer<int>(32), 16); }

__global__ void wait_apart() {
  if (threadIdx.x < 32) {
    asm volatile("bar.sync 1, 64;");  // <- barriers_never_fill
  } else {
    asm volatile("bar.sync 2, 64;");  // <- barriers_never_fill
  }
}
// expect: deadlock
SCENARIO(barriers_never_fill) { wait_apart<<<1, 64>>>(); }

__global__ void shuffle_or_sync(int* out, int count) {
  int value = threadIdx.x;
  if (threadIdx.x < count) value = __shfl_sync(kAll, value, 0);  // <- operations_differ
  out[threadIdx.x] = value;
  __syncwarp();  // <- operations_differ
}
// expect: bad-warp-mask
SCENARIO(operations_differ) { shuffle_or_sync<<<1, 32>>>(Buffer<int>(32), 16); }

__global__ void keep_blocks(void** kept) {
  kept[threadIdx.x] = malloc(8);  // <- heap_leak
}
// expect: leak
SCENARIO(heap_leak) { keep_blocks<<<1, 4>>>(Buffer<void*>(4)); }

__global__ void __cluster_dims__(2, 1, 1) read_neighbour(int* out, bool waits) {
  __shared__ int value;
  value = blockIdx.x;
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
  const int* other = static_cast<int*>(__cluster_map_shared_rank(&value, 1));
  out[blockIdx.x] = *other;  // <- neighbour_may_have_exited
  if (!waits) return;
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
}
// expect: use-after-free
SCENARIO(neighbour_may_have_exited) { read_neighbour<<<2, 1>>>(Buffer<int>(2), false); }
// expect: clean
SCENARIO(neighbour_waits) { read_neighbour<<<2, 1>>>(Buffer<int>(2), true); }

// Enough threads and locks that their clocks are no longer joined.
constexpr int kLockers = 48 * 256, kLocks = 1024;
__global__ void add_under_locks(int* locks, int* sums, int wrong_one) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  for (unsigned round = 0; round < 3; ++round) {
    const unsigned bucket = (thread * 3 + round) * 2654435761u >> 22;
    // The lock beyond the last is free, and has been released by many.
    int* lock = locks + (thread == wrong_one && round == 0 ? kLocks : bucket);
    while (atomicCAS(lock, 0, 1) != 0) {
    }
    __threadfence();
    sums[bucket] += thread;  // <- wrong_lock_late
    __threadfence();
    atomicExch(lock, 0);
  }
  if (threadIdx.x != 0 || blockIdx.x > 2) return;
  __threadfence();
  atomicExch(locks + kLocks, 0);
}
// expect: race
SCENARIO(wrong_lock_late) {
  add_under_locks<<<kLockers / 256, 256>>>(Buffer<int>(kLocks + 1), Buffer<int>(kLocks), kLockers - 9);
}
// expect: clean
SCENARIO(right_locks) {
  add_under_locks<<<kLockers / 256, 256>>>(Buffer<int>(kLocks + 1), Buffer<int>(kLocks), -1);
}

// Warps 1 to 4 read the tile, and warp 0 waits for `waited` of them before it writes again.
__global__ void wait_for_readers(int* out, unsigned waited) {
  __shared__ int tile[32];
  const int warp = threadIdx.x / 32;
  if (warp == 0) tile[threadIdx.x] = 1;
  __syncthreads();
  if (warp != 0) out[threadIdx.x] = tile[threadIdx.x % 32];  // <- middle_reader_not_awaited
  const int count = 32 * (__popc(waited) + 1);
  if (waited >> warp & 1) asm volatile("bar.arrive 1, %0;" ::"r"(count) : "memory");
  if (warp != 0) return;
  asm volatile("bar.sync 1, %0;" ::"r"(count) : "memory");
  *static_cast<volatile int*>(&tile[threadIdx.x]) = 2;  // <- middle_reader_not_awaited
}
// expect: race
SCENARIO(middle_reader_not_awaited) { wait_for_readers<<<1, 160>>>(Buffer<int>(160), 0b11010); }
// expect: clean
SCENARIO(all_readers_awaited) { wait_for_readers<<<1, 160>>>(Buffer<int>(160), 0b11110); }

__global__ void signal_by_one_flag(int* parts, volatile int* flag, bool counts) {
  if (blockIdx.x < 2) {
    parts[blockIdx.x] = 1;  // <- two_writers_set_one_flag
    __threadfence();
    if (counts)
      atomicAdd(const_cast<int*>(flag), 1);
    else
      *flag = 2;
    return;
  }
  while (*flag != 2) {
  }
  __threadfence();
  parts[2] = parts[0] + parts[1];  // <- two_writers_set_one_flag
}
// expect: race
SCENARIO(two_writers_set_one_flag) { signal_by_one_flag<<<3, 1>>>(Buffer<int>(3), Buffer<int>(1), false); }
// expect: clean
SCENARIO(two_writers_count) { signal_by_one_flag<<<3, 1>>>(Buffer<int>(3), Buffer<int>(1), true); }

// The flags and the sum are in one array.
__global__ void pass_the_baton(volatile int* words, bool adds_early) {
  if (adds_early) words[0] = words[0] + 1;  // <- volatile_data_among_flags
  if (blockIdx.x != 0)
    while (words[blockIdx.x] == 0) {
    }
  __threadfence();
  if (!adds_early) words[0] = words[0] + 1;
  __threadfence();
  words[blockIdx.x + 1] = 1;
}
// expect: race
SCENARIO(volatile_data_among_flags) { pass_the_baton<<<4, 1>>>(Buffer<int>(5), true); }
// expect: clean
SCENARIO(volatile_data_after_its_flag) { pass_the_baton<<<4, 1>>>(Buffer<int>(5), false); }

__global__ void keep_best(volatile int* best, const int* in, int count) {
  for (int i = 0; i < count; ++i) {
    const int value = in[i] + threadIdx.x;
    if (value > *best) *best = value;  // <- volatile_maximum_in_loop
  }
}
// expect: race
SCENARIO(volatile_maximum_in_loop) { keep_best<<<1, 64>>>(Buffer<int>(1), Buffer<int>(8), 8); }

__global__ void lock_for_block(int* lock, int* data, int lacks_acquire, int lacks_release) {
  if (threadIdx.x == 0) {
    while (atomicOr(lock, 2) & 2) {
    }
    if (blockIdx.x != lacks_acquire) __threadfence();
  }
  __syncthreads();
  if (threadIdx.x != 0) data[threadIdx.x] += 1;  // <- first_block_lacks_acquire <- last_block_lacks_release
  __syncthreads();
  if (threadIdx.x != 0) return;
  if (blockIdx.x != lacks_release) __threadfence();
  atomicAnd(lock, ~2);
}
// expect: race
SCENARIO(first_block_lacks_acquire) { lock_for_block<<<3, 64>>>(Buffer<int>(1), Buffer<int>(64), 0, -1); }
// expect: race
SCENARIO(last_block_lacks_release) { lock_for_block<<<3, 64>>>(Buffer<int>(1), Buffer<int>(64), -1, 2); }
// expect: clean
SCENARIO(blocks_take_a_lock) { lock_for_block<<<3, 64>>>(Buffer<int>(1), Buffer<int>(64), -1, -1); }

__global__ void multiply_tiles(int* out, int rounds) {
  __shared__ int left[64], right[64];
  for (int round = 0; round < rounds; ++round) {
    left[threadIdx.x] = round;       // <- two_tiles_lack_one_barrier
    right[threadIdx.x] = round + 1;  // <- two_tiles_lack_one_barrier
    __syncthreads();
    out[threadIdx.x] += left[63 - threadIdx.x] * right[63 - threadIdx.x];  // <- two_tiles_lack_one_barrier
  }
}
// expect: race
SCENARIO(two_tiles_lack_one_barrier) { multiply_tiles<<<1, 64>>>(Buffer<int>(64), 2); }

__global__ void meet_poles(double* out, float zero) {
  out[0] = logf(zero);
  out[1] = exp(zero + 800.0);
  out[2] = zero == 0 ? -INFINITY : logf(zero + 1);
}
// expect: clean
SCENARIO(poles) { meet_poles<<<1, 1>>>(Buffer<double>(3), 0); }

template <bool kAdds, class Word>
__global__ void store_nibbles(Word* word) {
  const Word mask = ~(15u << threadIdx.x * 4), bits = threadIdx.x << threadIdx.x * 4;
  for (Word expected = *word, found;; expected = found) {  // <- swap_adds_to_unwritten
    found = atomicCAS(word, expected, Word(kAdds ? expected + 1 : (expected & mask) | bits));
    if (found == expected) return;
  }
}
// expect: clean
SCENARIO(swaps_fill_a_word) {
  store_nibbles<false><<<1, 8>>>(Buffer<unsigned>(1, false).data);
  store_nibbles<false><<<1, 4>>>(Buffer<unsigned short>(1, false).data);
}
// expect: uninitialized
SCENARIO(swap_adds_to_unwritten) { store_nibbles<true><<<1, 8>>>(Buffer<unsigned>(1, false).data); }

__global__ void sum_in_last_block(volatile int* parts, unsigned* done) {
  parts[blockIdx.x] = 1 + blockIdx.x;
  __threadfence();
  if (atomicInc(done, gridDim.x) != gridDim.x - 1) return;
  int sum = 0;
  for (unsigned block = 0; block < gridDim.x; ++block) sum += parts[block];
  parts[0] = sum;
}
// expect: clean
SCENARIO(last_block_stores_where_it_read) { sum_in_last_block<<<4, 1>>>(Buffer<int>(4), Buffer<unsigned>(1)); }

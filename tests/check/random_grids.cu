// Launches whose indices are drawn at random, so that a mistake often lies in a few blocks alone,
// and launches whose verdict depends on their values. The findings and their counts must not depend
// on whether a dry run, an earlier launch or the screen has judged them first.
#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <utility>

constexpr int kBends = 13, kTests = 5, kTile = 64;

// Keeps the compiler from computing all the cases and then selecting one.
__host__ __device__ bool is(int value, int wanted) {
  if (value != wanted) return false;
  asm volatile("");
  return true;
}

struct Index {
  int start, x, y, thread, round;
  int bend, operand;
  int bias;

  __host__ __device__ int at(int block_x, int block_y, int t, int r) const {
    const int i = 0U + start + block_x * x + block_y * y + t * thread + r * round;
    if (is(bend, 1)) return i < operand ? i : operand;
    if (is(bend, 2)) return i > operand ? i : operand;
    if (is(bend, 3)) return i / operand;
    if (is(bend, 4)) return i % operand;
    if (is(bend, 5)) return i & (operand - 1);
    if (is(bend, 6)) return i ^ operand;
    if (is(bend, 7)) return i | block_y * operand;
    if (is(bend, 8)) return i >> operand % 7;
    if (is(bend, 9)) return i + block_x * block_y * (operand % 3) * 40;
    if (is(bend, 10)) return (i * 3LL + operand) >> 26;
    if (is(bend, 11)) return static_cast<int>(i % 4096 * 0.5f);
    if (is(bend, 12)) return operand == block_x + block_y ? i + 1 : i;
    return i;
  }
};

enum Action { kStore,
              kUpdate,
              kAdd,
              kStoreAndLoad,
              kThroughTile,
              kActions };

struct Plan {
  Index read, write, tested;
  int test, limit, rounds, action;

  __host__ __device__ bool takes_part(int x, int y, int t, int r) const {
    const int i = tested.at(x, y, t, r);
    if (is(test, 1)) return i < limit;
    if (is(test, 2)) return i != limit;
    if (is(test, 3)) return static_cast<unsigned>(i) >= static_cast<unsigned>(limit);
    return !is(test, 4) || i == limit;
  }
};

__global__ void walk(const Plan plan, const int* in, int* out) {
  __shared__ volatile int tile[kTile];
  const int x = blockIdx.x, y = blockIdx.y, t = threadIdx.x;
#pragma unroll 1
  for (int r = 0; r < plan.rounds; ++r) {
    if (!plan.takes_part(x, y, t, r)) continue;
    const int to = plan.write.at(x, y, t, r) - plan.write.bias;
    int value = in[plan.read.at(x, y, t, r) - plan.read.bias] * 7 + (x * 64 + y) * 64 + t;
    if (plan.action == kThroughTile) {
      tile[to & (kTile - 1)] = value;
    } else if (plan.action == kAdd) {
      atomicAdd(&out[to], 1);
    } else {
#pragma unroll 1
      for (int again = plan.action == kStoreAndLoad ? 0 : 1; again < 2; ++again) {
        if (again == 1 && plan.action != kStore) value += out[to];
        out[to] = value;
      }
    }
  }
}

constexpr int kMoves = 4;

struct Move {
  int from, to;  // strides in the tile, or in global memory if negative
  int shift, value, threads;
  bool syncs;
};
struct Moves {
  Move all[kMoves];
  int filled, kept, use;
};

// Some of the values are unwritten, and some stores are unordered but agree.
__global__ void exchange(const __grid_constant__ Moves moves, int* flags, int* out) {
  __shared__ int tile[2 * kTile];
  extern __shared__ char bytes[];
  const int t = threadIdx.x;
  if (t < moves.filled) tile[t] = tile[t + kTile] = t / 48;
  if (t < moves.filled) bytes[t] = 1;
  __syncthreads();
  int held = bytes[t];
#pragma unroll 1
  for (const Move& move : moves.all) {
    if (move.from >= 0) held = tile[t * move.from % kTile + move.shift];
    if (move.syncs) __syncthreads();
    const int value = move.value == 0 ? held : move.value == 1 ? 1
                                           : move.value == 2   ? blockIdx.x
                                                               : t / 40;
    if (t < move.threads && move.to >= 0) tile[t * move.to % kTile + move.shift] = value;
    if (t < move.threads && move.to < 0) flags[t * ~move.to % kTile] = value;
    __syncthreads();
  }
  if (moves.use == 1) held = __shfl_down_sync(~0U, held, 1);
  if (moves.use == 2 && t % 32 < 20) held = __shfl_down_sync(0xfffff, held, 4);
  if (moves.use == 3 && t < moves.kept) atomicAdd(&tile[t], 1);
  if (moves.use == 4 && t < moves.kept && held > 5) flags[kTile] = 1;
  out[blockIdx.x * kTile + t] = t < moves.kept ? held + 1 : 0;
}

struct Lookup {
  int filled, shift;  // of the table
  bool syncs_before, syncs_after;
};

// Most of its addresses were loaded.
template <int kTable>
__global__ void look_up(const Lookup lookup, const int* indices, const int* in, int* out) {
  __shared__ int table[kTile];
  int own[8];
  const int t = threadIdx.x, i = blockIdx.x * kTile + t;
  if (kTable != 2 && t < lookup.filled) table[t] = 1;
#pragma unroll 1
  for (int k = 0; kTable == 2 && k < lookup.filled / 8; ++k) own[k] = 1;
  if (lookup.syncs_before) __syncthreads();
  const unsigned index = indices[i];
  int value = in[static_cast<int>(index)];
  if (kTable == 0) value += table[index % kTile + lookup.shift];
  if (kTable == 1) atomicAdd(&table[index % kTile], 1);
  if (kTable == 2) value += own[index % 8];
  if (lookup.syncs_after) __syncthreads();
  out[i] = value + i + (kTable == 1 ? table[t] : 0);
}

// Each block waits for the sum of those before it, as in a scan with look-back. Forms 0 and 1 are
// correct, and the others race.
__global__ void look_back(int form, int* sums, int* data) {
  if (threadIdx.x != 0) return;
  int sum = 1, *own = &sums[blockIdx.x];
  if (blockIdx.x != 0) {
    do asm volatile("ld.relaxed.gpu.s32 %0, [%1];" : "=r"(sum) : "l"(own - 1) : "memory");
    while (sum == 0);
  }
  if (is(form, 2)) data[blockIdx.x + 1] = data[blockIdx.x] + 1;
  if (is(form, 3)) *own = 0;
  if (is(form, 4)) *static_cast<volatile int*>(data) = sum;
  if (is(form, 5) && blockIdx.x != 0) sum += own[-1];
  if (is(form, 6)) *own = sum + 1;
  if (is(form, 1)) *static_cast<volatile int*>(own) = sum + 1;
  if (form != 1 && form != 6) asm volatile("st.relaxed.gpu.s32 [%0], %1;" ::"l"(own), "r"(sum + 1) : "memory");
}

std::mt19937 dice;
// A report leaves out an unwritten value whose load also races, in any launch.
bool has_races = false;
int one_of(std::initializer_list<int> choices) { return choices.begin()[dice() % choices.size()]; }

int* allocate(int count, int written) {
  int* data = nullptr;
  cudaMalloc(&data, count * sizeof(int));
  cudaMemset(data, 1, written * sizeof(int));
  return data;
}

// Each step goes past all that the ones before it reach, but for one if `is_uneven`.
Index draw_index(dim3 grid, int threads, int rounds, bool is_uneven) {
  Index index{.thread = one_of({1, 1, 1, -1})};
  std::pair<int*, int> steps[] = {{&index.x, grid.x}, {&index.y, grid.y}, {&index.round, rounds}};
  std::shuffle(std::begin(steps), std::end(steps), dice);
  int reach = threads;
  for (const auto [step, count] : steps) {
    *step = is_uneven && step == &index.x ? reach + one_of({-1, -1, 3, -reach}) : reach;
    reach = std::max(reach, *step * count);
    *step *= one_of({1, 1, 1, -1});
  }
  index.start = one_of({0, 0, 5, -100, reach, reach});
  index.operand = one_of({5, 256, 1024, 1000, reach, reach / 2 + 1, reach / 3 + 1});
  return index;
}

// Gives the elements from the least to the greatest that the launch reaches.
int measure(const Plan& plan, Index& index, dim3 grid, int threads) {
  int least = INT_MAX, most = INT_MIN;
  for (unsigned block = 0; block < grid.x * grid.y; ++block) {
    for (int step = 0; step < threads * plan.rounds; ++step) {
      const int x = block % grid.x, y = block / grid.x, t = step % threads, r = step / threads;
      if (!plan.takes_part(x, y, t, r)) continue;
      least = std::min(least, index.at(x, y, t, r));
      most = std::max(most, index.at(x, y, t, r));
    }
  }
  index.bias = least;
  return least <= most ? most - least + 1 : 1;
}

// Each copy races with a launch in another stream just if that touches its bytes. None changes a
// value.
void probe(int* in, int in_size, int* out, int out_size, int* blank, cudaStream_t stream) {
  if (!has_races || std::min(in_size, out_size) < 32) return;
  const auto place = [](int size, int part) { return size / 8 * part + dice() % (size / 8 - 2); };
  for (int part = 0; part < 8; ++part) {
    cudaMemsetAsync(in + place(in_size, part), 1, 3 * sizeof(int), stream);
    cudaMemcpyAsync(blank, out + place(out_size, part), 3 * sizeof(int), cudaMemcpyDeviceToDevice, stream);
  }
}

// At most one thing is wrong, so that nothing else raises a doubt.
enum Flaw { kUnwrittenInput,
            kUnwrittenOutput,
            kBlankOutput,
            kUnwrittenLater,
            kUnevenWrites,
            kShortInput,
            kShortOutput,
            kInPlace,
            kMovedLater,
            kFlaws };

void launch_walk(cudaStream_t own, cudaStream_t other) {
  const int threads = one_of({32, 40}), flaw = has_races ? dice() % (2 * kFlaws) : dice() % kUnevenWrites;
  const dim3 grid = dice() % 2 != 0 ? dim3(one_of({5, 17, 40})) : dim3(one_of({3, 6}), one_of({3, 4}));
  Plan plan{.rounds = one_of({1, 1, 2}), .action = static_cast<int>(dice() % kActions)};
  plan.read = draw_index(grid, threads, plan.rounds, dice() % 3 == 0);
  plan.write = draw_index(grid, threads, plan.rounds, flaw == kUnevenWrites);
  plan.tested = draw_index(grid, threads, plan.rounds, dice() % 3 == 0);
  if (flaw >= kFlaws || dice() % 4 == 0) {
    Index& bent = dice() % 2 == 0 ? plan.read : plan.tested;
    bent.bend = dice() % kBends;
    if (&bent == &plan.tested || dice() % 4 == 0) plan.test = 1 + dice() % (kTests - 1);
    if (dice() % 4 == 0) plan.tested.start = INT_MAX - dice() % 1000;
  }
  // Some cases are computed whether they are taken or not, and their guards would cut the grid up.
  for (Index* index : {&plan.read, &plan.write, &plan.tested}) {
    if (index->bend == 0) index->operand = 1 << 24, index->start += index->start < 1 << 20 ? 1 << 20 : 0;
  }
  plan.limit = plan.tested.at(dice() % grid.x, dice() % grid.y, dice() % threads, 0);
  if (flaw == kInPlace) plan.read = plan.write;
  int reads = measure(plan, plan.read, grid, threads), writes = measure(plan, plan.write, grid, threads);
  if (flaw == kInPlace) writes = std::max(writes, 2 * reads);
  // With room around them, wrong addresses show in the probes.
  if (flaw >= kFlaws) plan.read.bias -= reads, reads *= 3;

  // Memory that has been written whole counts so for good.
  const int in_size = std::max(1, reads - (flaw == kShortInput) + (flaw == kUnwrittenLater));
  const int out_size = std::max(1, writes - (flaw == kShortOutput));
  const int in_written = in_size - (flaw == kUnwrittenInput || flaw == kUnwrittenLater);
  const int out_written = flaw == kBlankOutput ? 0 : out_size - (flaw == kUnwrittenOutput);
  int *in = allocate(in_size, in_written), *out = allocate(out_size, out_written), *blank = allocate(4096, 0);
  cudaDeviceSynchronize();
  const int* from = flaw == kInPlace ? out + one_of({0, out_size / 2, out_size / 2 - 1, out_size / 2 - 1}) : in;
  const auto launch = [&] { walk<<<grid, threads, 0, own>>>(plan, from, out); };
  launch();
  if (flaw == kMovedLater) plan.write.bias -= 1;
  if (flaw == kUnwrittenLater) cudaMemcpyAsync(in + in_size / 2, blank, sizeof(int), cudaMemcpyDeviceToDevice, own);
  cudaDeviceSynchronize();
  launch();
  if (flaw >= kFlaws) probe(in, in_size, out, out_size, blank, other);
  for (int* data : {in, out, blank}) cudaFree(data);
}

void launch_exchange() {
  Moves moves{.filled = one_of({kTile, kTile, 48, 10}), .kept = one_of({kTile, 48, 16, 10, 0})};
  moves.use = dice() % 5;
  for (Move& move : moves.all) {
    move = {one_of({-1, 1, 1, 0}), one_of({1, 1, 1, 0, 2, -1, -2, -3}), one_of({0, 0, 1, kTile}),
            one_of({0, 0, 1, 1, 1, 1, 2, 3}), one_of({kTile, kTile, 32, 10, 0}), !has_races || dice() % 8 != 0};
    // Whether unwritten values agree is left to chance.
    if (move.value == 0 && move.to != 1 && (moves.filled != kTile || !move.syncs)) move.value = 1;
  }
  const int blocks = one_of({1, 2});
  int *flags = allocate(kTile + 1, one_of({0, kTile})), *out = allocate(blocks * kTile, 0);
  exchange<<<blocks, kTile, kTile>>>(moves, flags, out);
  cudaFree(flags);
  cudaFree(out);
}

template <int kTable>
void launch_look_up(cudaStream_t own, cudaStream_t other) {
  constexpr int kThreads = 2 * kTile, kSize = 1500;
  const auto rarely = [] { return dice() % 16 == 0; };
  const Lookup lookup{rarely() ? kTile - 1 : kTile, has_races && rarely(), !has_races || !rarely(), !has_races || !rarely()};
  int drawn[kThreads];
  for (int& index : drawn) index = dice() % kSize;
  if (has_races && rarely()) drawn[dice() % kThreads] = one_of({-1, kSize, kSize + 40});
  const int written = rarely() || (!has_races && dice() % 4 == 0) ? kSize - 100 : kSize;
  int *indices = allocate(kThreads, 0), *in = allocate(kSize, written);
  int *out = allocate(kThreads, 0), *blank = allocate(4096, 0);
  cudaMemcpy(indices, drawn, sizeof drawn, cudaMemcpyHostToDevice);
  cudaDeviceSynchronize();
  const bool is_in_place = has_races && rarely();
  look_up<kTable><<<2, kTile, 256, own>>>(lookup, indices, in, is_in_place ? in : out);
  if (written == kSize && !is_in_place) probe(in, kSize, out, kThreads, blank, other);
  for (int* data : {indices, in, out, blank}) cudaFree(data);
}

void launch_look_back() {
  constexpr int kBlocks = 5;
  int *sums = allocate(kBlocks, 0), *data = allocate(kBlocks + 1, kBlocks + 1);
  cudaMemset(sums, 0, kBlocks * sizeof(int));
  look_back<<<kBlocks, 32>>>(dice() % 7, sums, data);
  cudaFree(sums);
  cudaFree(data);
}

// A seed, the number of launches, and whether they may race or overrun.
int main(int, char** argv) {
  has_races = std::atoi(argv[3]) != 0;
  dice.seed(std::atoi(argv[1]));
  cudaStream_t streams[2];
  for (cudaStream_t& stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  constexpr decltype(&launch_walk) kLookUps[] = {launch_look_up<0>, launch_look_up<1>, launch_look_up<2>};
  for (int left = std::atoi(argv[2]); left > 0; --left) {
    if (left % 24 == 0) launch_look_back();
    if (left % 6 == 0) launch_exchange();
    if (left % 6 == 1) kLookUps[dice() % 3](streams[0], streams[1]);
    if (left % 6 > 1) launch_walk(streams[0], streams[1]);
  }
  std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
}

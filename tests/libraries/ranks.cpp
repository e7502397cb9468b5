// NCCL between several ranks: `ranks SCENARIO threads|processes COUNT`, or `ranks
// one-thread|maker`. Each rank compares its results with what the host computes, and prints what it
// saw.
#include <cuda_runtime.h>
#include <nccl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

#define MUST(...) require((__VA_ARGS__) == 0, __LINE__)

static void require(bool holds, int line) {
  if (holds) return;
  std::fprintf(stderr, "line %d failed\n", line);
  _exit(1);
}

// Longer than what ranks exchange at a time, and odd.
constexpr int kCount = 300001;

static int term(int rank, int i) { return (i * 7 + rank * 13) % 23 - 9; }

struct Rank {
  void allocate() {
    MUST(cudaSetDevice(rank));
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    MUST(cudaMalloc(&in, size * kCount * sizeof(int)));
    MUST(cudaMalloc(&out, size * kCount * sizeof(int)));
    std::vector<int> terms(size * kCount);
    for (int i = 0; i < size * kCount; ++i) terms[i] = term(rank, i);
    MUST(cudaMemcpy(in, terms.data(), terms.size() * sizeof(int), cudaMemcpyHostToDevice));
    MUST(cudaDeviceSynchronize());
  }

  template <class T = int, class Want>
  void expect(int line, int count, Want want) const {
    std::vector<T> got(count);
    MUST(cudaStreamSynchronize(stream));
    MUST(cudaMemcpy(got.data(), out, count * sizeof(T), cudaMemcpyDeviceToHost));
    for (int i = 0; i < count; ++i) require(got[i] == static_cast<T>(want(i)), line);
  }
  int sum(int i) const {
    int total = 0;
    for (int other = 0; other < size; ++other) total += term(other, i);
    return total;
  }
  ncclResult_t all_reduce(int count = kCount) const {
    return ncclAllReduce(in, out, count, ncclInt, ncclSum, comm, stream);
  }
  void report() const {
    const cudaError_t status = cudaStreamSynchronize(stream);
    ncclResult_t pending;
    MUST(ncclCommGetAsyncError(comm, &pending));
    std::printf("rank %d: stream %d, communicator %d\n", rank, status, pending);
  }

  int rank, size;
  ncclComm_t comm = nullptr;
  cudaStream_t stream = nullptr;
  int *in = nullptr, *out = nullptr;
};

static void collectives(Rank& r) {
  const int n = kCount, root = r.size - 1, own = r.rank * n;
  const auto gathered = [](int i) { return term(i / n, i % n); };
  MUST(r.all_reduce());
  r.expect(__LINE__, n, [&](int i) { return r.sum(i); });
  MUST(ncclAllReduce(r.out, r.out, n, ncclInt, ncclAvg, r.comm, r.stream));
  r.expect(__LINE__, n, [&](int i) { return r.sum(i); });
  MUST(ncclReduce(r.in, r.rank == root ? r.out : nullptr, n, ncclInt, ncclProd, root, r.comm,
                  r.stream));
  r.expect(__LINE__, r.rank == root ? n : 0, [&](int i) {
    int product = 1;
    for (int other = 0; other < r.size; ++other) product *= term(other, i);
    return product;
  });
  MUST(ncclReduceScatter(r.in, r.out, n, ncclInt, ncclSum, r.comm, r.stream));
  r.expect(__LINE__, n, [&](int i) { return r.sum(own + i); });
  MUST(ncclBroadcast(r.in, r.out, n, ncclInt, root, r.comm, r.stream));
  r.expect(__LINE__, n, [&](int i) { return term(root, i); });
  MUST(ncclAllGather(r.in, r.out, n, ncclInt, r.comm, r.stream));
  r.expect(__LINE__, r.size * n, gathered);
  MUST(ncclAlltoAll(r.in, r.out, n, ncclInt, r.comm, r.stream));
  r.expect(__LINE__, r.size * n, [&](int i) { return term(i / n, own + i % n); });
  MUST(ncclGather(r.in, r.out, n, ncclInt, root, r.comm, r.stream));
  r.expect(__LINE__, r.rank == root ? r.size * n : 0, gathered);
  MUST(ncclScatter(r.in, r.out, n, ncclInt, root, r.comm, r.stream));
  r.expect(__LINE__, n, [&](int i) { return term(root, own + i); });

  // Each rank weighs its own halves: 2 x (1, 2, 3...).
  const __half two = 2.0f, weight = static_cast<float>(r.rank + 1);
  ncclRedOp_t weighted;
  MUST(cudaMemcpyAsync(r.out, &two, sizeof two, cudaMemcpyHostToDevice, r.stream));
  MUST(ncclRedOpCreatePreMulSum(&weighted, const_cast<__half*>(&weight), ncclHalf,
                                ncclScalarHostImmediate, r.comm));
  MUST(ncclAllReduce(r.out, r.out, 1, ncclHalf, weighted, r.comm, r.stream));
  r.expect<__half>(__LINE__, 1, [&](int) { return static_cast<float>(r.size * (r.size + 1)); });

  // A ring, twice from a graph, with the receive in a stream of its own.
  cudaStream_t side;
  cudaGraph_t graph;
  cudaGraphExec_t ring;
  const int next = (r.rank + 1) % r.size, last = (r.rank + root) % r.size;
  const auto pass_on = [&](cudaStream_t receiving) {
    MUST(ncclGroupStart());
    MUST(ncclSend(r.in, n, ncclInt, next, r.comm, r.stream));
    MUST(ncclRecv(r.out, n, ncclInt, last, r.comm, receiving));
    MUST(ncclGroupEnd());
  };
  MUST(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
  pass_on(side);
  MUST(cudaStreamSynchronize(side));
  r.expect(__LINE__, n, [&](int i) { return term(last, i); });
  MUST(cudaStreamBeginCapture(r.stream, cudaStreamCaptureModeThreadLocal));
  pass_on(r.stream);
  MUST(ncclAllReduce(r.out, r.out, n, ncclInt, ncclSum, r.comm, r.stream));
  MUST(cudaStreamEndCapture(r.stream, &graph));
  MUST(cudaGraphInstantiate(&ring, graph));
  for (int i = 0; i < 2; ++i) MUST(cudaGraphLaunch(ring, r.stream));
  r.expect(__LINE__, n, [&](int i) { return r.sum(i); });

  // Even and odd ranks, each in reverse.
  ncclComm_t part;
  MUST(ncclCommSplit(r.comm, r.rank % 2, -r.rank, &part, nullptr));
  MUST(ncclBroadcast(r.in, r.out, n, ncclInt, 0, part, r.stream));
  r.expect(__LINE__, n, [&](int i) { return term(root - (root + r.rank) % 2, i); });
  MUST(ncclCommDestroy(part));
  r.report();
  MUST(ncclCommDestroy(r.comm));
}

static void other_counts(Rank& r) {
  MUST(r.all_reduce(r.rank == 1 ? 8 : 16));
  r.report();
}

static void other_collectives(Rank& r) {
  MUST(r.rank == 0 ? r.all_reduce(8) : ncclBcast(r.out, 8, ncclInt, 0, r.comm, r.stream));
  r.report();
}

static void both_send(Rank& r) {
  MUST(ncclSend(r.in, 8, ncclInt, 1 - r.rank, r.comm, r.stream));
  r.report();
}

static void crossed_communicators(Rank& r) {
  Rank other = r;
  MUST(ncclCommSplit(r.comm, 0, r.rank, &other.comm, nullptr));
  MUST((r.rank == 0 ? r : other).all_reduce(8));
  MUST((r.rank == 0 ? other : r).all_reduce(8));
  std::printf("rank %d: stream %d\n", r.rank, cudaStreamSynchronize(r.stream));
}

static void one_leaves(Rank& r) {
  if (r.rank == 1) return MUST(ncclCommDestroy(r.comm));
  MUST(r.all_reduce());
  r.report();
}

// The survivors notice as programs that tolerate faults do, and go on without it.
static void one_dies(Rank& r) {
  if (r.rank == r.size - 1) raise(SIGKILL);
  ncclResult_t pending;
  MUST(ncclCommGetAsyncError(r.comm, &pending));
  pending = r.all_reduce();  // the other survivor may have noticed already
  for (; pending == ncclSuccess; usleep(1000)) MUST(ncclCommGetAsyncError(r.comm, &pending));
  MUST(pending != ncclRemoteError);
  ncclComm_t rest;
  MUST(ncclCommShrink(r.comm, &--r.size, 1, &rest, nullptr, NCCL_SHRINK_ABORT));
  MUST(ncclCommAbort(r.comm));
  r.comm = rest;
  MUST(r.all_reduce());
  r.expect(__LINE__, kCount, [&](int i) { return r.sum(i); });
  r.report();
}

static void one_thread() {
  Rank ranks[] = {{0, 2}, {1, 2}};
  ncclComm_t comms[2];
  MUST(ncclCommInitAll(comms, 2, nullptr));
  for (Rank& r : ranks) r.allocate();
  MUST(ncclGroupStart());
  for (Rank& r : ranks) {
    r.comm = comms[r.rank];
    r.stream = nullptr;  // that of the communicator's GPU, whichever is current
    MUST(r.all_reduce());
  }
  MUST(ncclGroupEnd());
  for (Rank& r : ranks) {
    MUST(cudaSetDevice(r.rank));
    r.expect(__LINE__, kCount, [&](int i) { return r.sum(i); });
    r.report();
    MUST(ncclCommDestroy(r.comm));
  }
}

// Rank 1 makes the id and hands it over, but ends without joining.
static void maker_dies() {
  int to_rank[2], to_maker[2];
  ncclUniqueId id;
  char signal = 0;
  MUST(pipe(to_rank) | pipe(to_maker));
  if (fork() == 0) {
    MUST(ncclGetUniqueId(&id));
    _exit(write(to_rank[1], &id, sizeof id) < 0 || read(to_maker[0], &signal, 1) < 0);
  }
  MUST(read(to_rank[0], &id, sizeof id) != sizeof id);
  ncclComm_t comm;
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  ncclResult_t state = ncclCommInitRankConfig(&comm, 2, id, 0, &config);
  MUST(state != ncclInProgress || write(to_maker[1], &signal, 1) != 1);
  for (; state == ncclInProgress; usleep(1000)) MUST(ncclCommGetAsyncError(comm, &state));
  std::printf("communicator %d\n", state);
}

int main(int count, char** words) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  if (count == 2) return std::string(words[1]) == "maker" ? maker_dies() : one_thread(), 0;
  const std::map<std::string, void (*)(Rank&)> scenarios{{"collectives", collectives},
                                                         {"counts", other_counts},
                                                         {"kinds", other_collectives},
                                                         {"sends", both_send},
                                                         {"leaves", one_leaves},
                                                         {"dies", one_dies},
                                                         {"crossed", crossed_communicators}};
  const int size = std::atoi(words[3]);
  ncclUniqueId id;
  MUST(ncclGetUniqueId(&id));
  const auto play = [&](int rank) {
    Rank r{rank, size};
    r.allocate();
    MUST(ncclCommInitRank(&r.comm, size, id, rank));
    scenarios.at(words[1])(r);
  };
  std::vector<std::thread> threads;
  for (int rank = 0; rank < size; ++rank) {
    if (std::string(words[2]) == "threads") {
      threads.emplace_back(play, rank);
    } else if (fork() == 0) {
      return play(rank), 0;
    }
  }
  for (std::thread& thread : threads) thread.join();
  for (int status; wait(&status) > 0;) MUST(WIFEXITED(status) && WEXITSTATUS(status) != 0);
}

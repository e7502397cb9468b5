// A schedule seed decides the order of independent streams, and keeps every order that is asked
// for.
#include <atomic>
#include <set>

#include "fixture.h"

namespace {

constexpr int kSeeds = 10;

// `body` gives a number from 0 to 255.
std::vector<int> results_by_seed(const std::function<int()>& body, int seeds = kSeeds) {
  std::vector<int> results;
  for (int seed = 0; seed < seeds; ++seed) {
    const int status = status_of_child([&] {
      setenv("SOFTWARP_SCHEDULE_SEED", std::to_string(seed).c_str(), 1);
      const int result = body();
      if (testing::Test::HasFailure()) std::abort();
      std::exit(result);
    });
    EXPECT_TRUE(WIFEXITED(status));
    results.push_back(WEXITSTATUS(status));
  }
  return results;
}

std::set<int> distinct(const std::vector<int>& results) { return {results.begin(), results.end()}; }

// One stream counts to 3, and another copies the count.
int count_and_copy(bool waits, bool as_graph) {
  int* words = device_zero(2 * sizeof(int));
  const cudaKernel_t kernel = load();
  const cudaStream_t producer = new_stream();
  const cudaStream_t consumer = new_stream();
  cudaEvent_t event = nullptr;
  EXPECT_OK(cudaEventCreate(&event));
  const auto order = [&](cudaStream_t first, cudaStream_t second) {
    EXPECT_OK(cudaEventRecord(event, first));
    EXPECT_OK(cudaStreamWaitEvent(second, event));
  };
  if (as_graph) EXPECT_OK(cudaStreamBeginCapture(producer, cudaStreamCaptureModeGlobal));
  order(producer, consumer);
  EXPECT_OK(launch(kernel, words, 1, 3, 0, producer));
  if (waits) order(producer, consumer);
  EXPECT_OK(cudaMemcpyAsync(words + 1, words, sizeof(int), cudaMemcpyDefault, consumer));
  order(consumer, producer);
  if (as_graph) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    EXPECT_OK(cudaStreamEndCapture(producer, &graph));
    EXPECT_OK(cudaGraphInstantiate(&executable, graph, 0));
    EXPECT_OK(cudaGraphLaunch(executable, producer));
  }
  return fetch(words + 1);
}

TEST(Seeds, AMissingDependencyShowsUnderSome) {
  for (const bool as_graph : {false, true}) {
    EXPECT_EQ(distinct(results_by_seed([&] { return count_and_copy(false, as_graph); })),
              (std::set{0, 3}));
    EXPECT_EQ(distinct(results_by_seed([&] { return count_and_copy(true, as_graph); })),
              std::set{3});
  }
}

TEST(Seeds, WaitingForTheWrongStreamShowsUnderSome) {
  const auto body = [] {
    int* words = pinned_zeros(2);
    const cudaKernel_t kernel = load();
    const cudaStream_t other = new_stream();
    EXPECT_OK(launch(kernel, words, 1, 1, 0, new_stream()));
    EXPECT_OK(launch(kernel, words + 1, 1, 1, 0, other));
    while (cudaStreamQuery(other) == cudaErrorNotReady) usleep(100);
    return words[0];
  };
  EXPECT_EQ(distinct(results_by_seed(body)), (std::set{0, 1}));
}

TEST(Seeds, AHostThatPollsAndStreamsThatWaitForEachOtherGoOn) {
  const auto body = [] {
    int* words = pinned_zeros(2);
    const cudaKernel_t needs_two = load(ptx("sm_70",
                                            ".reg .pred q;\nagain: ld.volatile.global.u32 r, "
                                            "[d];\nsetp.lt.u32 q, r, 2;\n@q bra again;"));
    const cudaStream_t last = new_stream();
    EXPECT_OK(cuStreamWaitValue32(last, reinterpret_cast<CUdeviceptr>(words), 2, 0));
    EXPECT_OK(launch(load(), words + 1, 1, 1, 0, last));
    for (int i = 0; i < 2; ++i) EXPECT_OK(launch(needs_two, words, 1, 1, 0, new_stream()));
    while (std::atomic_ref(words[1]) == 0) usleep(1000);
    return words[0];
  };
  EXPECT_EQ(results_by_seed(body, 1), std::vector{2});
}

}  // namespace

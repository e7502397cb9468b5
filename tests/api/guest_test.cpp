// Signals, fork and exit while kernels and host functions run.
#include <atomic>
#include <csignal>
#include <thread>

#include "fixture.h"

namespace {

void wait_for(int* word) {
  while (std::atomic_ref(*word) == 0) std::this_thread::yield();
}

// Returns when both have begun.
void start_endless_work() {
  int* started = pinned_zeros(2);
  const cudaKernel_t kernel =
      load(ptx("sm_70", "again: ld.volatile.global.u32 r, [d];\nbra again;"));
  const auto endless = [](void* word) {
    std::atomic_ref(*static_cast<int*>(word)) = 1;
    while (true) pause();
  };
  EXPECT_OK(launch(kernel, started, 4, 32, 0, new_stream()));
  EXPECT_OK(cudaLaunchHostFunc(new_stream(), endless, started + 1));
  wait_for(started);
  wait_for(started + 1);
}

// To the process, as a terminal does.
void interrupt_soon() {
  std::thread([] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    usleep(10'000);
    kill(getpid(), SIGINT);
  }).detach();
}

TEST(Guest, EveryWayOutWorksWhileWorkRuns) {
  const auto from_a_host_function = [](int) {
    cudaLaunchHostFunc(new_stream(), [](void*) { std::exit(7); }, nullptr);
    while (true) pause();
  };
  void (*const ways[])(int) = {std::exit, _exit, std::quick_exit, from_a_host_function};
  for (const auto leave : ways) {
    const int status = status_of_child([&] {
      start_endless_work();
      leave(7);
    });
    EXPECT_EQ(status, W_EXITCODE(7, 0));
  }
}

TEST(Guest, CtrlCEndsAProgramThatWaits) {
  const int status = status_of_child([] {
    std::signal(SIGINT, SIG_DFL);
    start_endless_work();
    interrupt_soon();
    cudaDeviceSynchronize();
  });
  EXPECT_EQ(status, W_EXITCODE(0, SIGINT));
}

TEST(Guest, SignalsWaitForTheProgramsOwnThreads) {
  on_machine({}, [] {
    std::signal(SIGINT, SIG_DFL);
    start_endless_work();
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    pthread_sigmask(SIG_BLOCK, &interrupt, nullptr);
    kill(getpid(), SIGINT);
    EXPECT_EQ(sigwaitinfo(&interrupt, nullptr), SIGINT);
  });
}

TEST(Guest, AHandlerMayExitInTheMiddleOfACall) {
  for (int round = 0; round < 10; ++round) {
    const int status = status_of_child([] {
      static int* memory = nullptr;
      std::atexit([] { cudaFree(memory); });
      std::signal(SIGINT, [](int) { std::exit(7); });
      memory = device_zero();
      interrupt_soon();
      while (true) cudaDeviceSynchronize();
    });
    EXPECT_EQ(status, W_EXITCODE(7, 0));
  }
}

TEST(Guest, AChildThatIsForkedBeforeTheFirstCallHasItsOwnGpu) {
  on_machine({}, [] {
    const auto count = [] {
      int* counter = device_zero();
      EXPECT_OK(launch(load(), counter, 3, 5));
      EXPECT_EQ(fetch(counter), 15);
    };
    int version = 0;
    EXPECT_OK(cudaDriverGetVersion(&version));
    on_machine({}, count);
    count();
  });
}

TEST(Guest, ALaterChildIsRefusedAndTheParentGoesOn) {
  on_machine({}, [] {
    const cudaKernel_t kernel = load();
    int* counter = device_zero();
    const cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    start_endless_work();
    for (int i = 0; i < 1000; ++i) launch(kernel, counter, 1, 1, 0, stream);
    on_machine({}, [&] {
      const std::string message =
          messages_of([&] { EXPECT_EQ(launch(kernel, counter), cudaErrorInitializationError); });
      EXPECT_NE(message.find("fork"), std::string::npos);
    });
    int count = 0;
    EXPECT_OK(cudaMemcpyAsync(&count, counter, sizeof count, cudaMemcpyDefault, stream));
    EXPECT_EQ(count, 1000);
  });
}

}  // namespace

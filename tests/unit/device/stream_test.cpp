// The counters here are plain integers, so ThreadSanitizer sees any order that is missing.
#include "device/stream/stream.h"

#include <gtest/gtest.h>

#include <latch>
#include <thread>

#include "device/context.h"
#include "device/launch/kernel_launch.h"
#include "device/module/code.h"
#include "device/startup.h"
#include "device/stream/event.h"
#include "device/stream/host_call.h"
#include "device/stream/transfer.h"

namespace softwarp::device {
namespace {

class Streams : public testing::Test {
 protected:
  static Context& new_context() {
    initialize();
    Context& made = Context::create(device_at(0), false);
    made.activate();
    return made;
  }
  void TearDown() override { context.destroy(); }

  static Operation task(std::function<void()> action) {
    return internal_operation([action = std::move(action)](const Execution&) { action(); });
  }
  static void in_threads(int count, const std::function<void()>& body) {
    std::vector<std::jthread> threads;
    for (int i = 0; i < count; ++i) threads.emplace_back(body);
  }

  Context& context = new_context();
};

TEST_F(Streams, RunOneThingAtATimeWhoeverSubmits) {
  const auto stream = context.create_stream(Stream::Kind::NonBlocking);
  int count = 0;
  in_threads(4, [&] {
    for (int i = 0; i < 3000; ++i) {
      if (i % 50 == 0) {
        stream->submit_and_wait(task([&] { ++count; }));
      } else {
        stream->submit(task([&] { ++count; }));
      }
    }
  });
  stream->synchronize();
  EXPECT_EQ(count, 12000);
}

TEST_F(Streams, TakeTurnsThroughEventsAndTheLegacyStream) {
  const auto blocking = context.create_stream(Stream::Kind::Blocking);
  const auto independent = context.create_stream(Stream::Kind::NonBlocking);
  const auto event = std::make_shared<Event>(context, 0);
  int turn = 0;
  const auto expect_turn = [&](int mine) {
    return task([&turn, mine] { EXPECT_EQ(turn++, mine); });
  };
  for (int i = 0; i < 600; i += 3) {
    context.legacy_stream()->submit(expect_turn(i));
    blocking->submit(expect_turn(i + 1));
    blocking->record(event);
    independent->wait(event);
    independent->submit(expect_turn(i + 2));
    independent->record(event);
    context.legacy_stream()->wait(event);
  }
  event->synchronize();
  EXPECT_EQ(turn, 600);
}

TEST_F(Streams, APageableSourceIsReadAtTheCall) {
  const auto stream = context.create_stream(Stream::Kind::Blocking);
  const uint64_t target = memory::allocate({.size = 4, .context = &context});
  std::latch gate(1);
  stream->submit(task([&] { gate.wait(); }));
  int value = 7;
  const Rows host{reinterpret_cast<uint64_t>(&value)};
  submit_copy(*stream, {{target}, host, 4}, Direction::ToDevice, Timing::Asynchronous);
  value = 8;
  EXPECT_FALSE(stream->query());
  gate.count_down();
  submit_copy(*stream, {host, {target}, 4}, Direction::FromDevice, Timing::Asynchronous);
  EXPECT_EQ(value, 7);
}

TEST_F(Streams, ThreadsLoadAndLaunchOneKernelAtOnce) {
  constexpr char kText[] = R"(.version 7.0
    .target sm_70
    .address_size 64
    .visible .global .u32 count;
    .visible .entry k() { red.global.add.u32 [count], 1; ret; })";
  const auto library =
      std::make_shared<Library>(std::make_shared<const Code>(select_code(std::string_view(kText))));
  in_threads(4, [&] {
    const auto function = context.module_of(library)->function(*library->find_kernel("k"));
    for (int i = 0; i < 50; ++i) {
      context.per_thread_stream()->submit(
          KernelLaunch{make_grid(function, {.grid = {3}, .block = {33}}, nullptr)});
    }
  });
  context.synchronize();
  const uint64_t count = context.module_of(library)->find_variable("count")->address;
  EXPECT_EQ(*reinterpret_cast<int*>(memory::host_view(count)), 4 * 50 * 3 * 33);
  library->unload();
}

TEST_F(Streams, AFaultSkipsLaterWorkAndStays) {
  bool has_run = false;
  std::latch gate(1);
  Stream& stream = *context.legacy_stream();
  stream.submit(task([&] {
    gate.wait();
    fail(CUDA_ERROR_UNKNOWN);
  }));
  stream.submit(HostCall{[](void* flag) { *static_cast<bool*>(flag) = true; }, &has_run});
  gate.count_down();
  EXPECT_THROW(stream.synchronize(), Error);
  EXPECT_FALSE(has_run);
  EXPECT_EQ(context.status(), CUDA_ERROR_UNKNOWN);
}

}  // namespace
}  // namespace softwarp::device

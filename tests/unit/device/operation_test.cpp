// What a library call gets from being an operation.
#include "device/stream/operation.h"

#include <gtest/gtest.h>

#include <atomic>

#include "device/base/device.h"
#include "device/context.h"
#include "device/graph/capture.h"
#include "device/graph/executable.h"
#include "device/startup.h"
#include "device/stream/transfer.h"

namespace softwarp::device {
namespace {

using Runs = std::vector<std::pair<uint64_t, uint64_t>>;

Runs runs_of(const Box& box, Part part = Part::All) {
  Runs runs;
  Region{"", Role::Read, box, part}.for_each_run([&](uint64_t address, uint64_t size) {
    runs.emplace_back(address, size);
    return true;
  });
  return runs;
}

TEST(Regions, AreRunsOfBytes) {
  constexpr uint64_t kStart = 1000;
  const Box matrix = Box::matrix(kStart, 3, 3, 10, 2);
  EXPECT_EQ(runs_of(matrix), (Runs{{1000, 6}, {1020, 6}, {1040, 6}}));
  EXPECT_EQ(runs_of(matrix, Part::Upper), (Runs{{1000, 2}, {1020, 4}, {1040, 6}}));
  EXPECT_EQ(runs_of(matrix, Part::Lower), (Runs{{1000, 6}, {1022, 4}, {1044, 2}}));
  EXPECT_EQ(runs_of(matrix, Part::StrictlyUpper), (Runs{{1020, 2}, {1040, 4}}));
  EXPECT_EQ(runs_of(matrix, Part::StrictlyLower), (Runs{{1002, 4}, {1024, 2}}));
  EXPECT_EQ(runs_of(Box::vector(kStart, 3, -1, 4)), (Runs{{1000, 12}}));
  EXPECT_EQ(runs_of(Box::vector(kStart, 2, -3, 4)), (Runs{{1000, 4}, {1012, 4}}));
  EXPECT_EQ(runs_of(Box::vector(kStart, 9, 0, 4).batched(9, 0)), (Runs{{1000, 4}}));
  EXPECT_EQ(runs_of(Box::vector(kStart, 1, 1, 4).batched(2, -5)), (Runs{{980, 4}, {1000, 4}}));
  EXPECT_EQ(Box::matrix(kStart, 1, 1ULL << 40, 1ULL << 40, 4).end(), UINT64_MAX);
}

class LibraryCalls : public testing::Test {
 protected:
  static Context& new_context() {
    initialize();
    device_at(0).is_lost = false;
    Context& made = Context::create(device_at(0), false);
    made.activate();
    return made;
  }
  void TearDown() override {
    context.destroy();
    device_at(0).is_lost = false;
  }

  template <class Body>
  static Operation call(std::vector<Region> regions, Body body) {
    return {OperationKind::Library, "testCall", std::move(regions), {}, std::move(body)};
  }
  Operation add_to_word(int value) const {
    return call({{"x", Role::Update, Box::bytes(word, sizeof(int))}},
                [=, word = word](const Execution& run) { *run.view(word) += value; });
  }
  // The sticky error after the operation, and what was said.
  std::pair<int, std::string> outcome(Operation operation) {
    testing::internal::CaptureStderr();
    stream->submit(std::move(operation));
    context.drain();
    return {context.status(), testing::internal::GetCapturedStderr()};
  }
  int& value() const { return *reinterpret_cast<int*>(memory::host_view(address)); }

  Context& context = new_context();
  const std::shared_ptr<Stream> stream = context.create_stream(Stream::Kind::NonBlocking);
  const uint64_t address = memory::allocate({.size = 2 * kPageSize, .context = &context});
  int* const word = reinterpret_cast<int*>(address);
};

TEST_F(LibraryCalls, AreCapturedAndReplayedInOrder) {
  auto guard = graph::lock();
  value() = 1;
  graph::GraphCapture::begin(stream, CU_STREAM_CAPTURE_MODE_GLOBAL, nullptr, {});
  stream->submit(Fill{{address}, 10, sizeof(int), 1});
  stream->submit(add_to_word(5));
  graph::Graph* captured = graph::GraphCapture::end(*stream);
  EXPECT_EQ(graph::type_of(captured->nodes().at(1)->operation), CU_GRAPH_NODE_TYPE_KERNEL);
  graph::Executable executable(*captured, 0);
  captured->withdraw();
  guard.unlock();
  EXPECT_EQ(value(), 1);
  for (int launch = 0; launch < 2; ++launch) {
    executable.launch(stream);
    stream->submit(add_to_word(100));
    stream->synchronize();
    EXPECT_EQ(value(), 115);
  }
}

TEST_F(LibraryCalls, FaultBeyondMappedPagesAndSkipWhatFollows) {
  value() = 0;
  const auto [error, said] =
      outcome(call({{"A", Role::Read, Box::matrix(word, 4, 1 << 20, 1 << 20, sizeof(int))}},
                   [](const Execution&) { ADD_FAILURE(); }));
  EXPECT_EQ(error, CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_NE(said.find("in testCall: it would read A"), std::string::npos) << said;
  outcome(add_to_word(1));
  EXPECT_EQ(value(), 0);
}

TEST_F(LibraryCalls, FaultOnHostMemoryThatTheyMeetLate) {
  int on_host = 0;
  const auto [error, said] = outcome(call({}, [&](const Execution& run) {
    run.touch({"B[0]", Role::Write, Box::bytes(word, 4)});
    run.touch({"B[1]", Role::Write, Box::bytes(&on_host, 4)});
    ADD_FAILURE();
  }));
  EXPECT_EQ(error, CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_NE(said.find("write B[1]"), std::string::npos) << said;
}

TEST_F(LibraryCalls, IgnoreEmptyRegions) {
  bool has_run = false;
  const Box nothing = Box::matrix(nullptr, 0, 5, 1, 4);
  EXPECT_EQ(outcome(call({{"A", Role::Read, nothing}}, [&](const Execution&) { has_run = true; })),
            std::pair(0, std::string()));
  EXPECT_TRUE(has_run);
}

TEST_F(LibraryCalls, MayWaitForASiblingInAConditionalBody) {
  std::atomic<bool> is_set = false;
  auto guard = graph::lock();
  const auto body = std::make_shared<graph::Graph>();
  body->add(call({}, [&](const Execution& run) { run.wait_until([&] { return is_set.load(); }); }),
            {});
  body->add(call({}, [&](const Execution&) { is_set = true; }), {});
  graph::Graph outer;
  outer.add(graph::Conditional{.condition = std::make_shared<graph::Condition>(context, 1, true),
                               .bodies = {body}},
            {});
  graph::Executable executable(outer, 0);
  guard.unlock();
  executable.launch(stream);
  stream->synchronize();
  EXPECT_TRUE(is_set);
}

TEST_F(LibraryCalls, MayWaitForASiblingInAGraph) {
  std::atomic<bool> is_set = false;
  Operation waits =
      call({}, [&](const Execution& run) { run.wait_until([&] { return !!is_set; }); });
  waits.may_wait = true;
  auto guard = graph::lock();
  graph::Graph branches;
  branches.add(waits, {});
  branches.add(call({}, [&](const Execution&) { is_set = true; }), {});
  graph::Executable executable(branches, 0);
  guard.unlock();
  executable.launch(stream);
  stream->synchronize();
  EXPECT_TRUE(is_set);
}

}  // namespace
}  // namespace softwarp::device

#include "check/operands.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "support/file.h"
#include "support/scratch_folder.h"

namespace softwarp::check {
namespace {

using device::Box;
using device::Part;
using device::Role;
using Messages = std::vector<std::string>;

// One allocation of 8 x 8 floats, which nothing has written.
class LibraryOperands : public testing::Test {
 protected:
  static constexpr uint64_t kStart = 1 << 20;

  LibraryOperands() { regions.add({.begin = kStart, .size = 256, .made_by = "cudaMalloc"}, false); }

  static Box square(uint64_t size, uint64_t leading = 8, uint64_t first = 0) {
    return Box::matrix(kStart + 4 * first, size, size, leading, 4);
  }
  void call(const char* name, std::vector<device::Region> declared, uint64_t stream = 1) {
    const device::Operation work(device::OperationKind::Library, name, std::move(declared), {},
                                 [](const device::Execution&) {});
    operands.perform(work, order.enqueue({stream, ++sequence}, false));
  }
  Messages found() const {
    Messages messages;
    for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
      for (const Finding& finding : read_journal(read_file(entry.path())).findings) {
        messages.push_back(std::string(name_of(finding.kind)) + ": " + finding.message);
      }
    }
    return messages;
  }

  const ScratchFolder folder{"softwarp-test"};
  Journal journal{folder.path()};
  Regions regions;
  StreamOrder order;
  History history{journal};
  Operands operands{journal, regions, history};
  uint64_t sequence = 0;
};

TEST_F(LibraryOperands, AWrongLeadingDimensionLeavesTheAllocation) {
  call("gemm", {{"C", Role::Write, square(8, 9)}});
  EXPECT_EQ(found(), Messages{"out-of-bounds: gemm would write bytes 0 to 283 of the 256-byte "
                              "allocation from cudaMalloc: C is 8 x 8 elements of 4 bytes, with a "
                              "stride of 9"});
}

TEST_F(LibraryOperands, AHostPointerIsInNoAllocation) {
  call("axpy", {{"x", Role::Read, Box::bytes(uint64_t{64}, 4)}});
  EXPECT_EQ(found(),
            Messages{"out-of-bounds: axpy is given 0x40 as x, which is in no CUDA allocation"});
}

TEST_F(LibraryOperands, OnlyWhatIsReadMustBeWritten) {
  call("syrk", {{"C", Role::Write, square(8), Part::Lower}});
  call("trsm", {{"A", Role::Read, square(8), Part::StrictlyLower}});
  call("gbmv", {{"A", Role::Read, square(8), Part::Some}});
  EXPECT_EQ(found(), Messages{});
  call("fft", {{"out", Role::Write, square(2)}, {"in", Role::Read, square(2)}});
  EXPECT_EQ(found(), Messages{"uninitialized: fft reads in, and nothing has written 4 of its 16 "
                              "bytes: the first is byte 32 of the 256-byte allocation from "
                              "cudaMalloc"});
}

TEST_F(LibraryOperands, StreamsRaceOnlyOnBytesThatBothTouch) {
  call("top", {{"C", Role::Write, square(4)}}, 1);
  call("bottom", {{"C", Role::Write, square(4, 8, 4)}}, 2);
  EXPECT_EQ(found(), Messages{});
  call("dot", {{"x", Role::Read, Box::vector(kStart + 4, 2, 8, 4)}}, 2);
  EXPECT_EQ(found(), Messages{"race: top in stream 1 writes byte 4 of the 256-byte allocation from "
                              "cudaMalloc, dot in stream 2 reads it, and nothing orders the two"});
}

}  // namespace
}  // namespace softwarp::check

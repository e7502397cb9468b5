// Copies and fills: what is allowed, and when the host has to wait.
#pragma once

#include <cuda.h>

#include <memory>

#include "device/memory/memory.h"
#include "device/stream/operation.h"

namespace softwarp::device {

struct Copy {
  static constexpr auto kKind = OperationKind::Copy;
  void declare(Operation& operation) const;
  void operator()(const Execution& run) const;

  Box source() const { return {from, width, height, depth}; }
  Box target() const { return {to, width, height, depth}; }

  Rows to, from;
  uint64_t width = 0;  // in bytes
  uint64_t height = 1, depth = 1;
  // If set, the bytes of the source as they were at the call, rows packed together.
  std::shared_ptr<std::byte[]> staged;
  // If set, the program's own words for it, which a graph's node gives back.
  std::shared_ptr<const CUDA_MEMCPY3D> description;
};

struct Fill {
  static constexpr auto kKind = OperationKind::Fill;
  void declare(Operation& operation) const;
  void operator()(const Execution& run) const;

  Box target() const {
    return {to, saturated_product(width, element_size), height, depth, element_size};
  }

  Rows to;
  uint32_t value = 0;
  uint32_t element_size = 1;  // 1, 2 or 4
  uint64_t width = 0;         // in elements
  uint64_t height = 1, depth = 1;
};

// Which ends of a copy the caller claims to be memory that the device knows.
enum class Direction : uint8_t { Any, ToDevice, FromDevice, WithinDevice };

// Synchronous is what the calls without "Async" do, which is not always to wait.
// The last two are asynchronous, and say when the source is read whatever memory it is in.
enum class Timing : uint8_t { Synchronous, Asynchronous, SourceInStreamOrder, SourceDuringCall };

struct CopyEnds {
  memory::Place to, from;
};

// These fail if a range is null, leaves its allocation, or is not what `direction` claims.
CopyEnds validate(const Copy& copy, Direction direction);
memory::Place validate(const Fill& fill);

// Validate and submit, staging or waiting as CUDA does for the kinds of memory involved.
void submit_copy(Stream& stream, Copy copy, Direction direction, Timing timing);
void submit_fill(Stream& stream, const Fill& fill, Timing timing);

}  // namespace softwarp::device

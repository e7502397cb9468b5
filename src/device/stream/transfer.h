// Copies and fills: what is allowed, and when the host has to wait.
#pragma once

#include "device/memory/memory.h"
#include "device/stream/work.h"

namespace softwarp::device {

class Stream;

// Which ends of a copy the caller claims to be memory that the device knows.
enum class Direction : uint8_t { Any, ToDevice, FromDevice, WithinDevice };

// Synchronous is what the calls without "Async" do, which is not always to wait.
enum class Timing : uint8_t { Synchronous, Asynchronous };

struct CopyEnds {
  memory::Place to, from;
};

// These fail if a range is null, leaves its allocation, or is not what `direction` claims.
CopyEnds validate(const Copy& copy, Direction direction);
memory::Place validate(const Fill& fill);

// Validate and submit, staging or waiting as CUDA does for the kinds of memory involved.
void submit_copy(Stream& stream, Copy copy, Direction direction, Timing timing);
void submit_fill(Stream& stream, const Fill& fill, Timing timing);

// They stop early if the context is cancelled.
void perform(const Copy& copy, const Context& context);
void perform(const Fill& fill, const Context& context);

}  // namespace softwarp::device

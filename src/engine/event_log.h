// The cheap way to observe a launch. A tool adds log_event to a copy of the kernel, and runs that
// on either engine. Compiled code appends an entry with a few stores, and a reader gets many at
// once.
//
// A block has two logs: for addresses of 32 bits, which mean something only within the block, and
// for those of 64.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/launch.h"

namespace softwarp::engine {

enum class Log : uint8_t { Narrow, Wide };

constexpr Log log_of(ir::Width address) {
  return address == ir::Width::B64 ? Log::Wide : Log::Narrow;
}
constexpr size_t address_size(Log log) { return log == Log::Wide ? 8 : 4; }

// Some lanes of a warp at one log_event. Its addresses follow it. If they have a shape, the warp is
// `rows` equal runs of lanes, and each has one base of 8 bytes, from which its lanes go by
// `stride`. Otherwise `rows` is 0, and there is an address for each of the 32 lanes.
struct LogEntry {
  uint32_t site;
  int32_t stride;
  uint32_t mask;  // never empty
  uint8_t warp;
  uint8_t rows;
  uint16_t epoch;  // its low bits

  static constexpr size_t size_of(Log log, uint32_t rows) {
    return sizeof(LogEntry) + (rows != 0 ? rows * 8 : ir::kWarpSize * address_size(log));
  }
  template <class T>
  const T* addresses() const {
    return reinterpret_cast<const T*>(this + 1);
  }
};

// Reads the logs of one block after another, from one host thread at a time. It may end the launch
// by throwing a Fault.
class LogReader {
 public:
  virtual ~LogReader() = default;

  virtual void begin_block(Dim3 index) = 0;
  // The entries since the last call for that log, in the order in which they were made.
  virtual void read(Log log, std::span<const std::byte> entries) = 0;
  // In place of read(), for the last entries of a block that does not end. It must not throw.
  virtual void abandon(Log log, std::span<const std::byte> entries) = 0;
};

class LogReaders {
 public:
  virtual ~LogReaders() = default;

  virtual bool wants_one_thread() const = 0;
  // Called from many threads. The reader must last until the launch ends.
  virtual LogReader& add_reader() = 0;
};

}  // namespace softwarp::engine

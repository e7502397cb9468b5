// The memory of a block's event logs, and their way to the reader.
#pragma once

#include "engine/aligned_buffer.h"
#include "engine/block_state.h"
#include "engine/event_log.h"

namespace softwarp::engine {

class BlockLogs {
 public:
  explicit BlockLogs(BlockState& state) : state_(state) {}
  BlockLogs(const BlockLogs&) = delete;
  BlockLogs& operator=(const BlockLogs&) = delete;
  ~BlockLogs() { abandon(); }

  void configure(LogReaders* readers);
  void begin_block(Dim3 index) {
    if (reader_) reader_->begin_block(index);
  }
  void end_block() {
    if (reader_) finish();
  }
  // The launch is over for this block.
  void abandon();

  // Room for an entry with an address for each lane. Null if nobody reads.
  LogEntry* append(Log log);

 private:
  void flush(Log log);
  void finish();
  LogRoom& room_of(Log log) { return state_.logs[static_cast<size_t>(log)]; }
  std::byte* start_of(Log log) const;

  BlockState& state_;
  LogReader* reader_ = nullptr;
  AlignedBuffer buffer_;
};

}  // namespace softwarp::engine

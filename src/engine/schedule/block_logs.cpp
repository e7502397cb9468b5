#include "engine/schedule/block_logs.h"

#include <utility>

namespace softwarp::engine {
namespace {

// Both logs stay in the first-level cache.
constexpr size_t kLogSize = 8192;

}  // namespace

std::byte* BlockLogs::start_of(Log log) const {
  return buffer_.data() + static_cast<size_t>(log) * kLogSize;
}

void BlockLogs::configure(LogReaders* readers) {
  reader_ = readers ? &readers->add_reader() : nullptr;
  if (reader_) buffer_.reserve(2 * kLogSize);
  for (const Log log : {Log::Narrow, Log::Wide}) {
    room_of(log) = {};
    if (reader_)
      room_of(log) = {start_of(log), start_of(log) + kLogSize - LogEntry::size_of(log, 0)};
  }
}

LogEntry* BlockLogs::append(Log log) {
  if (!reader_) return nullptr;
  LogRoom& room = room_of(log);
  if (room.next >= room.end) flush(log);
  return reinterpret_cast<LogEntry*>(
      std::exchange(room.next, room.next + LogEntry::size_of(log, 0)));
}

void BlockLogs::flush(Log log) {
  std::byte* start = start_of(log);
  std::byte* end = std::exchange(room_of(log).next, start);
  if (end != start) reader_->read(log, {start, end});
}

void BlockLogs::finish() {
  flush(Log::Narrow);
  flush(Log::Wide);
}

void BlockLogs::abandon() {
  LogReader* reader = std::exchange(reader_, nullptr);
  for (const Log log : {Log::Narrow, Log::Wide}) {
    if (reader && room_of(log).next != start_of(log))
      reader->abandon(log, {start_of(log), room_of(log).next});
  }
}

}  // namespace softwarp::engine

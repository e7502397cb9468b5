#include "debug/agent/undo_log.h"

namespace softwarp::debug {

void UndoLog::keep(std::byte* bytes, size_t size) {
  for (std::byte* byte = bytes; byte < bytes + size; ++byte) {
    const size_t at = reinterpret_cast<uintptr_t>(byte) % kLine;
    if (last_ == nullptr || last_->start != byte - at) {
      Line*& line = since_mark_[byte - at];
      if (line == nullptr) line = &lines_.emplace_back(Line{byte - at});
      last_ = line;
    }
    if ((last_->kept >> at & 1) == 0) last_->bytes[at] = *byte;
    last_->kept |= uint64_t{1} << at;
  }
}

size_t UndoLog::mark() {
  since_mark_.clear();
  last_ = nullptr;
  return lines_.size();
}

void UndoLog::undo_to(size_t earlier) {
  for (mark(); lines_.size() > earlier; lines_.pop_back()) {
    const Line& line = lines_.back();
    for (size_t at = 0; at < kLine; ++at)
      if (line.kept >> at & 1) line.start[at] = line.bytes[at];
  }
}

}  // namespace softwarp::debug

#include "check/kernel/values/copies.h"

#include <algorithm>

#include "ir/asynchronous.h"

namespace softwarp::check {

using ir::kBulkUnit;

Source source_at(const Visit& visit, uint32_t lane, uint32_t offset) {
  if (const Sources* sources = visit.contents.sources) {
    const auto earlier = sources->find((visit.position(lane) + offset) / 4);
    if (earlier != sources->end()) return earlier->second;
  }
  return {visit.addresses[lane] + offset, visit.step.instruction.origin,
          static_cast<uint16_t>(visit.thread(lane)), visit.space};
}

void CopiedBytes::read(const Visit& visit) {
  if (bytes_written_ != 0) start();
  ++pieces_;
  bytes_read_ += visit.size;
  const WrittenBytes& written = *visit.contents.written;
  const uint32_t lane = *engine::Lanes(visit.mask);
  const uint64_t position = visit.position(lane);
  if (written.is_all_written() || written.are_written(position, visit.size)) return;

  const uint64_t missing = visit.size - written.count_written(position, visit.size);
  unwritten_ += missing;
  undefined_.clear();
  for (uint32_t offset = 0; offset < visit.size; offset += kBulkUnit) {
    if (written.count_written(position + offset, std::min(kBulkUnit, visit.size - offset)) != 0)
      continue;
    Source source = source_at(visit, lane, offset);
    // The rows of a matrix in global memory may have a pitch.
    if (visit.space == ir::Space::Global) source.may_be_padding = missing != visit.size;
    undefined_.push_back({offset, source});
  }
}

std::optional<Source> CopiedBytes::write(const Visit& visit) {
  const Contents& target = visit.contents;
  const uint64_t position = visit.position(*engine::Lanes(visit.mask));
  const bool matches = pieces_ == 1 && visit.size == bytes_read_;
  const bool is_all_undefined = unwritten_ == bytes_read_ && bytes_written_ < bytes_read_;
  bytes_written_ += visit.size;
  target.written->mark(position, visit.size);
  if (undefined_.empty() || !(matches || is_all_undefined)) return std::nullopt;

  const auto undefine = [&](uint64_t begin, uint32_t size, const Source& source) {
    target.written->mark(begin, size, false);
    for (uint32_t byte = 0; target.sources != nullptr && byte < size; byte += 4)
      (*target.sources)[(begin + byte) / 4] = source;
  };
  if (visit.space == ir::Space::Global) {
    for (const Unit& unit : undefined_) {
      if (!unit.source.may_be_padding) return unit.source;
    }
  }
  if (!matches) undefine(position, visit.size, undefined_[0].source);
  for (size_t i = 0; matches && i < undefined_.size(); ++i)
    undefine(position + undefined_[i].offset, kBulkUnit, undefined_[i].source);
  return std::nullopt;
}

}  // namespace softwarp::check

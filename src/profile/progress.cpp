#include "profile/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <tuple>

#include "profile/spool_writer.h"

namespace softwarp::profile {

Progress::Progress(int file, uint64_t patience_ns)
    : file_(file),
      is_terminal_(isatty(file) != 0),
      patience_(patience_ns),
      start_(now_ns()),
      next_line_(start_ + 4 * patience_ns) {}

Progress::Launch Progress::begin(std::string_view kernel, uint64_t blocks) {
  ++launches_;
  return {kernel, blocks, now_ns() + patience_};
}

void Progress::update(Launch& launch, uint64_t blocks_begun) const {
  if (!is_terminal_ || now_ns() < launch.next_update) return;
  launch.next_update = now_ns() + patience_ / 5;
  launch.is_shown = true;
  show(fmt::format("\r\033[Ksoftwarp: profiling {}: {}% of {} blocks\r", launch.kernel,
                   100 * blocks_begun / launch.blocks, launch.blocks));
}

void Progress::end(const Launch& launch) {
  if (launch.is_shown) {
    show("\r\033[K");
  } else if (is_terminal_ && now_ns() >= next_line_) {
    next_line_ = 2 * now_ns() - start_;
    show(fmt::format("softwarp: profiled {} launches so far\n", launches_.load()));
  }
}

void Progress::show(std::string_view text) const {
  std::ignore = write(file_, text.data(), text.size());
}

}  // namespace softwarp::profile

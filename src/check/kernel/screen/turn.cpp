#include "check/kernel/screen/turn.h"

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <utility>

namespace softwarp::check {
namespace {

struct Gate {
  std::mutex mutex;
  std::condition_variable opened;
  uint32_t running = 0;
  bool is_closed = false;
};

Gate& gate() {
  static Gate& only = *new Gate;
  return only;
}

}  // namespace

Turn::Turn(bool wants_to_be_alone) {
  std::unique_lock lock(gate().mutex);
  gate().opened.wait(lock, [] { return !gate().is_closed; });
  gate().is_closed = is_alone_ = gate().running++ == 0 && wants_to_be_alone;
}

Turn::~Turn() {
  const std::scoped_lock lock(gate().mutex);
  --gate().running;
  if (!is_alone_) return;
  gate().is_closed = false;
  gate().opened.notify_all();
}

bool Turn::is_any_alone() {
  const std::scoped_lock lock(gate().mutex);
  return gate().is_closed;
}

void Turn::admit_others() {
  if (!std::exchange(is_alone_, false)) return;
  const std::scoped_lock lock(gate().mutex);
  gate().is_closed = false;
  gate().opened.notify_all();
}

}  // namespace softwarp::check

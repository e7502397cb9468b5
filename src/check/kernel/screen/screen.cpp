#include "check/kernel/screen/screen.h"

#include <condition_variable>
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

void doubt(const char* reason) { throw engine::Fault{engine::FaultKind::Cancelled, reason}; }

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

bool Screen::suits(const LaunchState& launch) {
  return launch.cluster_size() == 1 && GlobalScreen::can_tag(launch);
}

Screen::Reader::Reader(Screen& screen)
    : in_block(screen.launch_, screen.code_.events),
      screen_(screen),
      global_(screen.launch_, *screen.footprints_) {}

void Screen::Reader::begin_block(engine::Dim3 index) {
  const engine::Dim3 grid = screen_.launch_.launch.grid;
  global_.begin_block((index.z * grid.y + index.y) * grid.x + index.x);
  in_block.begin_block();
}

void Screen::Reader::read(engine::Log log, std::span<const std::byte> entries) {
  if (log == engine::Log::Wide) return global_.read(entries);
  in_block.read(entries);
}

void Screen::Reader::abandon(engine::Log log, std::span<const std::byte> entries) {
  if (log == engine::Log::Wide) screen_.footprints_->keep_for_undoing(entries);
}

engine::LogReader& Screen::add_reader() {
  const std::scoped_lock lock(mutex_);
  return readers_.emplace_back(*this);
}

std::optional<engine::Fault> Screen::run(std::atomic<bool>& uses_tags) {
  std::optional<engine::Fault> fault = attempt(uses_tags);
  if (!fault || !footprints_ || !footprints_->wants_tags) return fault;
  fault = attempt(true);
  if (!fault) uses_tags = true;
  return fault;
}

std::optional<engine::Fault> Screen::attempt(bool uses_tags) {
  readers_.clear();
  try {
    const uint64_t threads = launch_.launch.grid.count() * launch_.threads_per_block();
    footprints_.emplace(launch_, code_.events, Tactics{uses_tags, code_.is_repeatable, threads});
  } catch (const engine::Fault& fault) {
    return fault;
  }
  engine::Launch copy = launch_.launch;
  copy.program = code_.program.get();
  copy.observer = nullptr;
  copy.memory = &*footprints_;
  copy.log_readers = this;
  if (std::optional<engine::Fault> fault = engine::run(copy)) {
    footprints_->undo();
    return fault;
  }
  for (const Reader& reader : readers_)
    launch_.add_constant_reads(reader.in_block.constant_reads());
  return std::nullopt;
}

}  // namespace softwarp::check

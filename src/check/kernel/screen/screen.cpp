#include "check/kernel/screen/screen.h"

#include "check/kernel/screen/shadow_values.h"
#include "engine/settings.h"

namespace softwarp::check {
namespace {

constexpr uint32_t kManyThreads = 8;

}  // namespace

void doubt(const char* reason, Cares remedy) { throw Doubt{reason, remedy}; }

bool Screen::suits(const LaunchState& launch) {
  return launch.cluster_size() == 1 && GlobalScreen::can_tag(launch);
}

Screen::Screen(LaunchState& launch, const Instrumented& code, Cares cares)
    : launch_(launch),
      code_(code),
      cares_(cares),
      footprints_(launch, code.events,
                  {(cares & (kTags | kComparesStores)) != 0 || code.polls,
                   code.is_repeatable && !code.polls,
                   launch.launch.grid.count() * launch.threads_per_block(), code.polls}) {}

Screen::Reader::Reader(Screen& screen)
    : in_block(screen.launch_, screen.code_.events),
      screen_(screen),
      global_(screen.launch_, screen.footprints_) {}

void Screen::Reader::begin_block(engine::Dim3 index) {
  global_.begin_block(index);
  in_block.begin_block();
}

void Screen::Reader::read(engine::Log log, std::span<const std::byte> entries) {
  try {
    log == engine::Log::Wide ? global_.read(entries) : in_block.read(entries);
  } catch (const Doubt& doubt) {
    const bool may_be_table =
        log == engine::Log::Narrow && (screen_.code_.possible_cares & kLogsTables) != 0;
    const std::scoped_lock lock(screen_.mutex_);
    if (!screen_.doubt_) screen_.doubt_ = {doubt.reason, may_be_table ? kLogsTables : doubt.remedy};
    throw engine::Fault{engine::FaultKind::Cancelled};
  }
}

void Screen::Reader::abandon(engine::Log log, std::span<const std::byte> entries) {
  if (log == engine::Log::Wide) screen_.footprints_.keep_for_undoing(entries);
}

engine::LogReader& Screen::add_reader() {
  const std::scoped_lock lock(mutex_);
  return readers_.emplace_back(*this);
}

// A store that is compared with what it finds must be logged before the next.
bool Screen::wants_one_thread() const { return code_.polls || (cares_ & kComparesStores) != 0; }

Clearance Screen::run() {
  if (wants_one_thread() && engine::settings().threads > kManyThreads)
    doubt("the rules are quicker on so many threads");
  const auto demand_silence = [&] {
    if (launch_.facts->listens && launch_.order.inbox->has_senders())
      doubt("other work may signal to it");
  };
  demand_silence();
  engine::Launch copy = launch_.launch;
  copy.program = code_.program.get();
  copy.observer = nullptr;
  copy.memory = &footprints_;
  copy.log_readers = this;
  const GatherPlanes planes(launch_, code_.gathers);
  copy.parameters = planes.parameters();
  footprints_.scratch = planes.span();
  if ((cares_ & kFollowsShared) != 0)
    copy.dynamic_shared_size = ShadowShared::dynamic_size(launch_.kernel, copy.dynamic_shared_size);
  Clearance clearance;
  try {
    if (engine::run(copy)) throw doubt_.value_or(Doubt{"it faults, prints, waits or is stopped"});
    demand_silence();
    planes.add_imprints(clearance.imprints);
  } catch (const Doubt&) {
    footprints_.undo();
    throw;
  }
  for (const auto& footprint : footprints_.all()) {
    if (footprint->is_touched()) clearance.imprints.push_back(footprint->imprint());
  }
  for (const Reader& reader : readers_) {
    for (const auto& [origin, read] : reader.in_block.constant_reads())
      clearance.constant_reads[origin].add(read);
  }
  return clearance;
}

}  // namespace softwarp::check

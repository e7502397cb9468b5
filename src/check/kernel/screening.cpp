#include "check/kernel/screening.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string>
#include <utility>

#include "check/kernel/dry_run/cleared_launches.h"
#include "check/kernel/dry_run/dry_run.h"
#include "check/kernel/screen/screen.h"
#include "device/texture/texture.h"
#include "engine/settings.h"
#include "support/message.h"

namespace softwarp::check {
namespace {

// Each failure spares more of the kernel's launches the attempt.
class Backoff {
 public:
  bool lets_pass() {
    if (pause_ == 0 || engine::settings().engine != engine::EngineChoice::Auto) return true;
    --pause_;
    return false;
  }
  void note_failure() { pause_ = std::exchange(next_pause_, 2 * next_pause_ + 1); }
  void note_success() { next_pause_ = 0; }

 private:
  uint64_t pause_ = 0, next_pause_ = 0;
};

std::shared_ptr<const Clearance> try_dry_run(LaunchState& launch, const Instrumented& code,
                                             const Slice& slice) {
  try {
    auto clearance = std::make_shared<Clearance>(dry_run(launch, code, slice));
    tell_outcome(launch, "has passed a dry run");
    return clearance;
  } catch (const Doubt& doubt) {
    tell_outcome(launch, "has failed a dry run", doubt.reason);
    return nullptr;
  }
}

uint64_t threads_of(const LaunchState& launch) {
  return launch.launch.grid.count() * launch.threads_per_block();
}

}  // namespace

struct Screening::Code {
  explicit Code(const LaunchState& launch)
      : plain(variants[0] = instrument(launch.kernel, *launch.facts, *launch.plan, 0)),
        slice(plain.obstacle == nullptr && plain.gathers.empty() && !launch.facts->listens
                  ? slice_of(plain)
                  : std::nullopt) {}

  std::map<Cares, Instrumented> variants;  // only a launch that runs alone changes these
  const Instrumented& plain;
  const std::optional<Slice> slice;
  ClearedLaunches cleared;
  Backoff dry_runs, logged_runs;  // and these
  Cares cares = 0;                // that have been needed
};

Screening::Screening() = default;
Screening::~Screening() = default;

void tell_outcome(const LaunchState& launch, std::string_view outcome, std::string_view why) {
  static const bool is_wanted = std::getenv("SOFTWARP_SCREEN_LOG") != nullptr;
  if (is_wanted)
    say(fmt::format("{} {}{}{}", launch.facts->name, outcome, why.empty() ? "" : ": ", why));
}

Screening::Code& Screening::code_for(const LaunchState& launch) {
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<Code>& code = codes_[launch.plan->pointers()];
  if (!code) code = std::make_unique<Code>(launch);
  return *code;
}

const char* Screening::find_obstacle(const LaunchState& launch) {
  const engine::Settings& chosen = engine::settings();
  if (chosen.engine == engine::EngineChoice::Interpreter || chosen.schedule_seed)
    return "the options ask for the interpreter";
  if (!Screen::suits(launch)) return "it has clusters, or too many threads";
  if (device::has_textures_over_memory() &&
      std::ranges::any_of(launch.facts->sites, &Site::fetches))
    return "its textures may lie in the program's own memory";
  // An unwatched kernel takes no Turn.
  if (!launch.settings.watches_all && std::ranges::any_of(launch.facts->sites, &Site::is_strong))
    return "an unwatched kernel may share its atomic variables";
  if (chosen.engine == engine::EngineChoice::Auto && launch.plan->code().loops.all().empty()) {
    const std::scoped_lock lock(mutex_);
    threads_ += threads_of(launch);
    if (threads_ <= kSmallLaunch) return "it is small";
  }
  return code_for(launch).plain.obstacle;
}

Verdict Screening::screen(LaunchState& launch, const Turn& turn) {
  Code& code = code_for(launch);
  std::string key;
  Verdict verdict;
  bool has_tried = false;
  if (code.slice) {
    key = ClearedLaunches::key_of(launch, *code.slice);
    static const bool is_afresh = std::getenv("SOFTWARP_SCREEN_AFRESH") != nullptr;
    if (!is_afresh && (verdict.clearance = code.cleared.find(key, launch))) {
      tell_outcome(launch, "repeats a launch that has passed");
      return verdict;
    }
    has_tried = !turn.is_alone() || code.dry_runs.lets_pass();
    if (has_tried) verdict.clearance = try_dry_run(launch, code.plain, *code.slice);
  }
  if (!turn.is_alone()) {
    if (!verdict.clearance) tell_outcome(launch, "is not screened", "another launch is running");
  } else if (verdict.clearance) {
    code.dry_runs.note_success();
  } else if ((verdict.clearance = try_logging(launch, code))) {
    verdict.has_run = true;
    if (has_tried) code.dry_runs.note_failure();
    // With more care, the outcome depends on values.
    if ((code.cares & ~kTags) != 0) return verdict;
  }
  if (code.slice && verdict.clearance) code.cleared.add(std::move(key), verdict.clearance);
  return verdict;
}

std::shared_ptr<const Clearance> Screening::try_logging(LaunchState& launch, Code& code) {
  if (!code.logged_runs.lets_pass()) {
    tell_outcome(launch, "is not screened", "earlier launches were doubted");
    return nullptr;
  }
  const bool logs_gathers = !code.plain.gathers.empty() &&
                            !GatherPlanes::suit(launch, code.plain.gathers, code.plain.events);
  for (Cares cares = code.cares | (logs_gathers ? kLogsGathers : 0);;) {
    const auto [variant, is_new] = code.variants.try_emplace(cares & ~kTags);
    if (is_new) variant->second = instrument(launch.kernel, *launch.facts, *launch.plan, cares);
    try {
      auto clearance = std::make_shared<Clearance>(Screen(launch, variant->second, cares).run());
      tell_outcome(launch, "has passed the screen");
      code.cares = cares & ~kLogsGathers;
      code.logged_runs.note_success();
      return clearance;
    } catch (const Doubt& doubt) {
      const Cares more = doubt.remedy & code.plain.possible_cares & ~cares;
      tell_outcome(launch, more != 0 ? "needs more care" : "is doubted", doubt.reason);
      if (more == 0) break;
      cares |= more;
    }
  }
  if (threads_of(launch) > kSmallLaunch) code.logged_runs.note_failure();
  return nullptr;
}

}  // namespace softwarp::check

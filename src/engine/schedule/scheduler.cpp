// Decides which lanes of a block run next, and steps them through the decoded code.
#include <fmt/core.h>

#include <algorithm>

#include "engine/schedule/block.h"
#include "engine/schedule/grid.h"
#include "engine/settings.h"
#include "ir/op_table.h"

namespace softwarp::engine {
namespace {

using namespace std::chrono_literals;

constexpr int kRoundsPerTurn = 3;
constexpr uint32_t kSpinsPerRound = 8;
// Letting a warp's other lanes go ahead costs convergence, so it comes only after a long spin.
constexpr uint32_t kSpinsBeforeParting = 64;
constexpr uint32_t kBackEdgesPerCheckIn = 2048;
constexpr uint32_t kCheckInsOfLongLoop = 64;

}  // namespace

void Block::make_paths() {
  registers_.reserve(size_t{warp_count_} * decoded_->register_file_size);
  for (uint32_t warp = 0; warp < warp_count_; ++warp) {
    warps_[warp].paths.assign(1, {0, link_.state.warps[warp].live});
    warps_[warp].is_compiled = compiled_ != nullptr;
  }
  for (const uint32_t number : Lanes(std::exchange(used_barriers_, 0))) {
    Barrier& barrier = barriers_[number];
    barrier.waiting_warps = barrier.arrivals = barrier.votes = 0;
    barrier.arrived.clear();
  }
  has_paths_ = true;
}

bool Block::take_turn() {
  if (living_warps_ == 0) return true;
  if (grid_->stop.load(std::memory_order_relaxed) || grid_->is_cancelled()) {
    const uint32_t warp = *Lanes(living_warps_);
    check_in(warp, has_paths_ ? warps_[warp].paths[0] : Path{0, 1});
  }
  const bool is_timed = grid_->variant && !compiled_;
  if (is_timed) charged_until_ = Clock::now();
  if (!has_paths_ && !compiled_) make_paths();

  for (int rounds = 0; living_warps_ != 0 && rounds < (grid_->random ? 1 : kRoundsPerTurn);) {
    if (compiled_ && is_all_compiled()) run_compiled_block();
    bool has_run = false;
    has_polled_ = false;
    const uint32_t first = grid_->random ? (*grid_->random)() % kMaxWarps : 0;
    for (const uint32_t turned : Lanes(std::rotr(living_warps_, static_cast<int>(first)))) {
      const Pause pause = run_warp((turned + first) % kMaxWarps);
      has_run = has_run || pause != Pause::None;
      has_polled_ = has_polled_ || pause == Pause::Polling;
    }
    rounds += has_polled_;
    if (!has_run && living_warps_ != 0) resolve_standstill();
    if (grid_->variant && !compiled_) adopt_code(grid_->variant->code());
  }
  if (is_timed && !compiled_) charge_time();
  if (living_warps_ == 0) observer_.reset();
  return living_warps_ == 0;
}

void Block::charge_time() {
  const Clock::time_point now = Clock::now();
  const auto spent = now - std::exchange(charged_until_, now);
  const uint64_t others = std::min<uint64_t>(grid_->launch.grid.count() - 1, 1 << 20);
  grid_->variant->charge(spent, spent * static_cast<int64_t>(living_warps_ == 0 ? others : 0));
}

// The earliest lanes that can run. `limit` gets the place of the next such lanes.
Block::Path* Block::next_path(uint32_t warp, uint32_t& limit) {
  auto& paths = warps_[warp].paths;
  limit = ~0U;
  if (paths.size() > 1) {
    std::ranges::sort(paths, {}, [](const Path& path) { return std::pair(path.wait, path.pc); });
    for (size_t i = paths.size() - 1; i > 0; --i)
      if (paths[i].wait == Wait::None && paths[i].pc == paths[i - 1].pc) {
        paths[i - 1].mask |= paths[i].mask;
        paths.erase(paths.begin() + static_cast<ptrdiff_t>(i));
      }
  }
  if (paths.empty() || paths[0].wait != Wait::None) return nullptr;
  if (paths.size() == 1) warps_[warp].parted_spins = 0;
  if (paths.size() == 1 || paths[1].wait != Wait::None) return paths.data();
  limit = paths[1].pc;
  if (grid_->random && !kernel().lock_step)
    if (Path& other = paths[(*grid_->random)() % paths.size()]; other.wait == Wait::None)
      return &other;
  return paths.data();
}

Block::Pause Block::run_warp(uint32_t warp) {
  Warp& own = warps_[warp];
  for (Path& path : own.paths)
    if (path.wait == Wait::Yielded) path.wait = Wait::None;
  check_ins_ = 0;
  Pause result = Pause::None;
  for (uint32_t limit = 0; Path* path = next_path(warp, limit);) {
    const bool may_enter = !std::exchange(own.is_handed_over, false) && own.paths.size() == 1;
    const bool is_compiled = own.is_compiled || (compiled_ && may_enter && enter_compiled(warp));
    const Pause pause = is_compiled   ? run_compiled_warp(warp)
                        : is_careful_ ? interpret<true>(warp, *path, limit)
                                      : interpret<false>(warp, *path, limit);
    if (pause == Pause::Polling) return pause;
    result = Pause::Blocked;
    if (pause == Pause::Blocked && own.paths.size() == 1) break;  // the other warps' turn
  }
  const bool has_yielded = std::ranges::count(own.paths, Wait::Yielded, &Path::wait) > 0;
  return has_yielded ? Pause::Polling : result;
}

Block::Pause Block::pass_yield(uint32_t warp, Path& path) {
  Warp& own = warps_[warp];
  const bool is_due = ++link_.state.warps[warp].spins % kSpinsPerRound == 0;
  if (own.paths.size() > 1 && !kernel().lock_step) {
    const bool have_others_yielded = std::ranges::count(own.paths, Wait::Yielded, &Path::wait) > 0;
    if (++own.parted_spins % kSpinsBeforeParting == 0 || (is_due && have_others_yielded)) {
      path.wait = Wait::Yielded;
      return Pause::Blocked;
    }
  }
  return is_due ? Pause::Polling : Pause::None;
}

// After an access under a schedule seed: maybe other warps run, or the lanes part.
Block::Pause Block::shuffle_schedule(uint32_t warp, Path& path) {
  const uint64_t dice = (*grid_->random)();
  if (dice % 4 == 0) return Pause::Polling;
  const uint32_t parting = path.mask & dice >> 32;
  if (dice % 4 != 1 || kernel().lock_step || parting == 0 || parting == path.mask)
    return Pause::None;
  // The others stay behind until these have made their next access.
  path.mask ^= parting;
  warps_[warp].paths.push_back({path.pc, parting, Wait::Yielded});
  return Pause::Blocked;
}

// Now and then a warp looks up from its loop.
void Block::check_in(uint32_t warp, const Path& path) {
  if (grid_->is_overdue())
    fault(FaultKind::Timeout, {path.pc, warp, *Lanes(path.mask)},
          fmt::format("stopped after the timeout of {} s", settings().timeout_seconds));
  if (grid_->stop || grid_->is_cancelled()) throw Fault{FaultKind::Cancelled, {}};
  if (!grid_->variant) return;
  if (!compiled_) charge_time();
  const jit::Compiled* code = grid_->variant->code();
  if (++check_ins_ >= kCheckInsOfLongLoop) {
    jit::Specialization wanted = grid_->variant->specialization();
    wanted.enters_loops = true;
    jit::Variant& variant = grid_->launch.program->variant(wanted);
    variant.compile_in_background();
    if (variant.code()) return adopt_code(variant.code());
  }
  if (!compiled_) adopt_code(code);
}

// Runs a path until it parts, waits, exits, or catches up with the lanes at `limit`.
template <bool kCareful>
Block::Pause Block::interpret(uint32_t warp, Path& path, uint32_t limit) {
  const interp::Frame frame = frame_of(warp, path.mask);
  const interp::Code* const all = decoded_->code.data();
  BlockObserver* const observer = kCareful ? observer_.get() : nullptr;
  for (const interp::Code* code = all + path.pc;;) {
    if constexpr (!kCareful)
      for (; code->run; ++code) code->run(*code, frame);
    // Most branches are taken by all lanes or by none.
    if (!kCareful && code->op == ir::Op::Branch) {
      const uint32_t taken =
          *reinterpret_cast<const uint32_t*>(frame.at(code->operands[0])) & frame.mask;
      if (taken == 0 && code->targets[1] < limit) {
        code = all + code->targets[1];
        continue;
      }
      if (taken == frame.mask && code->targets[0] < limit) {
        code = all + code->targets[0];
        continue;
      }
    }
    path.pc = code->pc;
    const Step step{*code->instruction, code->pc, warp, frame.mask};
    const bool is_watched = observer && grid_->watched[code->pc];
    if (observer && code->starts_block) observer->enter(code->basic_block, warp, frame.mask);
    if (is_watched || (observer && observer->sees_everything)) observer->before(step);
    if (kCareful && code->run) {
      const bool is_access = ir::is_access(code->op);
      if (observer && is_access) report_access(*code, frame);
      code->run(*code, frame);
      if (is_watched) observer->after(step);
      path.pc = (++code)->pc;
      if (is_access && grid_->random && step.instruction.space != ir::Space::Param)
        if (const Pause pause = shuffle_schedule(warp, path); pause != Pause::None) return pause;
      continue;
    }

    switch (code->op) {
      case ir::Op::Jump:
        path.pc = code->targets[0];
        if (path.pc <= code->pc && ++back_edges_ % kBackEdgesPerCheckIn == 0) {
          check_in(warp, path);
          return Pause::None;
        }
        break;
      case ir::Op::Branch: {
        const uint32_t taken =
            *reinterpret_cast<const uint32_t*>(frame.at(code->operands[0])) & frame.mask;
        if (observer) observer->branch(step, taken);
        path.pc = code->targets[taken ? 0 : 1];
        if (taken == 0 || taken == frame.mask) break;
        path.mask = taken;
        warps_[warp].paths.push_back({code->targets[1], frame.mask & ~taken});
        return Pause::None;
      }
      case ir::Op::Exit:
        if (observer) observer->exit(step);
        std::erase_if(warps_[warp].paths, [&](const Path& one) { return one.mask == frame.mask; });
        exit_lanes(warp, frame.mask);
        return Pause::None;
      case ir::Op::Trap: {
        constexpr std::pair<FaultKind, const char*> kTraps[] = {
            {FaultKind::Trap, "trap"},
            {FaultKind::StackOverflow, "stack overflow (cudaLimitStackSize sets the size)"},
            {FaultKind::BadCallTarget, "call of an address that is no function"}};
        const auto& [kind, cause] = kTraps[static_cast<size_t>(step.instruction.trap)];
        fault(kind, {code->pc, warp, *Lanes(frame.mask)}, cause);
      }
      case ir::Op::Yield:
        if (is_watched) observer->after(step);
        ++path.pc;
        if (const Pause pause = pass_yield(warp, path); pause != Pause::None) return pause;
        break;
      case ir::Op::Barrier:
        arrive_at_barrier(warp, path);
        return Pause::Blocked;
      default:
        if (!arrive_at_collective(warp, path)) return Pause::None;
    }
    if (path.pc >= limit) return Pause::None;
    code = all + path.pc;
  }
}

void Block::resolve_standstill() {
  // Lanes that name each other with different masks are wrong, but a GPU may let them pass.
  for (const uint32_t warp : Lanes(living_warps_))
    if (settle_collectives(warp, true)) return;
  if (observer_) {
    std::vector<Step> steps;
    for (const uint32_t warp : Lanes(living_warps_))
      for (const Path& path : warps_[warp].paths) steps.push_back(step_of(warp, path));
    observer_->deadlock(steps);
  }
  throw Fault{FaultKind::Deadlock, describe_waits()};
}

}  // namespace softwarp::engine

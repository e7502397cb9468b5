// Where lanes and warps wait for each other: collectives and barriers.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/combine.h"
#include "engine/schedule/block.h"
#include "engine/schedule/grid.h"

namespace softwarp::engine {
namespace {

template <class T = uint32_t>
T* lanes_at(const interp::Frame& frame, interp::Place place) {
  return reinterpret_cast<T*>(frame.at(place));
}

// What the lanes at a collective have brought.
struct Offers {
  uint64_t values[ir::kWarpSize];
  uint32_t votes = 0;
  uint32_t present = 0;

  // The first to come also leaves the registers of absent lanes, which a shuffle may read.
  void add(const interp::Code& code, const interp::Frame& frame) {
    const uint32_t mask = present ? frame.mask : ir::kAllLanes;
    present |= frame.mask;
    if (code.op == ir::Op::SyncWarp) return;
    const auto copy = [&](const auto* from) {
      if (mask == ir::kAllLanes)
        std::copy_n(from, ir::kWarpSize, values);
      else
        for (const uint32_t lane : Lanes(mask)) values[lane] = from[lane];
    };
    if (code.op == ir::Op::Ballot)
      votes |= *lanes_at(frame, code.operands[1]) & frame.mask;
    else if (code.instruction->operands[1].width == ir::Width::B64)
      copy(lanes_at<uint64_t>(frame, code.operands[1]));
    else
      copy(lanes_at(frame, code.operands[1]));
  }

  uint32_t reduce(const ir::Instruction& in, uint32_t members) const {
    if (members == 0) return 0;
    return with_integer(in.type, [&]<class T>(T total) -> uint32_t {
      total = values[*Lanes(members)];
      for (const uint32_t lane : Lanes(members & (members - 1)))
        total = combine<T>(in.combine, total, values[lane]);
      return total;
    });
  }

  uint32_t match(uint64_t value) const {
    uint32_t same = 0;
    for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane)
      same |= uint32_t{values[lane] == value} << lane;
    return same;
  }

  void deliver(const interp::Code& code, const interp::Frame& frame) const {
    if (code.op == ir::Op::SyncWarp) return;
    const ir::Instruction& in = *code.instruction;
    uint32_t* results = lanes_at(frame, code.results[0]);
    const uint32_t* named = lanes_at(frame, code.operands[0]);
    // A loop without gaps becomes vector code.
    const auto give = [&](const auto& result_of) {
      if (frame.mask == ir::kAllLanes)
        for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane) results[lane] = result_of(lane);
      else
        for (const uint32_t lane : Lanes(frame.mask)) results[lane] = result_of(lane);
    };
    if (code.op == ir::Op::Shuffle) {
      const uint32_t* sources = lanes_at(frame, code.operands[2]);
      return give([&](uint32_t lane) { return values[sources[lane] % ir::kWarpSize]; });
    }
    const uint32_t unnamed = in.flags & ir::kActiveOnly ? ir::kAllLanes : 0;
    if (code.op == ir::Op::Ballot)
      return give([=, votes = votes](uint32_t lane) { return votes & (named[lane] | unnamed); });
    uint32_t reduced_over = 0;
    uint32_t reduced = 0;
    give([&](uint32_t lane) {
      const uint32_t members = (named[lane] | unnamed) & present;
      if (code.op == ir::Op::Match) return match(values[lane]) & members;
      if (std::exchange(reduced_over, members) != members) reduced = reduce(in, members);
      return reduced;
    });
  }
};

}  // namespace

bool Block::arrive_at_collective(uint32_t warp, Path& path) {
  const interp::Code& code = code_at(path.pc);
  uint32_t missing = link_.state.warps[warp].live & ~path.mask;
  if (missing && !(code.instruction->flags & ir::kActiveOnly) && !kernel().lock_step) {
    const uint32_t* members = lanes_at(frame_of(warp, path.mask), code.operands[0]);
    uint32_t named = 0;
    for (const uint32_t lane : Lanes(path.mask)) named |= members[lane];
    if (missing & named) {
      path.wait = Wait::Collective;
      settle_collectives(warp, false);
      return false;
    }
  }
  complete_collective(warp, {&path, 1});
  return true;
}

// Completes the collectives whose members have all come with the same mask; if lenient, with any.
bool Block::settle_collectives(uint32_t warp, bool is_lenient) {
  auto& paths = warps_[warp].paths;
  uint32_t named[ir::kWarpSize];
  uint32_t waiting = 0;
  for (const Path& path : paths) {
    if (path.wait != Wait::Collective) continue;
    const uint32_t* members = lanes_at(frame_of(warp, path.mask), code_at(path.pc).operands[0]);
    for (const uint32_t lane : Lanes(path.mask))
      named[lane] = members[lane] & link_.state.warps[warp].live;
    waiting |= path.mask;
  }
  uint32_t ready = 0;
  for (const uint32_t lane : Lanes(waiting)) {
    if ((ready >> lane & 1) || (named[lane] & ~waiting)) continue;
    bool agree = true;
    for (const uint32_t other : Lanes(named[lane])) agree = agree && named[other] == named[lane];
    if (agree || is_lenient) ready |= (agree ? named[lane] : 0) | 1U << lane;
  }
  if (ready == 0) return false;

  std::vector<Path> meeting;
  for (Path& path : paths)
    if (path.mask & ready) {
      meeting.push_back({path.pc, path.mask & ready});
      path.mask &= ~ready;
    }
  std::erase_if(paths, [](const Path& path) { return path.mask == 0; });
  complete_collective(warp, meeting);
  paths.insert(paths.end(), meeting.begin(), meeting.end());
  return true;
}

void Block::complete_collective(uint32_t warp, std::span<Path> paths) {
  if (observer_) {
    std::vector<Step> steps;
    for (const Path& path : paths) steps.push_back(step_of(warp, path));
    observer_->warp_meeting(steps);
  }
  Offers offers;
  for (const Path& path : paths) offers.add(code_at(path.pc), frame_of(warp, path.mask));
  for (Path& path : paths) {
    offers.deliver(code_at(path.pc), frame_of(warp, path.mask));
    if (observer_ && grid_->watched[path.pc]) observer_->after(step_of(warp, path));
    ++path.pc;
  }
}

void Block::arrive_at_barrier(uint32_t warp, Path& path) {
  const interp::Code& code = code_at(path.pc);
  const interp::Frame frame = frame_of(warp, path.mask);
  const uint32_t lane = *Lanes(path.mask);
  wait_at_barrier(warp, path,
                  {lanes_at(frame, code.operands[0])[lane], lanes_at(frame, code.operands[1])[lane],
                   code.operand_count > 2 ? *lanes_at(frame, code.operands[2]) : 0});
}

void Block::wait_at_barrier(uint32_t warp, Path& path, const uint32_t (&operands)[3]) {
  const auto [named, threads, votes] = operands;
  if (named >= ir::kNamedBarriers || threads % ir::kWarpSize != 0)
    fault(FaultKind::IllegalInstruction, {path.pc, warp, *Lanes(path.mask)},
          fmt::format("barrier {} for {} threads (there are 16, for multiples of 32)", named,
                      threads));
  const uint32_t number = named + code_at(path.pc).instruction->index;
  path.wait = Wait::Barrier;
  path.barrier = number;
  static_assert(ir::kBarriers <= 32);
  used_barriers_ |= 1U << number;
  barriers_[number].expected = threads;
  barriers_[number].votes += std::popcount(votes & path.mask);
  // Before Volta a warp arrives as a whole, with whichever lanes are active.
  if (kernel().lock_step)
    for (Path& other : warps_[warp].paths)
      if (&other != &path) other.wait = Wait::Held;
  settle_warp_arrival(warp);
}

// A warp arrives once all its living lanes have.
void Block::settle_warp_arrival(uint32_t warp) {
  auto& paths = warps_[warp].paths;
  const auto first = std::ranges::find(paths, Wait::Barrier, &Path::wait);
  if (first == paths.end()) return;
  const uint32_t number = first->barrier;
  for (const Path& path : paths)
    if (path.wait != Wait::Held && (path.wait != Wait::Barrier || path.barrier != number)) return;

  Barrier& barrier = barriers_[number];
  ++barrier.arrivals;
  if (code_at(first->pc).instruction->barrier != ir::BarrierKind::Arrive) {
    barrier.waiting_warps |= 1U << warp;
  } else {
    for (const Path& path : paths)
      if (observer_ && path.wait == Wait::Barrier) barrier.arrived.push_back(step_of(warp, path));
    release_warp(warp, 0);
  }
  settle_barrier(number);
}

void Block::release_warp(uint32_t warp, uint32_t votes) {
  link_.state.warps[warp].result = votes;
  for (Path& path : warps_[warp].paths) {
    if (std::exchange(path.wait, Wait::None) != Wait::Barrier) continue;
    const interp::Code& code = code_at(path.pc);
    if (code.result_count && !warps_[warp].is_compiled)
      for (const uint32_t lane : Lanes(path.mask))
        lanes_at(frame_of(warp, path.mask), code.results[0])[lane] = votes;
    if (observer_ && grid_->watched[path.pc]) observer_->after(step_of(warp, path));
    ++path.pc;
  }
}

// Nobody waits for warps that have exited.
void Block::settle_barrier(uint32_t number) {
  Barrier& barrier = barriers_[number];
  const uint32_t wanted = barrier.expected ? barrier.expected / ir::kWarpSize
                                           : static_cast<uint32_t>(std::popcount(living_warps_));
  const auto exited = warp_count_ - static_cast<uint32_t>(std::popcount(living_warps_));
  const bool lacks_only_exited =
      barrier.waiting_warps == living_warps_ && barrier.arrivals + exited >= wanted;
  if (barrier.arrivals == 0 || (barrier.arrivals < wanted && !lacks_only_exited)) return;
  if (observer_) {
    for (const uint32_t warp : Lanes(barrier.waiting_warps))
      for (const Path& path : warps_[warp].paths)
        if (path.wait == Wait::Barrier) barrier.arrived.push_back(step_of(warp, path));
    observer_->barrier_meeting(number, barrier.arrived);
    barrier.arrived.clear();
  }
  for (const uint32_t warp : Lanes(barrier.waiting_warps)) release_warp(warp, barrier.votes);
  barrier.waiting_warps = barrier.arrivals = barrier.votes = 0;
}

// Their path is already gone.
void Block::exit_lanes(uint32_t warp, uint32_t mask) {
  if ((link_.state.warps[warp].live &= ~mask) != 0) {
    settle_collectives(warp, false);
    settle_warp_arrival(warp);
    return;
  }
  living_warps_ &= ~(1U << warp);
  for (const uint32_t number : Lanes(used_barriers_)) settle_barrier(number);
}

}  // namespace softwarp::engine

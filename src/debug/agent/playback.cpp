#include "debug/agent/playback.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "engine/interp/interpreter.h"
#include "engine/memory_user.h"
#include "engine/schedule/residents.h"
#include "ir/intrinsic.h"
#include "support/host/float_control.h"

namespace softwarp::debug {
namespace {

// Checkpoints are at least so many instructions apart, and more for the shared memory they hold.
constexpr uint64_t kCheckpointDistance = 20000;
constexpr uint64_t kInstructionsPerSharedByte = 20;

bool is_clock(const ir::Instruction& in) {
  return in.op == ir::Op::Call && (in.intrinsic == ir::Intrinsic::read_cycles ||
                                   in.intrinsic == ir::Intrinsic::read_nanoseconds);
}

Group::State state_of(engine::Wait wait) {
  if (wait == engine::Wait::Barrier) return Group::AtBarrier;
  return wait == engine::Wait::Collective ? Group::AtCollective : Group::Ready;
}

}  // namespace

Playback::Playback(const AgentCode& code, const engine::Launch& launch, Listener& listener,
                   void (*on_stall)())
    : Relay(*launch.services, on_stall), code_(code), launch_(launch), listener_(listener) {
  launch_.services = this;
}

Playback::~Playback() = default;

std::optional<engine::Fault> Playback::run_from(size_t checkpoint) {
  const Checkpoint from = checkpoints_[checkpoint];
  const engine::MemoryUser user;
  const host::DefaultFloatControl float_control(code_.executable.kernel.flushes_denormals);
  blocks_.clear();
  ended_.clear();
  living_.clear();
  spare_.clear();
  undo_.undo_to(from.undo_mark);
  // The later ones come again, with new marks.
  checkpoints_.resize(checkpoint + 1);
  time_ = from.time;
  started_ = from.cluster;
  trail_ = from.trail;
  next_input_ =
      std::ranges::upper_bound(inputs_, time_, {}, &decltype(inputs_)::value_type::first) -
      inputs_.begin();
  reads_clock_ = false;
  last_ = {};
  faulting_lane_.reset();

  const engine::Executable& executable = code_.executable;
  if (is_observed()) launch_.observer->begin(launch_, executable.kernel);
  grid_.reset();
  engine_ =
      std::make_unique<engine::interp::InterpreterEngine>(executable.decoded, launch_.observer);
  const bool cancels = calls(executable.kernel, ir::Intrinsic::cancel_cluster);
  grid_ = std::make_unique<engine::Grid>(launch_, executable.kernel, *engine_, cancels, is_brief_);
  std::optional<engine::Fault> fault;
  try {
    grid_->residents() != nullptr ? run_as_residents() : run_in_order(from);
  } catch (engine::Fault& thrown) {
    fault = std::move(thrown);
  }
  has_diverged_ = has_diverged_ || time_ < frontier_;
  if (is_observed()) {
    for (auto& [key, live] : blocks_) live.block().abandon();
    std::exchange(launch_.observer, nullptr)->end(fault);
  }
  return fault;
}

// As the engine's Residents do it, but without a look at the clock.
void Playback::run_in_order(const Checkpoint& from) {
  const uint64_t count = grid_->clusters.count();
  for (uint64_t allowed = 1; started_ < count || !living_.empty();) {
    if (living_.empty()) {
      allowed = 1;
      if (!spare_.empty()) add_checkpoint(*spare_.back());
    }
    while (living_.size() < allowed && started_ < count) {
      if (spare_.empty()) spare_.push_back(std::make_unique<engine::Cluster>());
      engine::Cluster& cluster = *living_.emplace_back(std::move(spare_.back()));
      spare_.pop_back();
      start(cluster, started_);
      if (started_ == from.cluster + 1)
        for (uint32_t rank = 0; rank < from.shared.size(); ++rank)
          from.shared[rank].copy(reinterpret_cast<char*>(cluster.block(rank).state().shared),
                                 from.shared[rank].size());
    }
    const size_t before = living_.size();
    for (size_t at = 0; at < living_.size();) {
      if (!take_turn(*living_[at++])) continue;
      spare_.push_back(std::move(living_[--at]));
      living_.erase(living_.begin() + static_cast<ptrdiff_t>(at));
    }
    if (living_.size() < before) continue;
    if (started_ == count || allowed == grid_->resident_clusters()) {
      stalled();
      std::this_thread::yield();
    }
    allowed = std::min(2 * allowed, grid_->resident_clusters());
  }
}

// For a schedule seed, and for clusters that cancel others. It can be repeated only from the start.
void Playback::run_as_residents() {
  using Turn = engine::Residents::Turn;
  Turn turn;
  while (grid_->residents()->next(turn)) {
    turn.watch.reset();
    if (!turn.cluster) turn.cluster = std::make_unique<engine::Cluster>();
    // It stays here if the turn does not return.
    engine::Cluster& cluster = *living_.emplace_back(std::move(turn.cluster));
    if (turn.kind == Turn::Kind::First) start(cluster, turn.number);
    turn.has_ended = (turn.kind == Turn::Kind::Later || !grid_->random) && take_turn(cluster);
    turn.cluster = std::move(living_.back());
    living_.clear();
  }
  spare_.push_back(std::move(turn.cluster));
}

void Playback::add_checkpoint(engine::Cluster& last) {
  forget_ended();
  spare_.erase(spare_.begin(), spare_.end() - 1);
  const uint64_t blocks = launch_.cluster.count(), size = last.block(0).state().shared_size;
  if (time_ - checkpoints_.back().time <
      kCheckpointDistance + kInstructionsPerSharedByte * blocks * size)
    return;
  Checkpoint& added = checkpoints_.emplace_back(Checkpoint{time_, started_, trail_, undo_.mark()});
  for (uint32_t rank = 0; rank < blocks; ++rank)
    added.shared.emplace_back(reinterpret_cast<const char*>(last.block(rank).state().shared), size);
}

void Playback::forget_ended() {
  for (const engine::Block* block : ended_) {
    if (last_.block == &blocks_.at(block)) last_ = {};
    blocks_.erase(block);
  }
  ended_.clear();
}

void Playback::start(engine::Cluster& cluster, uint64_t number) {
  forget_ended();
  cluster.start(*grid_, number);
  cluster.set_tracer(this);
  started_ = number + 1;
  for (uint32_t rank = 0; rank < launch_.cluster.count(); ++rank)
    blocks_.try_emplace(&cluster.block(rank), code_, cluster.block(rank));
}

bool Playback::take_turn(engine::Cluster& cluster) {
  forget_ended();
  engine::MemoryUser::pause_if_asked();
  if (!cluster.take_turn()) return false;
  for (uint32_t rank = 0; rank < launch_.cluster.count(); ++rank)
    ended_.push_back(&cluster.block(rank));
  listener_.cluster_ended();
  return true;
}

void Playback::before(engine::Block& block, const engine::Step& step) {
  if (reads_clock_) settle_clock();
  LiveBlock& live =
      last_.block != nullptr && &last_.block->block() == &block ? *last_.block : blocks_.at(&block);
  if (!assignments_.empty())
    for (auto [at, end] = assignments_.equal_range(time_); at != end; ++at)
      if (const Write& write = at->second; LiveBlock* owner = find_block(write.thread.block))
        owner->write(write.thread.number, write.address, write.bytes, undo_);
  if (time_ == frontier_ && trail_ != frontier_trail_) has_diverged_ = true;

  const Position next{&live, step.warp, step.mask, step.pc};
  listener_.before(next);

  last_ = next;
  live.advance(step);
  reads_clock_ = is_clock(step.instruction);
  trail_ = trail_ * 31 + step.pc + (uint64_t{step.mask} << 32);
  is_replay_ = time_++ < frontier_;
  if (is_replay_) return;
  frontier_ = time_;
  frontier_trail_ = trail_;
}

void Playback::access(engine::Block& block, const engine::Step& /*step*/,
                      const engine::Access& access) {
  listener_.access(last_, access);
  if (access.space != ir::Space::Global || access.kind == ir::AccessKind::Read) return;
  for (const uint32_t lane : engine::Lanes(access.mask)) {
    const uint64_t address = access.addresses[lane];
    const engine::Span span = block.memory().likely_span(access.space, address, true);
    if (const uint64_t offset = address - span.begin; offset < span.size)
      undo_.keep(span.host + offset, std::min<uint64_t>(access.size, span.size - offset));
  }
}

template <class Source>
uint64_t Playback::recorded(Source source) {
  if (next_input_ == inputs_.size()) inputs_.emplace_back(time_, source());
  return inputs_[next_input_++].second;
}

void Playback::settle_clock() {
  const ir::Value result = code_.executable.decoded.code[last_.pc].instruction->results[0];
  auto* lanes = static_cast<uint64_t*>(
      const_cast<void*>(last_.block->block().registers().lanes(last_.warp, result)));
  const uint64_t reading = recorded([&] { return lanes[*engine::Lanes(last_.lanes)]; });
  for (const uint32_t lane : engine::Lanes(last_.lanes)) lanes[lane] = reading;
}

void Playback::print(std::string_view text) {
  if (!is_replay_) Relay::print(text);
}

void Playback::print_assertion(std::string_view text) {
  if (!is_replay_) Relay::print_assertion(text);
}

uint64_t Playback::allocate(uint64_t size, uint64_t alignment) {
  last_heap_call_ = std::max(last_heap_call_, time_);
  return recorded([&] { return Relay::allocate(size, alignment); });
}

bool Playback::release(uint64_t address) {
  last_heap_call_ = std::max(last_heap_call_, time_);
  return recorded([&] { return Relay::release(address); }) != 0;
}

size_t Playback::checkpoint_at(uint64_t time) const {
  return std::ranges::upper_bound(checkpoints_, time, {}, &Checkpoint::time) -
         checkpoints_.begin() - 1;
}

bool Playback::has_started_at(size_t checkpoint, uint64_t block) const {
  return cluster_of(triple(launch_.grid), triple(launch_.cluster), block) <
         checkpoints_[checkpoint].cluster;
}

bool Playback::is_alone(const Position& position) const {
  if (started_ < grid_->clusters.count()) return false;
  for (const auto& [key, live] : blocks_)
    for (uint32_t warp = 0; warp < grid_->warps_per_block; ++warp) {
      const uint32_t own = &live == position.block && warp == position.warp ? position.lanes : 0;
      if (live.block().state().warps[warp].live & ~own) return false;
    }
  return true;
}

LiveBlock* Playback::find_block(uint64_t number) {
  for (auto& [key, live] : blocks_)
    if (live.number() == number) return &live;
  return nullptr;
}

Groups Playback::groups(const Position& shown) const {
  Groups result{.started_clusters = started_};
  for (const auto& [key, live] : blocks_) {
    const std::span<const engine::Warp> warps = live.block().scheduler().warps();
    for (uint32_t warp = 0; warp < grid_->warps_per_block; ++warp) {
      const Thread first{live.number(), warp * ir::kWarpSize};
      const uint32_t own = &live == shown.block && warp == shown.warp ? shown.lanes : 0;
      if (own != 0) result.groups.push_back({first, own, shown.pc, Group::Running});
      if (warps.empty()) {
        result.groups.push_back({first, live.block().state().warps[warp].live});
        continue;
      }
      for (const engine::Path& path : warps[warp].paths)
        if ((path.mask & ~own) != 0)
          result.groups.push_back(
              {first, path.mask & ~own, path.pc, state_of(path.wait), path.barrier});
    }
  }
  std::ranges::sort(result.groups, {}, [](const Group& group) {
    return std::tuple(group.first.block, group.first.number, std::countr_zero(group.lanes));
  });
  return result;
}

void Playback::assign(const Write& write) {
  LiveBlock* owner = find_block(write.thread.block);
  if (owner == nullptr) throw Error("This thread is not alive.");
  if (last_heap_call_ > time_)
    throw Error("The launch has called malloc or free after this point, so its past is fixed.");
  owner->write(write.thread.number, write.address, write.bytes, undo_);
  assignments_.erase(assignments_.upper_bound(time_), assignments_.end());
  assignments_.emplace(time_, write);
  inputs_.resize(next_input_);
  frontier_ = time_;
  frontier_trail_ = trail_;
}

}  // namespace softwarp::debug

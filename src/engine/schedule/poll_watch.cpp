#include "engine/schedule/poll_watch.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/schedule/cluster.h"
#include "ir/intrinsic.h"
#include "ir/op_table.h"
#include "support/text.h"

namespace softwarp::engine {
namespace {

using namespace std::chrono_literals;

constexpr auto kBriefTurn = 20ms;
constexpr uint32_t kIdleProbesWanted = 3;
// Each busy probe in a row doubles the time to the next one, so many times.
constexpr uint32_t kMostDoublings = 3;
// A round of a wait with backoff, in a debug build, fits; a round of a hash or a cipher does not.
constexpr uint32_t kLongestWait = 300;
constexpr size_t kMostWords = 1 << 16;

bool computes_float(const ir::Instruction& in) {
  return ir::is_float(in.type) && (in.op == ir::Op::Mul || in.op == ir::Op::Fma);
}

// Up to 8 bytes. Others may be writing them, and ThreadSanitizer would see a memcpy.
uint64_t peek(const volatile std::byte* bytes, size_t size) {
  uint64_t value = 0;
  for (size_t i = 0; i < size; ++i) value |= std::to_integer<uint64_t>(bytes[i]) << 8 * i;
  return value;
}

// " (flag)", if a variable that the kernel names lies there.
std::string variable_at(Block& block, ir::Space space, uint64_t address) {
  for (const ir::Symbol& symbol : block.kernel().symbols) {
    if (symbol.space != space) continue;
    const uint64_t start =
        space == ir::Space::Global ? block.state().variables[symbol.location] : symbol.location;
    if (address - start < symbol.size) return fmt::format(" ({})", demangled(symbol.name));
  }
  return {};
}

std::string describe_thread(const Block& block, const Step& step, uint32_t mask) {
  return block.describe({step.pc, step.warp, *Lanes(mask)});
}

}  // namespace

bool PollWatch::take_turn(Cluster& cluster, Clock::duration interval) {
  const Clock::time_point start = Clock::now();
  if (start < next_probe_) return cluster.take_turn();
  if (!was_brief_) {
    const bool has_ended = cluster.take_turn();
    was_brief_ = Clock::now() - start < kBriefTurn;
    is_in_doubt_ = is_in_doubt_ || !was_brief_;
    return has_ended;
  }

  cluster_ = &cluster;
  was_brief_ = is_in_doubt_ = has_worked_ = has_found_more_ = has_branched_ = false;
  instructions_ = 0;
  best_clue_ = Clue::None;
  cluster.set_tracer(this);
  const bool has_ended = cluster.take_turn();
  cluster.set_tracer(nullptr);

  // A loop that reads nothing, but has a way out, waits for a count or for the clock.
  const bool waits =
      best_clue_ > Clue::EmptyLoop || (best_clue_ == Clue::EmptyLoop && !has_branched_);
  idle_probes_ = waits && !has_worked_ && !has_found_more_ ? idle_probes_ + 1 : 0;
  busy_probes_ = has_worked_ ? std::min(busy_probes_ + 1, kMostDoublings) : 0;
  if (has_worked_) seen_.clear();
  next_probe_ = start + interval * (1 << busy_probes_);
  return has_ended;
}

bool PollWatch::is_idle() const { return idle_probes_ >= kIdleProbesWanted && !is_in_doubt_; }

// The rest of the turn may run at full speed.
void PollWatch::see_work() {
  has_worked_ = true;
  cluster_->set_tracer(nullptr);
}

void PollWatch::before(Block& block, const Step& step) {
  const ir::Instruction& in = step.instruction;
  if (in.op == ir::Op::Yield || in.op == ir::Op::Barrier) instructions_ = 0;
  if (++instructions_ > kLongestWait || computes_float(in)) return see_work();
  has_branched_ = has_branched_ || in.op == ir::Op::Branch;
  const auto calls = [&](ir::Intrinsic name) {
    return in.op == ir::Op::Call && in.intrinsic == name;
  };
  const Clue clue = calls(ir::Intrinsic::cluster_wait)     ? Clue::ClusterBarrier
                    : calls(ir::Intrinsic::allocate_cells) ? Clue::TensorMemory
                    : in.op == ir::Op::Yield               ? Clue::EmptyLoop
                                                           : Clue::None;
  if (clue <= best_clue_) return;
  best_clue_ = clue;
  description_ = fmt::format(
      "{}, {}", describe_thread(block, step, step.mask),
      clue == Clue::ClusterBarrier ? "waits for the other threads of its cluster"
      : clue == Clue::TensorMemory
          ? "waits for free tensor memory, or for the other block of its pair to allocate too"
          : "is in a loop that has no way out");
}

void PollWatch::access(Block& block, const Step& step, const Access& access) {
  const bool is_global = access.space == ir::Space::Global;
  if (!is_global && access.space != ir::Space::Shared && access.space != ir::Space::Cluster) return;
  const ir::Instruction& in = step.instruction;
  const bool is_poll = in.op != ir::Op::Load || in.order != ir::Order::Weak;
  const Clue clue = access.kind == AccessKind::Write ? Clue::None
                    : !is_poll                       ? Clue::Read
                    : is_global                      ? Clue::GlobalPoll
                                                     : Clue::SharedPoll;
  for (const uint32_t lane : Lanes(access.mask)) {
    const uint64_t address = access.addresses[lane];
    const std::byte* host =
        block.memory().locate(0, access.space, address, access.size, 1, AccessKind::Read).host;
    if (!host) return see_work();
    for (uint32_t at = 0; at < access.size; at += sizeof(uint32_t)) {
      const uint32_t word = peek(host + at, std::min<size_t>(sizeof(uint32_t), access.size - at));
      const auto [place, is_new] = seen_.try_emplace(host + at, word);
      if (place->second != word || seen_.size() > kMostWords) return see_work();
      has_found_more_ = has_found_more_ || is_new;
    }
    if (clue <= best_clue_) continue;
    best_clue_ = clue;
    const uint64_t value = peek(host, std::min<size_t>(sizeof(uint64_t), access.size));
    description_ =
        fmt::format("{}, waits for the {} bytes at {:#x}{} in {} memory to change from {:#x}",
                    describe_thread(block, step, 1U << lane), access.size, address,
                    variable_at(block, access.space, address), ir::name_of(access.space), value);
  }
}

}  // namespace softwarp::engine

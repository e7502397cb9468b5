#include "profile/count/launch_counter.h"

#include <algorithm>
#include <bit>
#include <iterator>

#include "profile/count/block_counter.h"

namespace softwarp::profile {

namespace {

// Replaying a touch takes about as long as interpreting a request, so a sample has no more touches
// than the launch has requests, within limits.
constexpr size_t kLeastSample = 1 << 12;

// A large grid will be sampled anyway, and need not start with everything.
uint8_t first_level(uint64_t count, uint64_t enough) {
  return count < 4 * enough ? 0 : std::min<int>(std::bit_width(count / enough), 5);
}

}  // namespace

LaunchCounter::LaunchCounter(const Machine& machine, const Shape& shape, SamplingPolicy policy)
    : policy_(policy),
      l1_sample_(kMostForL1, first_level(shape.blocks(), 16)),
      l2_sample_(kMostForL2, first_level(shape.blocks() * shape.warps_per_block(), 256)) {
  measurement_.shape = shape;
  const arch::Occupancy occupancy = arch::occupancy(*machine.architecture, shape.resources);
  sizes_ = {static_cast<uint32_t>(machine.sms), machine.l1_bytes(occupancy), machine.l2_bytes};
  slots_ = uint64_t{sizes_.sms} * std::max(occupancy.blocks, 1);
}

void LaunchCounter::begin(const engine::Launch& launch, const ir::Kernel& kernel) {
  plan_ = plan_for(kernel);
  if (Survey::is_worthwhile(*plan_, launch, policy_))
    survey_ = std::make_unique<Survey>(*plan_, launch, policy_, sizes_, slots_);
}

// An intrinsic reports its accesses lane by lane, and its end completes the requests.
bool LaunchCounter::watches(const ir::Instruction& instruction) const {
  return instruction.op == ir::Op::Call ||
         (instruction.op == ir::Op::Select && plan_->guarded[instruction.origin]);
}

std::optional<engine::Portion> LaunchCounter::next_portion() {
  std::optional<engine::Portion> portion = survey_ ? survey_->next_portion() : std::nullopt;
  if (portion && !portion->is_observed) counting_ended();
  return portion;
}

std::unique_ptr<engine::BlockObserver> LaunchCounter::begin_block(
    engine::Dim3 index, const engine::Registers& registers) {
  const auto& grid = measurement_.shape.grid;
  const uint64_t block = (uint64_t{index.z} * grid[1] + index.y) * grid[0] + index.x;
  const auto slot = static_cast<uint32_t>(block % slots_);
  Placement placement{block / slots_, slot, slot % sizes_.sms, &l1_sample_, &l2_sample_};
  if (survey_) placement = survey_->placement_of(index, placement);
  Tally* own = survey_ ? survey_->tally_of(index) : nullptr;

  const std::scoped_lock lock(mutex_);
  block_began(begun_++);
  if (own == nullptr && idle_.empty())
    idle_.push_back(tallies_.emplace_back(std::make_unique<Tally>(*plan_)).get());
  Tally& tally = own != nullptr ? *own : *idle_.back();
  if (own == nullptr) idle_.pop_back();
  return std::make_unique<BlockCounter>(*this, tally, own == nullptr, block, placement, registers);
}

void LaunchCounter::give_back(Tally& tally) {
  const std::scoped_lock lock(mutex_);
  idle_.push_back(&tally);
}

void LaunchCounter::end(const std::optional<engine::Fault>& fault) {
  if (survey_ && survey_->has_given_up()) {
    std::ranges::move(survey_->take_tallies(), std::back_inserter(tallies_));
    survey_.reset();
  }
  const Shape shape = measurement_.shape;
  measurement_ = add_up(*plan_, tallies_);
  measurement_.shape = shape;
  measurement_.failed = fault.has_value();
  if (survey_) return survey_->complete(measurement_);

  std::vector<uint64_t> atomic_half_cycles;
  for (const auto& tally : tallies_) {
    l1_sample_.take(tally->l1_touches);
    l2_sample_.take(tally->l2_touches);
    add_atomics(atomic_half_cycles, *tally);
  }
  if (!atomic_half_cycles.empty())
    measurement_.atomic_cycles = std::ranges::max(atomic_half_cycles) / 2;
  const uint64_t requests = measurement_.traffic(Memory::Global).requests +
                            measurement_.traffic(Memory::Local).requests +
                            measurement_.bulk_sectors() / 16;
  l1_sample_.thin_to(std::max(requests, kLeastSample));
  l2_sample_.thin_to(std::max(requests, kLeastSample));
  measurement_.caches = replay(l1_sample_, l2_sample_, sizes_, demand_of(measurement_));
}

}  // namespace softwarp::profile

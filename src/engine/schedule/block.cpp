#include "engine/schedule/block.h"

#include <fmt/core.h>

#include "engine/schedule/cluster.h"
#include "engine/schedule/grid.h"
#include "engine/schedule/tracer.h"
#include "engine/settings.h"
#include "support/text.h"

namespace softwarp::engine {
namespace {

std::string text_of(Dim3 index) { return fmt::format("({}, {}, {})", index.x, index.y, index.z); }

void set_specials(BlockState& state, ir::Special first, std::initializer_list<uint64_t> values) {
  std::copy(values.begin(), values.end(), &state.specials[static_cast<size_t>(first)]);
}

}  // namespace

void Block::configure(Grid& grid) {
  const Launch& launch = grid.launch;
  grid_ = &grid;
  tracer_ = nullptr;
  if (shape_ != launch.block) {
    shape_ = launch.block;
    for (uint32_t thread = 0; thread < shape_.count(); ++thread) {
      thread_indices_[0][thread] = thread % shape_.x;
      thread_indices_[1][thread] = thread / shape_.x % shape_.y;
      thread_indices_[2][thread] = thread / shape_.x / shape_.y;
    }
  }
  state_.stop = &grid.stop;
  set_specials(state_, ir::Special::BlockSizeX,
               {shape_.x, shape_.y, shape_.z, launch.grid.x, launch.grid.y, launch.grid.z,
                launch.cluster.x, launch.cluster.y, launch.cluster.z, launch.is_explicit_cluster,
                launch.sm_count, launch.warps_per_sm, launch.dynamic_shared_size, launch.stack_size,
                launch.grid_id, launch.grid_workspace});
  memory_.configure(launch, grid.kernel, state_, cluster_.states(), rank_);
  logs_.configure(launch.log_readers);
  grid.engine.equip(*this, executor_);
  scheduler_.configure(grid, *executor_);
}

void Block::start(Dim3 index) {
  const Launch& launch = grid_->launch;
  const uint32_t number = index.x + launch.grid.x * (index.y + launch.grid.y * index.z);
  set_specials(state_, ir::Special::BlockX, {index.x, index.y, index.z, number % launch.sm_count});
  tensor_memory_.start_block();
  scheduler_.start_block();
  executor_->start_block();
  logs_.begin_block(index);
  if (launch.observer) observer_ = launch.observer->begin_block(index, *executor_);
}

bool Block::take_turn() {
  if (!scheduler_.take_turn()) return false;
  observer_.reset();
  logs_.end_block();
  if (const uint32_t columns = tensor_memory_.allocated_columns()) [[unlikely]] {
    fault(FaultKind::TensorMemoryLeak,
          {tensor_memory_.allocated_at, tensor_memory_.allocated_by, 0},
          fmt::format("the block ended without releasing {} columns of tensor memory, allocated",
                      columns));
  }
  return true;
}

size_t Block::memory_size() const {
  return memory_.size() + tensor_memory_.size() + (executor_ ? executor_->memory_size() : 0);
}

const ir::Kernel& Block::kernel() const { return grid_->kernel; }

// Compiled code that runs a row of blocks keeps the state up to date.
Dim3 Block::index() const {
  const uint64_t* index = &state_.specials[static_cast<size_t>(ir::Special::BlockX)];
  return {static_cast<uint32_t>(index[0]), static_cast<uint32_t>(index[1]),
          static_cast<uint32_t>(index[2])};
}

Dim3 Block::thread_index(uint32_t warp, uint32_t lane) const {
  return {thread_indices(0, warp)[lane], thread_indices(1, warp)[lane],
          thread_indices(2, warp)[lane]};
}

void Block::report(const Step& step, const Access& access) {
  if (observer_) observer_->access(step, access);
  if (tracer_) tracer_->access(*this, step, access);
}

std::string Block::describe() const {
  return fmt::format("kernel {}, block {}", demangled(kernel().name), text_of(index()));
}

std::string Block::describe(Site site) const {
  const uint32_t origin = executor_->instruction(site.pc).origin;
  const bool has_lines = origin < kernel().origins.size() && kernel().origins[origin].source.line;
  Dim3 block = index();
  block.y %= grid_->stated.grid.y;
  Dim3 thread = thread_index(site.warp, site.lane);
  const bool is_joined =
      grid_->launch.grid.x != grid_->stated.grid.x || grid_->launch.grid.z != grid_->stated.grid.z;
  for (const auto axis : {&Dim3::x, &Dim3::z}) {
    if (!is_joined) break;
    const uint64_t number = uint64_t{block.*axis} * grid_->launch.block.*axis + thread.*axis;
    block.*axis = number / grid_->stated.block.*axis;
    thread.*axis = number % grid_->stated.block.*axis;
  }
  return fmt::format("kernel {}, block {}, thread {}, at {}{}", demangled(kernel().name),
                     text_of(block), text_of(thread), ir::describe_origin(kernel(), origin),
                     has_lines ? "" : " (build with -lineinfo for source lines)");
}

void Block::fault(FaultKind kind, Site site, const std::string& cause) const {
  if (tracer_) tracer_->faulting(site.warp, site.lane);
  throw Fault{kind, cause + " in " + describe(site), executor_->instruction(site.pc).origin};
}

void Block::check_in(Site site) const {
  if (grid_->is_overdue())
    fault(FaultKind::Timeout, site,
          fmt::format("stopped after the timeout of {} s", settings().timeout_seconds));
  if (grid_->is_stopped()) throw Fault{FaultKind::Cancelled, {}};
}

void Block::refuse(FaultKind fault_kind, Site site, ir::Space space, uint64_t address,
                   uint32_t size, AccessKind kind) const {
  constexpr std::string_view kVerbs[] = {"read", "write", "atomic operation"};
  const std::string_view what = fault_kind == FaultKind::IllegalAddress ? "illegal address"
                                : fault_kind == FaultKind::MisalignedAddress
                                    ? "misaligned address"
                                    : "wrong address space";
  if (space == ir::Space::Shared && kernel().has_ranked_addresses &&
      address >> ir::kClusterRankShift != 0) {
    fault(
        FaultKind::IllegalInstruction, site,
        fmt::format("illegal instruction: the .shared::cta address {:#x} does not hold its block's "
                    "rank, {}, from bit 24 on,",
                    static_cast<uint32_t>(address + state_.shared_base()), rank_));
  }
  std::tie(space, address) = classify(space, address, state_.shared_base());
  fault(fault_kind, site,
        fmt::format("{}: a {}-byte {} at {:#x} in {} memory", what, size,
                    kVerbs[static_cast<size_t>(kind)], address, ir::name_of(space)));
}

}  // namespace softwarp::engine

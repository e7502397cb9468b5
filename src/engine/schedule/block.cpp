// Setting a block up, and saying where its threads are.
#include "engine/schedule/block.h"

#include <fmt/core.h>

#include "engine/schedule/grid.h"
#include "support/text.h"

namespace softwarp::engine {
namespace {

constexpr uint32_t kSharedGranule = 128;
constexpr uint32_t kStackGranule = 16;
constexpr int kMostWaitsListed = 8;

constexpr uint32_t round_up(uint32_t size, uint32_t unit) {
  return (size + unit - 1) / unit * unit;
}

std::string text_of(Dim3 index) { return fmt::format("({}, {}, {})", index.x, index.y, index.z); }

void set_specials(BlockState& state, ir::Special first, std::initializer_list<uint64_t> values) {
  std::copy(values.begin(), values.end(), &state.specials[static_cast<size_t>(first)]);
}

}  // namespace

// What is the same for all the blocks of a launch that this object will be.
void Block::configure(Grid& grid) {
  const Launch& launch = grid.launch;
  const ir::Kernel& code = grid.executable.kernel;
  BlockState& state = link_.state;
  grid_ = &grid;
  link_.owner = this;
  decoded_ = &grid.executable.decoded;
  compiled_ = nullptr;
  is_careful_ = launch.observer || grid.random;

  const auto threads = static_cast<uint32_t>(launch.block.count());
  warp_count_ = (threads + ir::kWarpSize - 1) / ir::kWarpSize;
  last_warp_lanes_ = ir::kAllLanes >> (warp_count_ * ir::kWarpSize - threads);
  if (shape_ != launch.block) {
    shape_ = launch.block;
    for (uint32_t thread = 0; thread < threads; ++thread) {
      thread_indices_[0][thread] = thread % shape_.x;
      thread_indices_[1][thread] = thread / shape_.x % shape_.y;
      thread_indices_[2][thread] = thread / shape_.x / shape_.y;
    }
  }

  state.shared_size = round_up(
      ir::kSharedStart + code.static_shared_size + launch.dynamic_shared_size, kSharedGranule);
  state.local_size =
      round_up(code.local_size + (code.has_dynamic_stack ? launch.stack_size : 0), kStackGranule);
  state.shared = shared_.reserve(state.shared_size + 2 * kSharedMargin) + kSharedMargin;
  state.local = local_.reserve(size_t{state.local_size} * ir::kWarpSize * warp_count_);
  state.parameters = launch.parameters.data();
  state.parameters_size = launch.parameters.size();
  state.constants = launch.constants.data();
  state.constants_size = launch.constants.size();
  state.variables = launch.variables.data();
  state.stop = &grid.stop;
  state.calls = {execute_for_compiled, access_for_compiled};
  set_specials(state, ir::Special::BlockSizeX,
               {shape_.x, shape_.y, shape_.z, launch.grid.x, launch.grid.y, launch.grid.z,
                launch.cluster.x, launch.cluster.y, launch.cluster.z, launch.is_explicit_cluster,
                launch.sm_count, launch.warps_per_sm, launch.dynamic_shared_size, launch.stack_size,
                launch.grid_id, launch.grid_workspace});
  for (auto& spans : recent_spans_) spans[0] = spans[1] = {};
  grid_serial_ = grid.serial;
}

void Block::start(Grid& grid, Cluster& cluster, Dim3 index, uint32_t rank) {
  if (grid_serial_ != grid.serial) configure(grid);
  const Launch& launch = grid.launch;
  cluster_ = &cluster;
  index_ = index;
  rank_ = rank;
  const uint32_t number = index.x + launch.grid.x * (index.y + launch.grid.y * index.z);
  set_specials(link_.state, ir::Special::BlockX,
               {index.x, index.y, index.z, number % launch.sm_count});
  for (uint32_t warp = 0; warp < warp_count_; ++warp) {
    link_.state.warps[warp] = {.live = ir::kAllLanes};
    warps_[warp].at_cluster_barrier = 0;
  }
  link_.state.warps[warp_count_ - 1].live = last_warp_lanes_;
  living_warps_ = ~0U >> (kMaxWarps - warp_count_);
  has_paths_ = false;
  if (grid.variant && grid.variant->code() != compiled_) adopt_code(grid.variant->code());
  if (launch.observer) {
    make_paths();
    observer_ = launch.observer->begin_block(index, *this);
  }
}

size_t Block::memory_size() const {
  return shared_.size() + local_.size() + registers_.size() + frames_.size();
}

const ir::Kernel& Block::kernel() const { return grid_->executable.kernel; }

interp::Frame Block::frame_of(uint32_t warp, uint32_t mask) {
  return {
      {registers_.data() + size_t{warp} * decoded_->register_file_size, decoded_->constants.data()},
      this,
      warp,
      mask};
}

const void* Block::lanes(uint32_t warp, ir::Value value) const {
  const interp::Place place = decoded_->place_of(value);
  if (value.is_constant) return decoded_->constants.data() + place.offset;
  return registers_.data() + size_t{warp} * decoded_->register_file_size + place.offset;
}

Step Block::step_of(uint32_t warp, const Path& path) const {
  return {*code_at(path.pc).instruction, path.pc, warp, path.mask};
}

void Block::fault(FaultKind kind, Site site, const std::string& cause) const {
  const auto index = [&](int dimension) -> uint32_t {
    return thread_indices(dimension, site.warp)[site.lane];
  };
  const uint32_t origin = code_at(site.pc).instruction->origin;
  const bool has_lines = origin < kernel().origins.size() && kernel().origins[origin].source.line;
  throw Fault{
      kind,
      fmt::format("{} in kernel {}, block {}, thread {}, at {}{}", cause, demangled(kernel().name),
                  text_of(index_), text_of({index(0), index(1), index(2)}),
                  ir::describe_origin(kernel(), origin),
                  has_lines ? "" : " (build with -lineinfo for source lines)"),
      origin};
}

std::string Block::describe_waits() const {
  struct Group {
    uint32_t pc, first_thread, threads;
  };
  std::vector<Group> groups;
  for (uint32_t warp = 0; warp < warp_count_; ++warp)
    for (const Path& path : warps_[warp].paths) {
      auto group = std::ranges::find(groups, path.pc, &Group::pc);
      if (group == groups.end())
        group = groups.insert(group, {path.pc, warp * ir::kWarpSize + *Lanes(path.mask), 0});
      group->threads += std::popcount(path.mask);
    }
  std::string text =
      fmt::format("deadlock in kernel {}, block {}", demangled(kernel().name), text_of(index_));
  groups.resize(std::min<size_t>(groups.size(), kMostWaitsListed));
  for (const Group& group : groups)
    text += fmt::format(
        "; {} threads, from number {} on, wait {} at {}", group.threads, group.first_thread,
        code_at(group.pc).op == ir::Op::Barrier ? "for a barrier" : "for other lanes of their warp",
        ir::describe_origin(kernel(), code_at(group.pc).instruction->origin));
  return text;
}

}  // namespace softwarp::engine

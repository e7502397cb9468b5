// A running block: its memory, its warps and what they wait for.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "engine/aligned_buffer.h"
#include "engine/block_state.h"
#include "engine/interp/decoded.h"
#include "engine/observer.h"
#include "engine/warp_call.h"
#include "ir/barriers.h"

namespace softwarp::engine {

class Cluster;
class Grid;

namespace jit {
class Compiled;
struct Point;
}  // namespace jit

constexpr AccessKind access_kind(ir::Op op) {
  if (op == ir::Op::Load) return AccessKind::Read;
  return op == ir::Op::Store ? AccessKind::Write : AccessKind::Atomic;
}

// The space that an address in `space` really lies in, and the address there.
std::pair<ir::Space, uint64_t> classify(ir::Space space, uint64_t address);

class Block final : public Registers {
 public:
  // One thread at one instruction.
  struct Site {
    uint32_t pc, warp, lane;
  };
  struct Target {
    std::byte* host;
    ir::Space space;
  };

  // block.cpp
  void start(Grid& grid, Cluster& cluster, Dim3 index, uint32_t rank);
  void abandon() { observer_.reset(); }
  size_t memory_size() const;
  const ir::Kernel& kernel() const;
  [[gnu::always_inline]] const BlockState& state() const { return link_.state; }
  const void* lanes(uint32_t warp, ir::Value value) const override;
  [[gnu::always_inline]] const uint16_t* thread_indices(int dimension, uint32_t warp) const {
    return &thread_indices_[dimension][warp * ir::kWarpSize];
  }
  std::byte* scratch(size_t size) { return scratch_.reserve(size); }
  void note_call(uint32_t pc) { call_pc_ = pc; }
  [[noreturn]] void fault(FaultKind kind, Site site, const std::string& cause) const;

  // block_memory.cpp
  Target resolve(Site site, ir::Space space, uint64_t address, uint32_t size, uint32_t alignment,
                 AccessKind kind);
  // Memory that is contiguous for the host, in the addresses of `space`. It may miss `address`.
  Span span_around(ir::Space space, uint64_t address, bool for_writing);
  // The same, but quicker for where most accesses go.
  [[gnu::always_inline]] Span likely_span(ir::Space space, uint64_t address, bool for_writing) {
    if (space == ir::Space::Shared || space == ir::Space::Cluster)
      return {0, link_.state.shared_size, link_.state.shared};
    const Span& recent = recent_spans_[for_writing][0];
    if (space == ir::Space::Global && address - recent.begin < recent.size) return recent;
    return span_around(space, address, for_writing);
  }
  // The first line of an access to the same offset of every lane's stack, or null if it is bad.
  std::byte* local_line(uint32_t warp, uint32_t offset, uint32_t size) const;

  // scheduler.cpp. Runs until the block has ended, and says so, or until it waits for others.
  bool take_turn();

 private:
  friend class Cluster;
  friend struct WarpCall;

  enum class Wait : uint8_t { None, Yielded, Collective, Barrier, Held };
  // Lanes of a warp that stand at the same instruction.
  struct Path {
    uint32_t pc;
    uint32_t mask;
    Wait wait = Wait::None;
    uint8_t barrier = 0;
  };
  struct Warp {
    std::vector<Path> paths;
    bool is_compiled = false;     // its registers are in its frame, and it has one path
    bool is_handed_over = false;  // compiled code cannot run its next instruction
    uint32_t parted_spins = 0;
    uint32_t at_cluster_barrier = 0;
  };
  struct Barrier {
    uint32_t waiting_warps = 0;  // a bit each
    uint32_t arrivals = 0;       // of warps, whether they wait or not
    uint32_t expected = 0;       // threads; 0 for all
    uint32_t votes = 0;
    std::vector<Step> arrived;  // for the observer: those that did not wait
  };
  // Why a warp has stopped running.
  enum class Pause : uint8_t { None, Blocked, Polling };

  // block.cpp
  void configure(Grid& grid);
  interp::Frame frame_of(uint32_t warp, uint32_t mask);
  const interp::Code& code_at(uint32_t pc) const { return decoded_->code[pc]; }
  Step step_of(uint32_t warp, const Path& path) const;
  std::string describe_waits() const;

  // block_memory.cpp
  Span global_span(uint64_t address, bool for_writing);
  void report_access(const interp::Code& code, const interp::Frame& frame);

  // scheduler.cpp
  void make_paths();
  Path* next_path(uint32_t warp, uint32_t& limit);
  Pause run_warp(uint32_t warp);
  template <bool kCareful>
  Pause interpret(uint32_t warp, Path& path, uint32_t limit);
  Pause pass_yield(uint32_t warp, Path& path);
  Pause shuffle_schedule(uint32_t warp, Path& path);
  void check_in(uint32_t warp, const Path& path);
  void charge_time();
  void resolve_standstill();

  // meetings.cpp
  bool arrive_at_collective(uint32_t warp, Path& path);
  bool settle_collectives(uint32_t warp, bool is_lenient);
  void complete_collective(uint32_t warp, std::span<Path> paths);
  void arrive_at_barrier(uint32_t warp, Path& path);
  void wait_at_barrier(uint32_t warp, Path& path, const uint32_t (&operands)[3]);
  void settle_warp_arrival(uint32_t warp);
  void release_warp(uint32_t warp, uint32_t votes);
  void settle_barrier(uint32_t number);
  void exit_lanes(uint32_t warp, uint32_t mask);

  // handover.cpp
  void adopt_code(const jit::Compiled* code);
  uint32_t call_compiled(uint32_t first, bool whole_block);
  bool is_all_compiled() const;
  void run_compiled_block();
  Pause run_compiled_warp(uint32_t warp);
  Pause take_back(uint32_t warp);
  bool enter_compiled(uint32_t warp);
  void leave_compiled(uint32_t warp, const jit::Point& point);
  void execute(const interp::Code& original, const interp::Frame& frame);
  static void execute_for_compiled(BlockState* state, uint32_t warp, uint32_t mask, uint32_t pc,
                                   std::byte* values);
  static void access_for_compiled(BlockState* state, uint32_t warp, uint32_t mask,
                                  const jit::AffineAccess* access, std::byte* values);

  // Compiled code hands the state back, and the block is found from it.
  struct Link {
    BlockState state;
    Block* owner;
    void* escape[5];  // for __builtin_longjmp
  } link_{};
  Grid* grid_ = nullptr;
  uint64_t grid_serial_ = 0;
  Cluster* cluster_ = nullptr;
  const interp::Decoded* decoded_ = nullptr;
  const jit::Compiled* compiled_ = nullptr;
  std::unique_ptr<BlockObserver> observer_;
  std::exception_ptr compiled_fault_;
  Dim3 index_, shape_{0, 0, 0};
  uint32_t rank_ = 0, warp_count_ = 0, last_warp_lanes_ = 0;
  uint32_t living_warps_ = 0;   // a bit each
  uint32_t used_barriers_ = 0;  // the same
  bool has_paths_ = false;      // until then every warp stands at its point
  bool is_careful_ = false;     // observed, or shuffled
  bool has_polled_ = false;     // in the last round
  uint32_t back_edges_ = 0;
  uint32_t check_ins_ = 0;  // of the warp that runs, since it last paused
  uint32_t call_pc_ = 0;    // of the intrinsic that runs
  std::chrono::steady_clock::time_point charged_until_;
  std::array<Warp, kMaxWarps> warps_;
  std::array<Barrier, ir::kBarriers> barriers_;
  std::vector<interp::Place> call_places_;
  Span recent_spans_[2][2];  // for reading, for writing
  uint16_t thread_indices_[3][kMaxWarps * ir::kWarpSize] = {};
  AlignedBuffer shared_, local_, registers_, frames_, scratch_;
};

// Blocks that start together, and run on one host thread.
class Cluster {
 public:
  void start(Grid& grid, uint64_t number);
  // Says whether all its blocks have ended.
  bool take_turn();
  void abandon();
  size_t memory_size() const;

  Block* block(uint32_t rank) const { return rank < size_ ? blocks_[rank].get() : nullptr; }
  // Ends the barrier's phase if every living thread has arrived.
  void settle_barrier();

 private:
  std::vector<std::unique_ptr<Block>> blocks_;
  uint32_t size_ = 0;
};

}  // namespace softwarp::engine

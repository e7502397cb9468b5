// Takes the engine's events for one block to the rules that judge them.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "check/kernel/asynchronous_order.h"
#include "check/kernel/block_order.h"
#include "check/kernel/bounds.h"
#include "check/kernel/cluster_state.h"
#include "check/kernel/convergence.h"
#include "check/kernel/provenance.h"
#include "check/kernel/races.h"
#include "check/kernel/undefined.h"
#include "engine/observer.h"
#include "ir/barriers.h"

namespace softwarp::check {

// What all blocks of a launch share.
struct GridState {
  LaunchState launch;
  std::shared_ptr<const ProvenancePlan> plan;
  std::vector<const Object*> parameters;  // what each 8-byte word points at
  PolledVariables polled;
  Releases releases;  // used only by kernels that order across blocks, which run on one thread
};

class BlockChecker final : public engine::BlockObserver {
 public:
  BlockChecker(GridState& grid, std::shared_ptr<ClusterState> cluster, uint32_t block,
               const engine::Registers& registers);

  static bool watches(const ir::Instruction& instruction);

  void before(const engine::Step& step) override;
  void after(const engine::Step& step) override;
  void access(const engine::Step& step, const engine::Access& access) override;
  void exit(const engine::Step& step) override;
  void warp_meeting(std::span<const engine::Step> steps) override;
  void barrier_meeting(uint32_t number, std::span<const engine::Step> steps) override;
  void deadlock(std::span<const engine::Step> steps) override { convergence_.deadlock(steps); }

 private:
  Provenance provenance_of(const Visit& visit) const;
  void sign_allocations(const engine::Step& step);
  void visit_global(Visit visit, Provenance provenance);
  void visit_cluster(Visit visit);
  void visit_shared(Visit visit, uint32_t rank);
  void visit_local(const Visit& visit);
  void judge(const Visit& visit, Shadow& shadow, const Contents& contents);
  void visit_in_order(const Visit& visit, Shadow& shadow);
  uint32_t rank() const { return rank_; }

  LaunchState& launch_;
  const std::shared_ptr<ClusterState> cluster_;
  const engine::Registers& registers_;
  const uint32_t rank_;
  ObjectFinder finder_;
  PointerTracker pointers_;
  BlockOrder order_;
  BoundsRules bounds_;
  RaceRules races_;
  UndefinedValues undefined_;
  ConvergenceRules convergence_;
  AsynchronousOrder asynchronous_;
  uint32_t living_threads_;
  std::array<bool, ir::kWarpSize> has_stored_matrix_{};  // by warp: in its last access
  std::array<VectorClock, ir::kBarriers> arrivals_;      // of the lanes that did not wait
  ConstantReads constant_reads_;
  std::optional<WrittenBytes> local_written_;
  std::unordered_map<uint64_t, Birth> local_births_;
};

}  // namespace softwarp::check

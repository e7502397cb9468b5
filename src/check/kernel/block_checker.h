// Takes the engine's events for one block to the rules that judge them. On the way it finds the
// memory that each access goes to, and keeps the block's order up to date.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "check/kernel/memory/pointer_tracker.h"
#include "check/kernel/state/rule.h"
#include "engine/observer.h"
#include "ir/barriers.h"

namespace softwarp::check {

class BlockChecker final : public engine::BlockObserver {
 public:
  BlockChecker(LaunchState& launch, std::span<const std::unique_ptr<LaunchRule>> rules,
               std::shared_ptr<ClusterState> cluster, uint32_t block,
               const engine::Registers& registers);

  static bool watches(const ir::Instruction& instruction);

  void before(const engine::Step& step) override;
  void after(const engine::Step& step) override;
  void access(const engine::Step& step, const engine::Access& access) override;
  void access_cells(const engine::Step& step, const engine::CellAccess& access) override;
  void exit(const engine::Step& step) override;
  void warp_meeting(std::span<const engine::Step> steps) override;
  void barrier_meeting(uint32_t number, std::span<const engine::Step> steps) override;
  void deadlock(std::span<const engine::Step> steps) override;

 private:
  struct ActiveRule {
    std::unique_ptr<Rule> rule;
    LaunchRule::Events events;
  };

  void note_collective(const engine::Step& step);
  void sign_allocations(const engine::Step& step);
  bool screen(Visit& visit);
  void visit_global(Visit& visit);
  void visit_cluster(Visit& visit);
  void visit_shared(Visit& visit);
  void visit_local(Visit& visit);
  void judge(Visit& visit);
  void judge_in_order(const Visit& visit);
  void tell_rules(const Visit& visit);
  void update_attention() { sees_everything = block_.reasons_to_see_everything != 0; }

  LaunchState& launch_;
  BlockState block_;
  BlockOrder& order_;
  ObjectFinder finder_;
  PointerTracker pointers_;
  std::vector<ActiveRule> rules_;
  uint32_t living_threads_;
  std::array<bool, ir::kWarpSize> has_stored_matrix_{};  // by warp: in its last access
  std::array<VectorClock, ir::kBarriers> arrivals_;      // of the lanes that did not wait
  ConstantReads constant_reads_;
  std::optional<WrittenBytes> local_written_;
  Sources local_sources_;
};

}  // namespace softwarp::check

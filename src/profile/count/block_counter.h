// Counts what one block does into a tally that it has to itself.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "engine/observer.h"
#include "profile/count/copy_rules.h"
#include "profile/count/launch_counter.h"
#include "profile/count/pieces.h"

namespace softwarp::profile {

class BlockCounter final : public engine::BlockObserver {
 public:
  // A tally that `is_lent` goes back to the launch at the end.
  BlockCounter(LaunchCounter& launch, Tally& tally, bool is_lent, uint64_t block,
               const Placement& placement, const engine::Registers& registers);
  BlockCounter(const BlockCounter&) = delete;
  BlockCounter& operator=(const BlockCounter&) = delete;
  ~BlockCounter() override;

  void enter(uint32_t basic_block, uint32_t warp, uint32_t mask) override;
  void before(const engine::Step& step) override;
  void after(const engine::Step& step) override;
  void access(const engine::Step& step, const engine::Access& access) override;
  void branch(const engine::Step& step, uint32_t taken) override;
  void barrier_meeting(uint32_t number, std::span<const engine::Step> steps) override;

 private:
  struct Warp {
    Path path;
    uint32_t round = 0;
    uint32_t burst = 0;  // requests since the start of the basic block
    bool has_pending_load = false;
  };

  struct WarpAccess {
    const engine::Step& step;
    Memory memory;
    ir::AccessKind kind;
    uint32_t width;
    uint32_t mask;
    const uint64_t* addresses;
  };

  void count_copy(const engine::Step& step);
  void count_transposed(const WarpAccess& piece);
  void count(const WarpAccess& access);
  void count_shared(const WarpAccess& access, SiteTally& site);
  // A `copy` that skips L1 has its own counts of sectors.
  void count_cached(const WarpAccess& access, SiteTally& site, const CopyCost* copy = nullptr);
  void count_atomic_steps(const WarpAccess& access, const Footprint& footprint);
  void trace(const WarpAccess& access, const Footprint& footprint, Operation operation);

  void keep_if_worst(const WarpAccess& access, SiteTally& site, uint32_t units, uint32_t ideal);
  SiteTally& site_of(const WarpAccess& access);

  LaunchCounter& launch_;
  const Plan& plan_;
  Tally& tally_;
  bool is_lent_;
  const engine::Registers& registers_;
  uint64_t block_;
  Placement placement_;
  std::array<Warp, 32> warps_{};
  Pieces pieces_;
  std::vector<Pieces::Request> bulk_;
};

}  // namespace softwarp::profile

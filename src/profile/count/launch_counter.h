// Counts one launch.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/observer.h"
#include "profile/count/cache_model.h"
#include "profile/count/plan.h"
#include "profile/count/tally.h"
#include "profile/model/machine.h"

namespace softwarp::profile {

class LaunchCounter : public engine::Observer {
 public:
  LaunchCounter(const Machine& machine, const Shape& shape);

  void begin(const engine::Launch& launch, const ir::Kernel& kernel) override;
  [[nodiscard]] bool watches(const ir::Instruction& instruction) const override;
  std::unique_ptr<engine::BlockObserver> begin_block(engine::Dim3 index,
                                                     const engine::Registers& registers) override;
  void end(const std::optional<engine::Fault>& fault) override;

  // Valid after end().
  [[nodiscard]] const Measurement& measurement() const { return measurement_; }
  [[nodiscard]] const Plan& plan() const { return *plan_; }

 protected:
  virtual std::shared_ptr<const Plan> plan_for(const ir::Kernel& kernel) {
    return std::make_shared<Plan>(make_plan(kernel));
  }
  // One call at a time.
  virtual void block_began(uint64_t /*begun*/) {}

 private:
  friend class BlockCounter;

  void give_back(Tally& tally);
  void add_up_lines();
  void add_up_sites();

  std::shared_ptr<const Plan> plan_;
  Measurement measurement_;
  CacheSizes sizes_;
  uint64_t slots_;  // how many blocks the GPU holds at once
  Sample l1_sample_;
  Sample l2_sample_;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Tally>> tallies_;
  std::vector<Tally*> idle_;
  uint64_t begun_ = 0;
};

}  // namespace softwarp::profile

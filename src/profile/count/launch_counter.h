// Counts one launch.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "engine/observer.h"
#include "profile/count/cache_model.h"
#include "profile/count/plan.h"
#include "profile/count/survey.h"
#include "profile/count/tally.h"
#include "profile/model/machine.h"

namespace softwarp::profile {

class LaunchCounter : public engine::Observer {
 public:
  LaunchCounter(const Machine& machine, const Shape& shape, SamplingPolicy policy = {});

  void begin(const engine::Launch& launch, const ir::Kernel& kernel) override;
  [[nodiscard]] bool watches(const ir::Instruction& instruction) const override;
  std::unique_ptr<engine::BlockObserver> begin_block(engine::Dim3 index,
                                                     const engine::Registers& registers) override;
  std::optional<engine::Portion> next_portion() override;
  void end(const std::optional<engine::Fault>& fault) override;

  // Valid after end().
  [[nodiscard]] const Measurement& measurement() const { return measurement_; }
  [[nodiscard]] const Plan& plan() const { return *plan_; }
  [[nodiscard]] bool was_surveyed() const { return survey_ != nullptr; }

 protected:
  virtual std::shared_ptr<const Plan> plan_for(const ir::Kernel& kernel) {
    return std::make_shared<Plan>(make_plan(kernel));
  }
  // One call at a time.
  virtual void block_began(uint64_t /*begun*/) {}
  // The blocks that are left will not be counted.
  virtual void counting_ended() {}

 private:
  friend class BlockCounter;

  void give_back(Tally& tally);

  std::shared_ptr<const Plan> plan_;
  SamplingPolicy policy_;
  std::unique_ptr<Survey> survey_;
  Measurement measurement_;
  CacheSizes sizes_;
  uint64_t slots_;  // how many blocks the GPU holds at once
  Sample l1_sample_;
  Sample l2_sample_;

  std::mutex mutex_;
  Tallies tallies_;
  std::vector<Tally*> idle_;
  uint64_t begun_ = 0;
};

}  // namespace softwarp::profile

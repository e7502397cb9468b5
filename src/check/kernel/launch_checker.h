// Watches one launch, and then adds what it touched to the history of operations.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "check/history.h"
#include "check/kernel/block_checker.h"
#include "check/kernel/screening.h"
#include "engine/observer.h"

namespace softwarp::check {

class HostWatch;

// What has been worked out about a kernel, for its later launches.
struct KernelStudy {
  std::mutex mutex;
  bool is_watched = true;
  std::shared_ptr<const SsaCode> code;
  std::shared_ptr<const KernelFacts> facts;
  std::shared_ptr<const ProvenancePlan> plan;
  Screening screening;
};

// The parts of the checker that outlive a launch.
struct ProcessState {
  Journal& journal;
  Regions& regions;
  History& history;
  HostWatch& host_watch;
  StreamOrder& order;
  Signals& signals;
};

class LaunchChecker final : public engine::Observer {
 public:
  LaunchChecker(ProcessState process, std::shared_ptr<KernelStudy> study, OperationRef operation,
                LaunchSettings settings)
      : process_(process),
        study_(std::move(study)),
        operation_(std::move(operation)),
        settings_(settings) {}

  void begin(const engine::Launch& launch, const ir::Kernel& kernel) override;
  bool run_instead() override;
  bool wants_one_thread() const override;
  bool watches(const ir::Instruction& instruction) const override;
  std::unique_ptr<engine::BlockObserver> begin_block(engine::Dim3 index,
                                                     const engine::Registers& registers) override;
  std::optional<engine::Portion> next_portion() override;
  void end(const std::optional<engine::Fault>& fault) override;

 private:
  std::shared_ptr<ClusterState> cluster_of(uint32_t block);
  void report_unexplained(const engine::Fault& fault);
  void begin_signals();
  void post_objects();
  void add_to_history();
  void add_to_history(const Imprint& imprint);
  void add_constants_to_history();
  TouchedPage summarise(const Region& region, const ShadowPage& page);
  const UseRef& use_of(uint32_t site, bool writes, bool may_be_flag, Phase phase = {});

  ProcessState process_;
  const std::shared_ptr<KernelStudy> study_;
  const OperationRef operation_;
  const LaunchSettings settings_;
  std::optional<LaunchState> state_;
  std::optional<Turn> turn_;
  Verdict verdict_;
  std::vector<std::unique_ptr<LaunchRule>> rules_;
  std::mutex mutex_;
  // Each cluster that has begun, with the number of its blocks that have not.
  std::unordered_map<uint32_t, std::pair<std::shared_ptr<ClusterState>, uint32_t>> starting_;
  std::unordered_map<uint64_t, UseRef> uses_;
  size_t objects_posted_ = 0;
};

}  // namespace softwarp::check

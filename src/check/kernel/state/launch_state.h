// What the rules know of the launch that they watch, and their way to report on it.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "check/history.h"
#include "check/journal.h"
#include "check/kernel/code/facts.h"
#include "check/kernel/code/provenance_plan.h"
#include "check/kernel/memory/flags.h"
#include "check/kernel/memory/object.h"
#include "check/kernel/memory/shadow.h"
#include "check/kernel/order/block_order.h"
#include "check/operation.h"
#include "engine/warp_call.h"

namespace softwarp::check {

struct Interval {
  uint64_t begin = ~uint64_t{0}, end = 0;

  void add(Interval other) { *this = {std::min(begin, other.begin), std::max(end, other.end)}; }
};

// By origin. No kernel writes the constant bank, so only the host's copies can race with these.
using ConstantReads = std::unordered_map<uint32_t, Interval>;

struct LaunchSettings {
  int device = 0;
  bool may_start_early = false;  // it may overlap the kernel before it in its stream
  bool finds_nans = false;
  bool watches_all = true;  // no kernel of the process runs unwatched
};

class LaunchState {
 public:
  LaunchState(Journal& journal, const Regions& all_regions, History& all_history,
              OperationRef launch_operation, const engine::Launch& engine_launch,
              const ir::Kernel& code, std::shared_ptr<const KernelFacts> code_facts);

  // Blocks are numbered cluster by cluster, and within one by rank.
  uint32_t number_of(engine::Dim3 block) const;
  uint32_t cluster_size() const { return static_cast<uint32_t>(launch.cluster.count()); }
  uint32_t threads_per_block() const { return static_cast<uint32_t>(launch.block.count()); }
  uint32_t warps_per_block() const { return (threads_per_block() - 1) / ir::kWarpSize + 1; }
  uint32_t shared_end() const {
    return ir::kSharedStart + kernel.static_shared_size + launch.dynamic_shared_size;
  }
  uint32_t local_end() const {
    return kernel.local_size + (kernel.has_dynamic_stack ? launch.stack_size : 0);
  }

  // Null unless the code tells the object, and that is in global memory.
  const Object* object_of(Derivation from) const;

  std::string block_name(uint32_t block) const;
  // "thread (3,1) of block 7"
  std::string thread_name(uint32_t block, uint32_t thread) const;
  // "an asynchronous copy of thread 3 of block 7"
  std::string actor_name(Actor actor, uint32_t block, uint32_t thread) const;
  // "byte 12 of the 256-byte shared variable 'tile'". Without `object`, the address tells which.
  std::string byte_name(ir::Space space, uint64_t address, const Object* object = nullptr) const;

  // One finding for each kind and pair of source lines. `describe` fills in the first.
  template <class Describe>
  void note(Kind kind, uint32_t origin, uint32_t other_origin, Describe describe) {
    note_between(kind, facts->identity_of(origin), facts->identity_of(other_origin), describe);
  }
  // The same with the lines' identities, so that one may be another kernel's.
  template <class Describe>
  void note_between(Kind kind, uint64_t a, uint64_t b, Describe describe) {
    reported_kinds_ |= 1U << static_cast<uint32_t>(kind);
    journal_.note({kind, std::min(a, b), std::max(a, b)}, [&] {
      Finding finding;
      describe(finding);
      finding.places.push_back(host_place("launched", operation->stack, true));
      return finding;
    });
  }
  bool has_reported(Kind kind) const {
    return (reported_kinds_ >> static_cast<uint32_t>(kind) & 1) != 0;
  }

  void add_constant_reads(const ConstantReads& reads);
  const ConstantReads& constant_reads() const { return constant_reads_; }

  const RegionView regions;
  History& history;
  const OperationRef operation;
  const engine::Launch& launch;
  const ir::Kernel& kernel;
  const std::shared_ptr<const KernelFacts> facts;
  const RecordFormat format;
  Objects objects;
  std::vector<const Object*> parameters;  // what each 8-byte word points at
  std::shared_ptr<const ProvenancePlan> plan;
  Flags flags;
  LaunchSettings settings;
  LaunchOrder order;

 private:
  Journal& journal_;
  std::mutex mutex_;
  ConstantReads constant_reads_;
  std::atomic<uint32_t> reported_kinds_{0};
};

// "0-3, 8, 10-11"
std::string describe_numbers(const std::vector<uint32_t>& sorted);
const char* verb_of(engine::AccessKind kind);
const char* noun_of(engine::AccessKind kind);

}  // namespace softwarp::check

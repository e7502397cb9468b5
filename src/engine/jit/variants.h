// The specialisations of a kernel, and the choice among them for a launch.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/jit/variant.h"
#include "ir/analysis/facts.h"

namespace softwarp::engine::jit {

ir::FactFinder::Launch numbers_of(const Launch& launch);

struct Choice {
  // Counts only on what holds in all blocks. This one is compiled first.
  Variant* everywhere = nullptr;
  // If not null, counts on more, which holds in the blocks of `box`.
  Variant* inner = nullptr;
  ir::Box box;
  // The main memory, for reading and for writing. The engines reach all that is Fact::IsInside at
  // the same distance as these.
  std::array<Span, 2> memory;
};

class Variants {
 public:
  // The kernel is optimised, in SSA form, and outlives this.
  explicit Variants(const ir::Kernel& kernel) : kernel_(kernel), finder_(kernel) {}

  bool reads_constants() const { return finder_.reads_constants(); }
  // `wanted` has no facts.
  Choice choose(const Launch& launch, const Specialization& wanted);
  Variant& find(const Specialization& specialization);

 private:
  class Survey;
  using FactSets = std::vector<ir::FactSet>;

  // Addresses that must still be mapped for a choice to hold.
  struct Need {
    uint64_t first = 0, last = 0;
    bool for_writing = false;
  };
  struct Remembered {
    Choice choice;
    std::vector<Need> needs;
  };

  Remembered decide(const Launch& launch, const Specialization& wanted);
  std::vector<Variant*> siblings_of(const Specialization& wanted) const;
  Variant& find_or_add(const Specialization& specialization);
  Variant& for_everywhere(Specialization wanted, const FactSets& holding);
  Variant* for_inner(Specialization wanted, const FactSets& holding, const Variant& everywhere);

  const ir::Kernel& kernel_;
  const ir::FactFinder finder_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Variant>> variants_;
  std::map<std::vector<uint64_t>, Remembered> choices_;  // by all that they depend on
  std::vector<uint64_t> key_;
};

}  // namespace softwarp::engine::jit

// Follows each pointer from the object that it was made from to the accesses that use it.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "check/kernel/object.h"
#include "engine/observer.h"

namespace softwarp::check {

// What the code says of a register. Most addresses come from one variable or one parameter, and
// need no watching.
struct Derivation {
  enum class Kind : uint8_t {
    Unset,
    Number,
    Mixed,      // made of pointers into several objects
    Symbol,     // from symbols[index]
    Parameter,  // from the pointer at offset `index` of the parameters
    Varies,     // known only as the kernel runs; `index` numbers those that feed an address
  };
  static constexpr uint32_t kUnwatched = ~0U;

  Kind kind = Kind::Unset;
  uint32_t index = 0;

  bool operator==(const Derivation&) const = default;
};

class ProvenancePlan {
 public:
  // `pointers` tells which 8-byte words of the parameters point at objects.
  ProvenancePlan(const ir::Kernel& kernel, std::vector<bool> pointers);

  const std::vector<bool>& pointers() const { return pointers_; }
  Derivation of(ir::Value value) const {
    return value.is_constant ? Derivation{Derivation::Kind::Number} : registers_[value.reg()];
  }
  bool is_watched(ir::Value value) const {
    return of(value).kind == Derivation::Kind::Varies && of(value).index != Derivation::kUnwatched;
  }
  bool watches(const ir::Instruction& instruction) const;
  uint32_t watched_count() const { return watched_count_; }

 private:
  using Definitions = std::vector<std::vector<const ir::Instruction*>>;

  Derivation derive(const ir::Kernel& kernel, const Definitions& definitions,
                    const ir::Instruction& instruction, size_t result) const;
  void choose_watched(const ir::Kernel& kernel, const Definitions& definitions);

  std::vector<bool> pointers_;
  std::vector<Derivation> registers_;
  uint32_t watched_count_ = 0;
};

// The object that each lane's value came from, or null.
struct Provenance {
  const Object* common = nullptr;
  const Object* const* lanes = nullptr;  // if set, it counts in place of `common`

  const Object* operator[](uint32_t lane) const { return lanes != nullptr ? lanes[lane] : common; }
};

// The provenance of one block's registers.
class PointerTracker {
 public:
  PointerTracker(const ProvenancePlan& plan, const Objects& objects,
                 std::span<const Object* const> parameters, ObjectFinder& finder,
                 const engine::Registers& registers, uint32_t warps);

  Provenance of(uint32_t warp, ir::Value value) const;
  void before(const engine::Step& step);
  void after(const engine::Step& step);

 private:
  const Object** tags(uint32_t warp, ir::Value value);

  const ProvenancePlan& plan_;
  const Objects& objects_;
  std::span<const Object* const> parameters_;
  ObjectFinder& finder_;
  const engine::Registers& registers_;
  std::vector<const Object*> tags_;
};

}  // namespace softwarp::check

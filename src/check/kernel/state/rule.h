// A rule judges the events of one block. It is one file of rules/, which registers it:
//
//   class Alignment final : public Rule {
//    public:
//     using Rule::Rule;
//     uint32_t screen(const Visit& visit) override { ... }
//   };
//   const Registration<Alignment> registration("alignment");
//
// It overrides the events that it needs, and only those cost time. It may also hide the static
// members with its own.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "check/kernel/memory/visit.h"
#include "check/kernel/state/block_state.h"

namespace softwarp::check {

class Rule {
 public:
  // Rules hear of an event by stage, and then by name. Of two that blame the same lines for the
  // same kind of mistake, the earlier describes it.
  enum class Stage : uint8_t { First, Usual, Last };
  static constexpr Stage kStage = Stage::Usual;
  // What the rule's blocks share during a launch. They may run on many threads. A rule that has
  // its own gets it as its constructor's second argument.
  struct Common {
    explicit Common(const LaunchState&) {}
  };
  static bool applies(const LaunchState&) { return true; }
  // Whether the screen (screen/screen.h) doubts all that the rule would report. A launch to which
  // any other rule applies is not screened.
  static constexpr bool kIsScreened = false;
  // Whether before() and after() must come for an instruction. They may come for others too.
  static bool watches(const auto& /*common*/, const ir::Instruction&) { return false; }
  static void end_launch(LaunchState&, auto& /*common*/) {}

  explicit Rule(BlockState& block) : block_(block), launch_(block.launch) {}
  Rule(const Rule&) = delete;
  Rule& operator=(const Rule&) = delete;
  virtual ~Rule() = default;

  // The block's order has not yet taken in what the instruction does.
  virtual void before(const engine::Step&) {}
  virtual void after(const engine::Step&) {}
  // Gives the lanes whose access is sound enough for the other rules.
  virtual uint32_t screen(const Visit& visit) { return visit.mask; }
  // A sound access to global, shared or local memory.
  virtual void visit(const Visit&) {}
  virtual void access_cells(const engine::Step&, const engine::CellAccess&) {}
  virtual void meet_in_warp(std::span<const engine::Step>) {}
  virtual void meet_at_barrier(uint32_t /*number*/, std::span<const engine::Step>) {}
  virtual void deadlock(std::span<const engine::Step>) {}
  // The last thread has exited, and the first knows all that the others knew.
  virtual void end() {}

 protected:
  BlockState& block_;
  LaunchState& launch_;
};

// A rule for the time of one launch.
class LaunchRule {
 public:
  struct Events {
    bool before, after, screen, visit;
  };

  LaunchRule(Events overridden, bool screened) : events(overridden), is_screened(screened) {}
  virtual ~LaunchRule() = default;
  virtual bool watches(const ir::Instruction& instruction) const = 0;
  virtual std::unique_ptr<Rule> begin_block(BlockState& block) = 0;
  virtual void end(LaunchState& launch) = 0;

  const Events events;  // the frequent ones that it needs
  const bool is_screened;
};

// An entry of the list of all rules.
class RuleEntry {
 public:
  // Gives nothing if the rule has no business with the launch.
  using Begin = std::unique_ptr<LaunchRule> (*)(const LaunchState&);

  RuleEntry(Rule::Stage stage, std::string_view name, Begin begin) noexcept;
  RuleEntry(const RuleEntry&) = delete;
  RuleEntry& operator=(const RuleEntry&) = delete;

  static std::vector<std::unique_ptr<LaunchRule>> begin_launch(const LaunchState& launch);

 private:
  const std::pair<Rule::Stage, std::string_view> rank_;
  const Begin begin_;
  mutable const RuleEntry* next_ = nullptr;
};

template <class R>
class Registration final : RuleEntry {
 public:
  explicit Registration(std::string_view name) noexcept : RuleEntry(R::kStage, name, begin) {}

 private:
  // A member that R only inherits has Rule's type.
  template <class Class, class Signature>
  static constexpr bool is_own(Signature Class::*) {
    return std::is_same_v<Class, R>;
  }

  class OfLaunch final : public LaunchRule {
   public:
    explicit OfLaunch(const LaunchState& launch)
        : LaunchRule({is_own(&R::before), is_own(&R::after), is_own(&R::screen), is_own(&R::visit)},
                     R::kIsScreened),
          common_(launch) {}

    bool watches(const ir::Instruction& instruction) const override {
      return R::watches(common_, instruction);
    }
    std::unique_ptr<Rule> begin_block(BlockState& block) override {
      if constexpr (std::is_same_v<typename R::Common, Rule::Common>) {
        return std::make_unique<R>(block);
      } else {
        return std::make_unique<R>(block, common_);
      }
    }
    void end(LaunchState& launch) override { R::end_launch(launch, common_); }

   private:
    typename R::Common common_;
  };

  static std::unique_ptr<LaunchRule> begin(const LaunchState& launch) {
    return R::applies(launch) ? std::make_unique<OfLaunch>(launch) : nullptr;
  }
};

}  // namespace softwarp::check

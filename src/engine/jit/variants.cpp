// The facts of a launch choose its code. Blocks at the edges of a grid have fewer facts than the
// others, so a launch may have two variants. Launches of other sizes have other facts; they share
// what is there if they can, and the number of variants is limited.
#include "engine/jit/variants.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "engine/settings.h"
#include "ir/op_table.h"

namespace softwarp::engine::jit {
namespace {

using ir::Box;
using ir::Fact;
using ir::Space;

constexpr size_t kMostChoices = 1024;
// Of one shape of block: from so many on a new variant has only the facts of the last, and then
// none.
constexpr size_t kFewVariants = 3, kMostVariants = 8;
// A smaller launch would be over before its inner blocks were found.
constexpr uint64_t kFewThreads = 16384;

uint64_t distance_of(const Span& span) {
  return reinterpret_cast<uint64_t>(span.host) - span.begin;
}

bool covers(const Span& span, uint64_t first, uint64_t last) {
  return first - span.begin < span.size && last - span.begin < span.size;
}

uint64_t volume_of(const Box& box) {
  uint64_t volume = 1;
  for (size_t axis = 0; axis < 3; ++axis) volume *= box.high[axis] - box.low[axis] + 1;
  return volume;
}

std::vector<Fact> best_facts(const std::vector<ir::FactSet>& holding) {
  std::vector<Fact> facts(holding.size());
  std::ranges::transform(holding, facts.begin(), ir::best_of);
  return facts;
}

bool all_hold(const std::vector<Fact>& facts, const std::vector<ir::FactSet>& holding) {
  for (size_t pc = 0; pc < facts.size(); ++pc)
    if (!(holding[pc] & ir::set_of(facts[pc]))) return false;
  return true;
}

// A decided test is worth more than what it implies.
size_t worth_of(const std::vector<Fact>& facts) {
  size_t worth = 0;
  for (const Fact fact : facts)
    worth += fact == Fact::None ? 0 : fact == Fact::IsSmall || fact == Fact::IsAligned ? 1 : 2;
  return worth;
}

Variant* best_that_holds(const std::vector<Variant*>& variants,
                         const std::vector<ir::FactSet>& holding) {
  Variant* best = nullptr;
  for (Variant* variant : variants)
    if (const std::vector<Fact>& facts = variant->specialization().facts;
        all_hold(facts, holding) &&
        (!best || worth_of(facts) > worth_of(best->specialization().facts)))
      best = variant;
  return best;
}

}  // namespace

ir::FactFinder::Launch numbers_of(const Launch& launch) {
  return {{launch.block.x, launch.block.y, launch.block.z},
          {launch.grid.x, launch.grid.y, launch.grid.z},
          launch.parameters,
          launch.variables,
          launch.constants};
}

// Finds the facts of boxes, and notes the memory that they count on.
class Variants::Survey : ir::FactFinder::Judge {
 public:
  Survey(const Variants& variants, const Launch& launch)
      : variants_(variants), launch_(launch), numbers_(numbers_of(launch)) {}

  FactSets in(const Box& box) { return variants_.finder_.find(numbers_, box, *this); }

  // Moves each side of the box out as far as the facts hold: to the edge, or one block short of it.
  Box widen(Box box, const Box& grid, const std::vector<Fact>& facts) {
    for (size_t axis = 0; axis < 3; ++axis)
      for (const bool is_low : {true, false})
        for (const uint32_t margin : {0, 1}) {
          Box wider = box;
          if (is_low ? box.low[axis] <= margin : box.high[axis] + margin >= grid.high[axis]) break;
          (is_low ? wider.low : wider.high)[axis] = is_low ? margin : grid.high[axis] - margin;
          if (all_hold(facts, in(wider))) box = wider;
        }
    return box;
  }

  Remembered remember(const Choice& choice) const {
    Remembered all{choice};
    for (const Found& found : found_) all.needs.push_back(found.need);
    for (const Found& found : found_ | std::views::reverse)
      all.choice.memory[found.need.for_writing] = found.span;
    return all;
  }

 private:
  struct Found {
    Span span;
    Need need;
  };

  bool is_inside(const ir::Instruction& access, uint64_t first, uint64_t last) override {
    const ir::Kernel& kernel = variants_.kernel_;
    const bool writes = access.op != ir::Op::Load;
    switch (access.space) {
      case Space::Shared:
      case Space::Cluster:
        return last < ir::kSharedStart + kernel.static_shared_size + launch_.dynamic_shared_size;
      case Space::Local:
        return last < kernel.local_size;
      case Space::Const:
        return !writes && last < launch_.constants.size();
      case Space::Param:
        return !writes && last < std::min<size_t>(launch_.parameters.size(), kernel.parameter_size);
      case Space::Generic:
      case Space::Global:
        break;
    }
    if (!launch_.memory) return false;
    if (!launch_.memory->has_margins(first)) {
      first -= kGlobalMargin;
      last += kGlobalMargin;
    }
    return note(first, last, writes) != nullptr;
  }

  // That is the first span that is read, or written. Most programs have all their arrays in it.
  bool is_in_main_memory(const ir::Instruction& access, uint64_t pointer) override {
    const bool writes = access.op != ir::Op::Load;
    const Found* own = launch_.memory ? note(pointer, pointer, writes) : nullptr;
    return own && own == &*std::ranges::find(found_, writes, [](const Found& found) {
                    return found.need.for_writing;
                  });
  }

  const Found* note(uint64_t first, uint64_t last, bool writes) {
    for (Found& found : found_)
      if (found.need.for_writing == writes && covers(found.span, first, last)) {
        found.need = {std::min(found.need.first, first), std::max(found.need.last, last), writes};
        return &found;
      }
    const Span span = launch_.memory->find(first, writes);
    if (!covers(span, first, last) ||
        (!found_.empty() && distance_of(span) != distance_of(found_[0].span)))
      return nullptr;
    return &found_.emplace_back(Found{span, {first, last, writes}});
  }

  const Variants& variants_;
  const Launch& launch_;
  const ir::FactFinder::Launch numbers_;
  std::vector<Found> found_;
};

Choice Variants::choose(const Launch& launch, const Specialization& wanted) {
  const std::lock_guard lock(mutex_);
  if (!settings().finds_facts) return {&find_or_add(wanted)};
  key_ = {launch.block.x,
          launch.block.y,
          launch.block.z,
          launch.grid.x,
          launch.grid.y,
          launch.grid.z,
          launch.dynamic_shared_size,
          launch.constants.size(),
          launch.parameters.size(),
          wanted.modes()};
  finder_.add_inputs(numbers_of(launch), key_);
  if (const auto known = choices_.find(key_); known != choices_.end()) {
    Choice choice = known->second.choice;
    const auto is_met = [&](const Need& need) {
      const Span span = launch.memory->find(need.first, need.for_writing);
      const Span before = std::exchange(choice.memory[need.for_writing], span);
      return covers(span, need.first, need.last) && distance_of(span) == distance_of(before);
    };
    if (std::ranges::all_of(known->second.needs | std::views::reverse, is_met)) return choice;
  }
  if (choices_.size() == kMostChoices) choices_.clear();
  return (choices_[key_] = decide(launch, wanted)).choice;
}

Variants::Remembered Variants::decide(const Launch& launch, const Specialization& wanted) {
  Survey survey(*this, launch);
  const Box grid{{}, {launch.grid.x - 1, launch.grid.y - 1, launch.grid.z - 1}};
  FactSets holding = survey.in(grid);
  Choice choice{.everywhere = &for_everywhere(wanted, holding), .box = grid};

  Box core = grid;
  for (size_t axis = 0; axis < 3; ++axis) {
    const uint32_t rim = std::max(grid.high[axis] / 8, 1U);
    if (grid.high[axis] < 3) continue;
    core.low[axis] = rim;
    core.high[axis] -= rim;
  }
  if (core != grid && launch.grid.count() * launch.block.count() >= kFewThreads)
    if (const FactSets more = survey.in(core); more != holding)
      if (const Box box = survey.widen(core, grid, best_facts(more));
          volume_of(box) > volume_of(grid) / 2) {
        choice.box = box;
        holding = survey.in(box);
      }
  choice.inner = for_inner(wanted, holding, *choice.everywhere);
  return survey.remember(choice);
}

std::vector<Variant*> Variants::siblings_of(const Specialization& wanted) const {
  std::vector<Variant*> siblings;
  for (const auto& variant : variants_)
    if (variant->specialization().block == wanted.block &&
        variant->specialization().modes() == wanted.modes())
      siblings.push_back(variant.get());
  return siblings;
}

Variant& Variants::for_everywhere(Specialization wanted, const FactSets& holding) {
  const std::vector<Variant*> siblings = siblings_of(wanted);
  if (Variant* best = best_that_holds(siblings, holding)) return *best;
  if (siblings.size() < kFewVariants) {
    wanted.facts = best_facts(holding);
  } else if (siblings.size() < kMostVariants) {
    wanted.facts = siblings.back()->specialization().facts;
    for (size_t pc = 0; pc < wanted.facts.size(); ++pc)
      if (!(holding[pc] & ir::set_of(wanted.facts[pc]))) wanted.facts[pc] = Fact::None;
  }
  return find_or_add(wanted);
}

Variant* Variants::for_inner(Specialization wanted, const FactSets& holding,
                             const Variant& everywhere) {
  const std::vector<Variant*> siblings = siblings_of(wanted);
  wanted.facts = best_facts(holding);
  Variant* best =
      siblings.size() < kMostVariants ? &find_or_add(wanted) : best_that_holds(siblings, holding);
  return best && worth_of(best->specialization().facts) >
                     worth_of(everywhere.specialization().facts)
             ? best
             : nullptr;
}

Variant& Variants::find(const Specialization& specialization) {
  const std::lock_guard lock(mutex_);
  return find_or_add(specialization);
}

Variant& Variants::find_or_add(const Specialization& specialization) {
  for (const auto& variant : variants_)
    if (variant->specialization() == specialization) return *variant;
  return *variants_.emplace_back(std::make_shared<Variant>(kernel_, specialization));
}

}  // namespace softwarp::engine::jit

#include "check/kernel/state/rule.h"

namespace softwarp::check {
namespace {

// A list that needs no allocation and no destructor: it is made while the library loads.
constinit const RuleEntry* first_entry = nullptr;

}  // namespace

RuleEntry::RuleEntry(Rule::Stage stage, std::string_view name, Begin begin) noexcept
    : rank_(stage, name), begin_(begin) {
  const RuleEntry** link = &first_entry;
  while (*link != nullptr && (*link)->rank_ < rank_) link = &(*link)->next_;
  next_ = std::exchange(*link, this);
}

std::vector<std::unique_ptr<LaunchRule>> RuleEntry::begin_launch(const LaunchState& launch) {
  std::vector<std::unique_ptr<LaunchRule>> rules;
  for (const RuleEntry* entry = first_entry; entry != nullptr; entry = entry->next_) {
    if (auto rule = entry->begin_(launch)) rules.push_back(std::move(rule));
  }
  return rules;
}

}  // namespace softwarp::check

#include "check/report/consequences.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "check/report/gather.h"

namespace softwarp::check {
namespace {

bool is_failed_launch(const Finding& finding) {
  return finding.kind == Kind::Unsupported ||
         (finding.kind == Kind::ApiError && finding.message.starts_with("a kernel's launch"));
}

// What the findings can explain.
class Causes {
 public:
  explicit Causes(const std::vector<Finding>& findings) {
    for (const Finding& finding : findings) {
      has_failed_launch_ |= is_failed_launch(finding);
      has_fault_ |= can_end_kernel(finding) || finding.kind == Kind::KernelFault ||
                    finding.kind == Kind::Timeout;
      for (const Place& place : finding.places) {
        if (!place.is_context) places_.emplace(finding.kind, key_of(place));
      }
    }
  }

  bool explain(const Finding& finding) const {
    if (finding.places.empty()) return false;
    const Place& place = finding.places[0];
    const auto is_also = [&](Kind kind) { return places_.contains({kind, key_of(place)}); };
    if (finding.kind == Kind::ApiError) {
      return is_sticky(finding.error) ? has_fault_
                                      : is_also(Kind::OutOfBounds) || is_also(Kind::UseAfterFree);
    }
    // A kernel that did not run has left its results unwritten.
    return finding.kind == Kind::Uninitialized &&
           (is_also(Kind::Race) || (has_failed_launch_ && place.kernel.empty()));
  }

 private:
  std::set<std::pair<Kind, std::string>> places_;
  bool has_failed_launch_ = false;
  bool has_fault_ = false;
};

void add_sides(Finding& to, const Finding& from) {
  to.count += from.count;
  for (const Place& side : from.places) {
    const auto is_same = [&](const Place& known) { return key_of(known) == key_of(side); };
    if (side.is_context || std::ranges::any_of(to.places, is_same)) continue;
    to.places.insert(std::ranges::find_if(to.places, &Place::is_context), side);
  }
}

// A missing barrier lets one write race with each line that reads it.
void join_races(std::vector<Finding>& findings) {
  std::vector<Finding> joined;
  std::map<std::pair<std::string, std::string>, size_t> positions;  // by the write and the fix
  for (Finding& finding : findings) {
    const auto write = std::ranges::find_if(
        finding.places, [](const Place& place) { return place.role.starts_with("write"); });
    if (finding.kind == Kind::Race && write != finding.places.end()) {
      const auto [entry, is_new] =
          positions.try_emplace({key_of(*write), finding.fix}, joined.size());
      if (!is_new) {
        add_sides(joined[entry->second], finding);
        continue;
      }
    }
    joined.push_back(std::move(finding));
  }
  findings = std::move(joined);
}

}  // namespace

void fold_consequences(std::vector<Finding>& findings) {
  const Causes causes(findings);
  std::erase_if(findings, [&](const Finding& finding) { return causes.explain(finding); });
  join_races(findings);
}

}  // namespace softwarp::check

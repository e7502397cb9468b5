#include "check/report/consequences.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>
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
        if (finding.kind == Kind::Uninitialized && place.role == "used")
          uses_.insert(key_of(place));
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
    if (finding.kind == Kind::Deadlock)
      return is_also(Kind::BadWarpMask) || is_also(Kind::BarrierDivergence);
    // A swap loop first loads its word, and then updates it.
    if (finding.message.ends_with("is updated atomically") && uses_.contains(key_of(place)))
      return true;
    // A kernel that did not run has left its results unwritten.
    return finding.kind == Kind::Uninitialized &&
           (is_also(Kind::Race) || (has_failed_launch_ && place.kernel.empty()));
  }

 private:
  std::set<std::pair<Kind, std::string>> places_;
  std::set<std::string> uses_;  // of unwritten values
  bool has_failed_launch_ = false;
  bool has_fault_ = false;
};

bool has_no_lines(const Finding& finding) {
  return !finding.places.empty() && finding.places[0].ptx_line != 0 &&
         finding.places[0].frames.empty();
}

void add_sides(Finding& to, const Finding& from) {
  constexpr size_t kMostPtxLines = 8;
  to.count += from.count;
  for (const Place& side : from.places) {
    const auto is_same = [&](const Place& known) { return key_of(known) == key_of(side); };
    if (side.is_context || std::ranges::any_of(to.places, is_same)) continue;
    if (has_no_lines(to) && to.places.size() >= kMostPtxLines) return;
    to.places.insert(std::ranges::find_if(to.places, &Place::is_context), side);
  }
}

// Each finding joins the first with its key. An empty key joins none.
template <class Key>
void join_by(std::vector<Finding>& findings, Key key_for) {
  std::vector<Finding> joined;
  std::map<std::string, size_t> positions;
  for (Finding& finding : findings) {
    const std::string key = key_for(finding);
    const auto [entry, is_new] = positions.try_emplace(key, joined.size());
    if (is_new || key.empty()) {
      joined.push_back(std::move(finding));
    } else {
      add_sides(joined[entry->second], finding);
    }
  }
  findings = std::move(joined);
}

const Place* side_that(const Finding& finding, std::string_view does) {
  const auto side = std::ranges::find_if(
      finding.places, [&](const Place& place) { return place.role.starts_with(does); });
  return finding.kind == Kind::Race && side != finding.places.end() ? &*side : nullptr;
}

// A missing barrier lets one write race with each line that reads it, and one read with each write.
void join_races(std::vector<Finding>& findings, std::string_view access) {
  join_by(findings, [&](const Finding& finding) {
    const Place* side = side_that(finding, access);
    return side != nullptr ? key_of(*side) + (has_no_lines(finding) ? "" : finding.fix) : "";
  });
}

// Without source lines, the copies of an unrolled line differ only in the numbers that they name.
std::string words_of_ptx_finding(const Finding& finding) {
  if (!has_no_lines(finding)) return {};
  std::string key = finding.message;
  std::erase_if(key, [](char c) { return c >= '0' && c <= '9'; });
  for (const Place& place : finding.places) {
    if (place.role == "allocated") key += key_of(place);
  }
  return key + finding.places[0].kernel + finding.fix;
}

// A wait for the wrong phase lets the copy that ends that phase race with its readers.
void join_stale_waits(std::vector<Finding>& findings) {
  std::set<std::string> signals;
  for (const Finding& finding : findings) {
    if (const Place* signal = side_that(finding, "signal by an asynchronous copy"))
      signals.insert(key_of(*signal));
  }
  if (signals.empty()) return;
  const auto key_for = [&](const Finding& finding) {
    const Place* copy = side_that(finding, "signal by an asynchronous copy");
    if (copy == nullptr) copy = side_that(finding, "write by an asynchronous copy");
    return copy != nullptr && signals.contains(key_of(*copy)) ? key_of(*copy) : "";
  };
  // The wait is the cause, so it comes first.
  auto first = std::ranges::find(findings, Kind::Race, &Finding::kind);
  for (auto at = first; at != findings.end(); ++at) {
    if (side_that(*at, "signal") != nullptr) std::rotate(first++, at, at + 1);
  }
  join_by(findings, key_for);
}

}  // namespace

void fold_consequences(std::vector<Finding>& findings) {
  const Causes causes(findings);
  std::erase_if(findings, [&](const Finding& finding) { return causes.explain(finding); });
  join_stale_waits(findings);
  join_races(findings, "write");
  join_races(findings, "read");
  join_by(findings, words_of_ptx_finding);
}

}  // namespace softwarp::check

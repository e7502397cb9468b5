#include "profile/nsight/capture.h"

#include <algorithm>
#include <map>

#include "support/text.h"

namespace softwarp::profile::nsight {
namespace {

// When a condition holds, in each process and thread. Thread 0 stands for all.
class Periods {
 public:
  // In order of start.
  void add(uint32_t process, uint64_t thread, uint64_t start, uint64_t end) {
    auto& periods = periods_[{process, thread}];
    if (periods.empty() || periods.rbegin()->second < start) periods[start] = end;
    periods.rbegin()->second = std::max(periods.rbegin()->second, end);
  }

  [[nodiscard]] bool holds(uint32_t process, uint64_t thread, uint64_t time) const {
    const auto found = periods_.find({process, thread});
    if (found == periods_.end()) return false;
    const auto later = found->second.upper_bound(time);
    return later != found->second.begin() && time <= std::prev(later)->second;
  }

 private:
  std::map<std::pair<uint32_t, uint64_t>, std::map<uint64_t, uint64_t>> periods_;
};

Periods periods_on(const Report& report, bool is_on_at_start) {
  Periods on;
  std::map<uint32_t, std::optional<uint64_t>> since;  // by process
  for (const TimedEvent& timed : report.events) {
    std::optional<uint64_t>& start =
        since.try_emplace(timed.process, is_on_at_start ? std::optional(0) : std::nullopt)
            .first->second;
    if (timed.event.kind != EventKind::Call) continue;
    if (timed.name.ends_with("ProfilerStart") && !start) start = timed.event.start;
    if (timed.name.ends_with("ProfilerStop") && start) {
      on.add(timed.process, 0, *start, timed.event.start);
      start.reset();
    }
  }
  for (const auto& [process, start] : since) {
    if (start) on.add(process, 0, *start, UINT64_MAX);
  }
  return on;
}

// Holds inside all the ranges that it names.
class RangeFilter {
 public:
  RangeFilter(const Report& report, std::string text)
      : is_of_thread_(contains(text, "/") || text.ends_with(']')) {
    const bool is_regex = text.starts_with("regex:");
    if (is_regex) text.erase(0, text.find(':') + 1);
    const size_t at = text.find('@');
    const std::string domain = at == std::string::npos ? "" : text.substr(0, at) + ": ";
    for (std::string name : split(text.substr(at + 1), is_of_thread_ ? '/' : ',')) {
      if (!is_regex) std::erase_if(name, [](char c) { return c == '[' || c == ']'; });
      if (name != "*" && name != "+") add(report, domain + name, is_regex);
    }
  }

  [[nodiscard]] bool holds(uint32_t process, uint64_t thread, uint64_t time) const {
    return std::ranges::all_of(ranges_, [&](const Periods& periods) {
      return periods.holds(process, is_of_thread_ ? thread : 0, time);
    });
  }

 private:
  void add(const Report& report, const std::string& name, bool is_regex) {
    Periods& periods = ranges_.emplace_back();
    for (const TimedEvent& timed : report.events) {
      const Event& event = timed.event;
      if (event.kind != EventKind::Range) continue;
      if (is_regex ? search("^(" + name + ")$", std::string(timed.name)) == true
                   : timed.name == name)
        periods.add(timed.process, is_of_thread_ ? event.track : 0, event.start,
                    event.start + event.duration);
    }
  }

  bool is_of_thread_;
  std::vector<Periods> ranges_;
};

}  // namespace

void keep_captured(Report& report, const Capture& capture) {
  const Periods on = periods_on(report, capture.is_on_at_start);
  std::vector<RangeFilter> include;
  std::vector<RangeFilter> exclude;
  for (const std::string& text : capture.include) include.emplace_back(report, text);
  for (const std::string& text : capture.exclude) exclude.emplace_back(report, text);
  std::erase_if(report.events, [&](const TimedEvent& timed) {
    const Event& event = timed.event;
    const uint64_t time = event.start - std::min(event.queued_for, event.start);
    const uint64_t thread = event.queued_by != 0 ? event.queued_by : event.track;
    const auto holds = [&](const RangeFilter& one) {
      return one.holds(timed.process, thread, time);
    };
    return (capture.obeys_profiler_calls && !on.holds(timed.process, 0, time)) ||
           (!include.empty() && std::ranges::none_of(include, holds)) ||
           std::ranges::any_of(exclude, holds);
  });
}

}  // namespace softwarp::profile::nsight

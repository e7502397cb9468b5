// A value for each number, kept once for each run of numbers that have the same.
#pragma once

#include <cstdint>
#include <iterator>
#include <map>

namespace softwarp::check {

template <class T>
class RunMap {
 public:
  struct Run {
    uint64_t end;
    T value;
  };

  // By their first numbers. Those that have never been updated are in none.
  const std::map<uint64_t, Run>& runs() const { return runs_; }

  const T& at(uint64_t number) const {
    static const T& nothing = *new T;
    auto run = runs_.upper_bound(number);
    return run == runs_.begin() || (--run)->second.end <= number ? nothing : run->second.value;
  }

  // Calls `change(first, end, value)` for each run in the range, in order.
  template <class Change>
  void update(uint64_t begin, uint64_t end, Change change) {
    cut_at(end);
    auto run = cut_at(begin);
    for (uint64_t next = begin; next != end; ++run) {
      if (run == runs_.end() || run->first != next) {
        const bool has_later = run != runs_.end() && run->first < end;
        run = runs_.emplace_hint(run, next, Run{has_later ? run->first : end, {}});
      }
      change(next, run->second.end, run->second.value);
      next = run->second.end;
      run = join_to_previous(run);
    }
    if (run != runs_.end()) join_to_previous(run);
  }

 private:
  using Iterator = std::map<uint64_t, Run>::iterator;

  // Gives the first run from `number` on.
  Iterator cut_at(uint64_t number) {
    const auto next = runs_.lower_bound(number);
    if (next == runs_.begin()) return next;
    Run& run = std::prev(next)->second;
    if (run.end <= number) return next;
    const auto rest = runs_.emplace_hint(next, number, run);
    run.end = number;
    return rest;
  }

  Iterator join_to_previous(Iterator run) {
    if (run == runs_.begin()) return run;
    const auto previous = std::prev(run);
    if (previous->second.end != run->first || previous->second.value != run->second.value)
      return run;
    previous->second.end = run->second.end;
    runs_.erase(run);
    return previous;
  }

  std::map<uint64_t, Run> runs_;
};

}  // namespace softwarp::check

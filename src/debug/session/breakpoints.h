// Breakpoints and watchpoints, and what they ask of each launch.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "debug/session/context.h"

namespace softwarp::debug {

struct Breakpoint {
  enum Kind : uint8_t { AtCode, OnWrite, OnRead, OnAccess };

  uint32_t id = 0;
  Kind kind = AtCode;
  bool is_enabled = true, is_temporary = false;
  std::string condition;
  uint64_t hits = 0, ignored = 0;  // the latter are still to come
  std::vector<std::string> commands;
  bool is_silent = false;  // it runs its commands, and the program goes on

  // At code
  Spot spot;
  SourcePlace place;  // where it was found, if anywhere
  std::string function;
  bool was_launched = false;  // a kernel has had it

  // On data. If that is not in memory, one thread's `expression` is evaluated again and again.
  std::string expression;
  Value value;
  std::optional<Watch> watch;
  Thread thread;
  Frame frame;
  uint64_t process = 0;
  const Launch* launch = nullptr;  // with which it ends

  // "Breakpoint 1", "Read watchpoint 2"
  std::string title() const;
};

class Breakpoints {
 public:
  Breakpoints(Types& types, History& history) : types_(types), history_(history) {}

  std::map<uint32_t, Breakpoint>& all() { return all_; }
  // Throws Error.
  Breakpoint& at(int64_t id);
  Breakpoint& add(Breakpoint breakpoint);
  // Throws Error if the expression is none that can be watched.
  Breakpoint make_watch(Breakpoint::Kind kind, const std::string& expression, const Launch& launch,
                        const Frame& frame, Thread thread) const;

  // Adds their sites and watches. While a plan follows a thread, breakpoints stop no other.
  void add_to(Resume& plan, const Launch& launch);
  // Why its condition could not be compiled for the last plan, or nothing.
  std::string condition_error(uint32_t id) const;
  void forget_code() { pcs_.clear(); }

 private:
  void add_sites(Breakpoint& breakpoint, Resume& plan, const Launch& launch);
  void add_value_watch(const Breakpoint& breakpoint, Resume& plan, const Launch& launch) const;

  Types& types_;
  History& history_;
  std::map<uint32_t, Breakpoint> all_;
  uint32_t last_id_ = 0;
  std::map<std::pair<uint32_t, const KernelCode*>, std::vector<uint32_t>> pcs_;
  std::map<uint32_t, std::string> errors_;
};

// Of the frames at one of a spot's instructions, the one that the spot means.
size_t frame_for(const Spot& spot, std::span<const Frame> frames, const KernelCode& code);
// Whether two frames are in the same copy of the same function of the source.
bool is_same_function(const Frame& a, const Frame& b, const KernelCode& code);

}  // namespace softwarp::debug

// Source lines for host code, from the program's debug information.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "check/finding.h"

struct Dwfl;

namespace softwarp::check {

class HostLines {
 public:
  HostLines() = default;
  HostLines(const HostLines&) = delete;
  HostLines& operator=(const HostLines&) = delete;
  ~HostLines();

  // Fills in each frame, adds those that were inlined, and leaves out those that only start
  // the program or pass a launch on.
  void resolve(Place& place);
  // Whether the code around a resolved place may order threads without a call that we see: it has
  // atomics, volatile variables or guarded statics, or no debug information to tell.
  bool may_synchronise_unseen(const Place& place);

 private:
  Dwfl* session_of(const std::string& module);
  std::vector<Frame> frames_at(const Frame& frame);

  std::map<std::string, Dwfl*> modules_;
  std::map<std::string, bool> is_lock_free_;                              // by module
  std::map<std::pair<std::string, uint64_t>, std::vector<Frame>> known_;  // by module and address
};

}  // namespace softwarp::check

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

 private:
  std::vector<Frame> frames_at(const Frame& frame);

  std::map<std::string, Dwfl*> modules_;
  std::map<std::pair<std::string, uint64_t>, std::vector<Frame>> known_;  // by module and address
};

}  // namespace softwarp::check

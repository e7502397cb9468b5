// From the journals of a program and its children to one list of findings.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "check/finding.h"

namespace softwarp::check {

struct Gathered {
  std::vector<Finding> findings;  // the gravest kinds first
  std::set<std::string> kernels;  // that ran
  size_t processes = 0;           // that used the virtual GPU
  bool is_incomplete = false;     // some journal could not be written
  std::set<std::string> skipped;  // kernels that ran unwatched
  size_t operators = 0;           // of PyTorch, that ran
  bool has_graph_copies = false;
};

Gathered gather(const std::string& journal_folder);

// Makes one of the findings that have the same kind and source lines.
std::vector<Finding> merge(std::vector<Finding> findings);

// A place's frames in the user's own code, innermost first. If there are none, its best one.
std::vector<Frame> own_frames(const Place& place);
// The same for two places that the user would take for one.
std::string key_of(const Place& place);

bool is_sticky(int error);
bool can_end_kernel(const Finding& finding);

}  // namespace softwarp::check

// The device code in a program's file, which tells about breakpoints before any kernel has run.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "debug/symbols/kernel_code.h"

namespace softwarp::debug {

class Survey {
 public:
  struct Match {
    const ModuleSymbols& module;
    const FunctionSymbols& function;
    uint32_t position;

    // Among the lines of inlined calls, the one that the spot means.
    SourcePlace place(const Spot& spot = {}) const;
  };

  // A file without PTX, such as Python's interpreter, gives an empty survey.
  Survey(const std::string& program, Types& types);

  bool is_empty() const { return symbols_.empty(); }
  std::vector<Match> find(const Spot& spot) const;
  // The first kernel that has lines in a file of the user's, or nothing.
  SourcePlace first_kernel() const;
  // The path that a name stands for, or nothing.
  std::string find_file(const std::string& name) const;
  const std::deque<ModuleSymbols>& modules() const { return symbols_; }

 private:
  void add(const std::string& text, Types& types);

  std::vector<std::unique_ptr<ptx::Module>> modules_;
  std::deque<ModuleSymbols> symbols_;
};

}  // namespace softwarp::debug

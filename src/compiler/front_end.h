// Runs clang on one .cu file, and mends what it refuses but nvcc takes.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "compiler/commands.h"

namespace softwarp::compiler {

class FrontEnd {
 public:
  // Mended copies of files get names that start with `scratch_stem`.
  FrontEnd(const Build& build, std::string scratch_stem)
      : build_(build), scratch_stem_(std::move(scratch_stem)) {}

  // A pass keeps the repairs of those before it. Throws ToolFailed after showing the errors.
  void run(const ClangPass& pass);

 private:
  bool repair(const std::string& diagnostics);
  bool repair_destructors(const ClangPass& pass);
  // Returns whether the file's text has changed.
  bool mend(const std::string& file, const std::function<void(std::string&)>& change);
  [[nodiscard]] Words remapping_flags() const;

  const Build& build_;
  std::string scratch_stem_;
  std::map<std::string, std::string> mended_;  // the text, by the path of the original
};

}  // namespace softwarp::compiler

// The files that a command's options name for its reports.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cli/command.h"

namespace softwarp::cli {

class Outputs {
 public:
  // Throws, before any work is done, if one of `options` names a file that cannot be written, or
  // that is an input of the command, another output, or anything but a report. Changes no file.
  Outputs(const Arguments& arguments, const std::vector<std::string>& options);

  // If the option was given, replaces its file with what `contents` returns, in one step.
  void write(const std::string& option, const std::function<std::string()>& contents) const;
  // The same for a report that `make` writes to the file `draft`.
  void write(const std::string& option, const std::string& draft,
             const std::function<void()>& make) const;

 private:
  std::map<std::string, std::string> paths_;  // by option
};

}  // namespace softwarp::cli

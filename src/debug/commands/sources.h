// The lines of source files.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace softwarp::debug {

class SourceFiles {
 public:
  // Null if the file cannot be read.
  const std::vector<std::string>* lines(const std::string& path);
  // Where it is on this machine: a file that has moved is looked for by its name.
  std::string locate(const std::string& path) const;
  void add_folder(std::string folder);
  void set_text(const std::string& name, std::string_view text);
  void forget() { files_.clear(); }

 private:
  std::vector<std::string> folders_{"."};
  std::map<std::string, std::vector<std::string>> files_;
};

// Relative to the working folder, if it is under that; else a system header's name, or the path.
std::string shown_path(const std::string& path);

}  // namespace softwarp::debug

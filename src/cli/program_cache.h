// Programs that were compiled from FILE.cu, each kept until one of its inputs changes.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace softwarp::cli {

class CachedProgram {
 public:
  // `recipe` tells this program from others. It is also out of date once one of `tools` changes.
  CachedProgram(std::string recipe, const std::vector<std::string>& tools);

  // Its path, if it is current.
  [[nodiscard]] std::optional<std::string> find() const;

  // Copies a program here and returns the copy's path, unless there is no cache. `started` is a
  // file that was written before the compiler read any of `inputs`.
  [[nodiscard]] std::optional<std::string> store(const std::string& program,
                                                 const std::vector<std::string>& inputs,
                                                 const std::string& started) const;

 private:
  std::string recipe_;
};

}  // namespace softwarp::cli

// Programs that were compiled from FILE.cu, each kept until one of its inputs changes.
#pragma once

#include <string>
#include <vector>

namespace softwarp::cli {

class CachedProgram {
 public:
  // `recipe` tells this program from others. It is also out of date once one of `tools` changes.
  CachedProgram(const std::string& cache, const std::string& recipe,
                const std::vector<std::string>& tools);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_current() const;

  // Moves a program here from the cache's file system. `started` is a file that was written before
  // the compiler read any of `inputs`.
  void store(const std::string& program, const std::vector<std::string>& inputs,
             const std::string& started) const;

 private:
  std::string cache_, path_, heading_;
};

}  // namespace softwarp::cli

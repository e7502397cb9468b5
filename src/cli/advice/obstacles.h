// What keeps Softwarp from running a file that a GPU would run.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "binary/choice.h"
#include "cli/advice/inspection.h"

namespace softwarp::cli {

// In the way that a program or a shared library is linked. Other files have none.
Obstacle obstacle_in_linkage(std::string_view bytes);

// Loads PTX and lowers its kernels, as a launch would.
class CodeExaminer {
 public:
  // It examines `budget` bytes of text at most.
  explicit CodeExaminer(std::size_t budget) : budget_(budget) {}

  // `code` stands for `image`. It is linked if `is_relocatable`.
  Obstacle examine(const binary::Image& image, const binary::Runnable& code, bool is_relocatable);
  Obstacle examine(std::span<const binary::Image> module, const binary::Image& ptx);

 private:
  std::size_t budget_;
  std::map<const binary::Image*, Obstacle> known_;
};

}  // namespace softwarp::cli

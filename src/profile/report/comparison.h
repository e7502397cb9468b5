// Several reports side by side: of one program on several GPUs, or of several versions of it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/report/saved.h"

namespace softwarp::profile {

struct Comparison {
  struct Cell {
    std::string text;
    std::optional<double> cost;  // if less is better
    std::string change;          // against the first that has one, such as "0.25x"
  };
  struct Row {
    std::string title;
    std::vector<Cell> cells;  // one for each report
  };
  struct Group {
    std::string title;
    std::vector<Row> rows;
  };

  explicit Comparison(const std::vector<SavedReport>& reports);

  // For a terminal, with at `most` so many kernels.
  [[nodiscard]] std::string text(size_t most) const;

  std::vector<std::string> headings;
  std::vector<Group> groups;  // the whole run, and then each kernel, the longest first
};

}  // namespace softwarp::profile

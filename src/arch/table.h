// Reads the tab-separated tables in data/.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace softwarp::arch {

struct Row {
  std::map<std::string, std::string, std::less<>> cells;

  [[nodiscard]] const std::string& text(std::string_view column) const;
  // False for "?" and "-".
  [[nodiscard]] bool has(std::string_view column) const;
  // 0 where the row has no value.
  [[nodiscard]] double number(std::string_view column) const;
  [[nodiscard]] int integer(std::string_view column) const;
  [[nodiscard]] bool flag(std::string_view column) const { return text(column) != "no"; }
};

std::vector<Row> read_table(std::string_view text);

}  // namespace softwarp::arch

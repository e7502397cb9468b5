#include "arch/table.h"

#include <charconv>

#include "support/text.h"

namespace softwarp::arch {

const std::string& Row::text(std::string_view column) const {
  return cells.at(std::string(column));
}

bool Row::has(std::string_view column) const { return text(column) != "?" && text(column) != "-"; }

double Row::number(std::string_view column) const {
  const std::string& cell = text(column);
  double value = 0;
  std::from_chars(cell.data(), cell.data() + cell.size(), value);
  return value;
}

int Row::integer(std::string_view column) const { return static_cast<int>(number(column)); }

std::vector<Row> read_table(std::string_view text) {
  const auto lines = split(text, '\n');
  const auto columns = split(lines.front(), '\t');
  std::vector<Row> rows(lines.size() - 1);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const auto cells = split(lines[row + 1], '\t');
    for (std::size_t i = 0; i < columns.size(); ++i)
      rows[row].cells.emplace(columns[i], cells.at(i));
  }
  return rows;
}

}  // namespace softwarp::arch

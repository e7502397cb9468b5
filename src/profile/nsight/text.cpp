#include "profile/nsight/text.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.h"

namespace softwarp::profile::nsight {

std::string kernel_name(const std::string& symbol) {
  constexpr std::string_view kConst = " const";
  std::string name = demangled(symbol);
  // The qualifier goes before a type that has no template arguments.
  for (size_t at = 0; (at = name.find(kConst, at + 1)) != std::string::npos;) {
    const size_t end = at + kConst.size();
    if (end == name.size() || !contains("*&,)>", {&name[end], 1}) ||
        contains("*>", {&name[at - 1], 1}))
      continue;
    size_t start = name.find_last_of("(<,", at) + 1;
    start += name[start] == ' ' ? 1 : 0;
    name.erase(at, kConst.size()).insert(start, "const ");
  }
  for (size_t at = 1; (at = name.find_first_of("*&", at)) != std::string::npos; ++at) {
    if (!contains("*&( ", {&name[at - 1], 1})) name.insert(at++, " ");
  }
  return name;
}

std::string grouped(double value, int decimals) {
  std::string text = fmt::format("{:.{}f}", value, decimals);
  for (size_t at = std::min(text.find('.'), text.size()); at > 3;) text.insert(at -= 3, ",");
  return text;
}

std::string csv_line(const Row& fields, bool quotes_all) {
  Row quoted;
  for (const std::string& field : fields) {
    const bool quotes = quotes_all || field.find_first_of(",\"") != std::string::npos;
    std::string& text = quoted.emplace_back(quotes ? "\"" : "");
    for (const char c : printable(field)) text.append(c == '"' ? 2 : 1, c);
    if (quotes) text += '"';
  }
  return join(quoted, ",") + "\n";
}

std::vector<size_t> column_widths(const std::vector<Row>& rows) {
  std::vector<size_t> widths(rows.at(0).size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  return widths;
}

}  // namespace softwarp::profile::nsight

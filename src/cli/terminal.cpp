#include "cli/terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "cli/environment.h"

namespace softwarp::cli {

std::string coloured(std::string_view text, Colour colour) {
  if (!isatty(STDOUT_FILENO) || !variable("NO_COLOR").empty() || variable("TERM") == "dumb")
    return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(colour), text);
}

std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(result, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return result;
}

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  std::string text;
  for (const std::string& item : items)
    text.append(&item == items.data() ? "" : separator).append(item);
  return text;
}

}  // namespace softwarp::cli

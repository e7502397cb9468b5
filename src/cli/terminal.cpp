#include "cli/terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include "support/environment.h"

namespace softwarp::cli {

bool takes_colour(std::FILE* stream) {
  return isatty(fileno(stream)) != 0 && variable("NO_COLOR").empty() && variable("TERM") != "dumb";
}

std::string coloured(std::string_view text, Colour colour) {
  if (!takes_colour(stdout)) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(colour), text);
}

}  // namespace softwarp::cli

#include "check/report/source_lines.h"

#include <filesystem>
#include <fstream>
#include <string_view>

#include "support/text.h"

namespace softwarp::check {

std::vector<std::string> lines_up_to(const Frame& frame) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(frame.file, ignored)) return {};
  std::ifstream file(frame.file);
  std::vector<std::string> lines;
  while (lines.size() < frame.line) {
    if (!std::getline(file, lines.emplace_back())) return {};
  }
  return lines;
}

uint32_t start_of_asm_statement(const Frame& frame) {
  const std::vector<std::string> lines = lines_up_to(frame);
  for (auto number = static_cast<uint32_t>(lines.size()); number > 0; --number) {
    const std::string_view line = trimmed(lines[number - 1]);
    const bool goes_on = line.empty() || contains("\":)", line.substr(0, 1));
    if (goes_on || line.starts_with("//")) continue;
    const bool is_asm = contains(line, "asm volatile") || contains(line, "asm(") ||
                        contains(line, "asm (") || contains(line, "__asm__");
    return is_asm && number < frame.line ? number : 0;
  }
  return 0;
}

}  // namespace softwarp::check

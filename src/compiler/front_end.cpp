#include "compiler/front_end.h"

#include <fmt/core.h>

#include <filesystem>
#include <optional>
#include <set>

#include "compiler/error.h"
#include "compiler/prelude_cache.h"
#include "compiler/source_repair.h"
#include "support/file.h"
#include "support/process.h"

namespace softwarp::compiler {
namespace {

// Clang stops at 20 errors, so a file with many repairs needs several rounds.
constexpr int kMaxRounds = 16;

struct Place {
  std::string file;
  size_t line, column;
};

// Reads the start of "file:line:column: error: ..." or of a note.
std::optional<Place> place_of(const std::string& message) {
  const size_t end = std::min(message.find(": error: "), message.find(": note: "));
  if (end == std::string::npos || end == 0) return std::nullopt;
  const size_t column = message.rfind(':', end - 1);
  if (column == std::string::npos || column == 0) return std::nullopt;
  const size_t line = message.rfind(':', column - 1);
  if (line == std::string::npos) return std::nullopt;
  Place place{message.substr(0, line), std::strtoul(&message[line + 1], nullptr, 10),
              std::strtoul(&message[column + 1], nullptr, 10)};
  std::error_code ignored;
  if (place.column == 0 || !std::filesystem::is_regular_file(place.file, ignored))
    return std::nullopt;
  return place;
}

size_t offset_of(const std::string& text, const Place& place) {
  size_t offset = 0;
  for (size_t line = 1; line < place.line && offset < text.size(); ++line) {
    offset = std::min(text.find('\n', offset), text.size()) + 1;
  }
  return offset + place.column - 1;
}

}  // namespace

void FrontEnd::run(const ClangPass& pass) {
  Words prelude = prelude_flags(build_, pass, false);
  bool is_renewed = false;
  for (int round = 1;; ++round) {
    Words command = pass.header_flags;
    for (const Words& flags : {prelude, remapping_flags(), pass.source_flags})
      append(command, flags);
    const ProcessResult result = run_process(command, {.output = Output::capture});
    if (result.status != 0 && round < kMaxRounds) {
      if (!is_renewed && contains(result.output, "precompiled")) {
        is_renewed = true;
        prelude = prelude_flags(build_, pass, true);
        continue;
      }
      if (repair(result.output)) continue;
    }
    fmt::print(stderr, "{}", result.output);
    if (result.status != 0) throw ToolFailed{result.status};
    return;
  }
}

bool FrontEnd::repair(const std::string& diagnostics) {
  // For each file with an error, the places of __shared__ variables that clang will not initialise.
  std::map<std::string, std::vector<Place>> files;
  bool is_about_shared = false;
  for (const std::string& message : split_lines(diagnostics)) {
    const std::optional<Place> place = place_of(message);
    if (!place) continue;
    const bool is_error = contains(message, ": error: ");
    if (is_error) is_about_shared = contains(message, "not supported for __shared__ variables");
    if (!is_error && !contains(message, "expanded from macro")) continue;
    std::vector<Place>& places = files[place->file];
    if (is_about_shared) places.push_back(*place);
  }

  bool has_repaired = false;
  for (const auto& [file, places] : files) {
    const std::string before = mended_.contains(file) ? mended_[file] : read_file(file);
    std::string text = before;
    std::set<size_t, std::greater<>> offsets;  // from the end, so that the others stay true
    for (const Place& place : places) offsets.insert(offset_of(text, place));
    for (const size_t offset : offsets) wrap_shared_declaration(text, offset);
    join_launch_brackets(text);
    if (text == before) continue;
    mended_[file] = text;
    has_repaired = true;
  }
  return has_repaired;
}

Words FrontEnd::remapping_flags() const {
  Words flags;
  for (const auto& [file, text] : mended_) {
    const std::string copy = fmt::format("{}.mended.{}", scratch_stem_, short_hash(file));
    write_file(copy, text);
    append(flags, {"-Xclang", "-remap-file", "-Xclang", fmt::format("{};{}", file, copy)});
  }
  return flags;
}

}  // namespace softwarp::compiler

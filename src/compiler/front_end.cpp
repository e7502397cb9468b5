#include "compiler/front_end.h"

#include <fmt/core.h>

#include <filesystem>
#include <optional>

#include "compiler/error.h"
#include "compiler/make_rule.h"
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

using Repair = bool (*)(std::string& source, size_t offset);

Repair repair_for(std::string_view error) {
  if (contains(error, "not supported for __shared__ variables")) return wrap_shared_declaration;
  if (contains(error, "invalid % escape")) return escape_asm_registers;
  if (contains(error, "do-while loop to follow '#pragma")) return drop_unroll_pragma;
  // With nvcc, a definition inherits the execution space of its declaration.
  if (contains(error, "cannot overload __host__ __device__ function")) {
    return [](std::string& text, size_t at) {
      return add_execution_space(text, at, "__host__ __device__");
    };
  }
  if (contains(error, "__host__ function") && contains(error, "cannot overload __global__")) {
    return [](std::string& text, size_t at) { return add_execution_space(text, at, "__global__"); };
  }
  if (contains(error, "out-of-line definition of")) {
    return [](std::string& text, size_t at) { return add_execution_space(text, at, "__device__"); };
  }
  return nullptr;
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
      if (contains(result.output, "__host__ function '~") && repair_destructors(pass)) continue;
    }
    fmt::print(stderr, "{}", result.output);
    if (result.status != 0) throw ToolFailed{result.status};
    return;
  }
}

bool FrontEnd::repair(const std::string& diagnostics) {
  // For each file with an error, the repairs that its places call for.
  std::map<std::string, std::vector<std::pair<Place, Repair>>> files;
  Repair wanted = nullptr;
  for (const std::string& message : split(diagnostics, '\n')) {
    const std::optional<Place> place = place_of(message);
    if (!place) continue;
    const bool is_error = contains(message, ": error: ");
    if (is_error) wanted = repair_for(message);
    if (!is_error && !contains(message, "expanded from macro")) continue;
    auto& repairs = files[place->file];
    if (wanted != nullptr) repairs.emplace_back(*place, wanted);
  }

  bool has_repaired = false;
  for (const auto& [file, repairs] : files) {
    has_repaired |= mend(file, [&repairs](std::string& text) {
      std::map<size_t, Repair, std::greater<>> by_offset;  // from the end, so the others stay true
      for (const auto& [place, repair] : repairs) by_offset[offset_of(text, place)] = repair;
      for (const auto& [offset, repair] : by_offset) repair(text, offset);
      join_launch_brackets(text);
    });
  }
  return has_repaired;
}

// Clang takes a destructor's execution space from its definition, and objects only where it is
// called. The declaration may be in any file, behind any macro.
bool FrontEnd::repair_destructors(const ClangPass& pass) {
  const std::string text = scratch_stem_ + ".ii", rule = text + ".d";
  Words command = plain_command(build_, pass);
  append(command, {"-E", "-P", "-o", text, "-MMD", "-MF", rule});
  if (run_process(command, {.output = Output::capture}).status != 0) return false;
  const DestructorSpaces spaces = device_destructors(read_file(text));
  bool has_repaired = false;
  for (const std::string& file : prerequisites(read_file(rule))) {
    has_repaired |= mend(file, [&](std::string& source) { complete_destructors(source, spaces); });
  }
  return has_repaired;
}

bool FrontEnd::mend(const std::string& file, const std::function<void(std::string&)>& change) {
  // Clang has several spellings for one file.
  const std::string path = std::filesystem::canonical(file);
  const std::string before = mended_.contains(path) ? mended_[path] : read_file(path);
  std::string text = before;
  change(text);
  if (text == before) return false;
  mended_[path] = text;
  return true;
}

Words FrontEnd::remapping_flags() const {
  Words flags;
  for (const auto& [file, text] : mended_) {
    const std::string copy = fmt::format("{}.mended.{}", scratch_stem_, short_hash(file));
    write_file(copy, text);
    // The option ends the first name at a semicolon. Clang knows the file by any link to it.
    std::string name = file;
    if (contains(name, ";")) {
      name = fmt::format("{}/{}.link", build_.scratch, short_hash(file));
      if (!std::filesystem::is_symlink(name)) std::filesystem::create_symlink(file, name);
    }
    append(flags, {"-Xclang", "-remap-file", "-Xclang", fmt::format("{};{}", name, copy)});
  }
  return flags;
}

}  // namespace softwarp::compiler

#include "cli/outputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "cli/source_program.h"
#include "support/file.h"
#include "support/host/replace_file.h"
#include "support/process.h"
#include "support/text.h"
#include "support/text_file.h"

namespace softwarp::cli {
namespace {

namespace fs = std::filesystem;

struct Input {
  std::string path;
  std::string role;
};

// Any word may name a file, or do so after '=', '@' or a shell's spaces.
std::vector<Input> inputs_of(const Arguments& arguments) {
  std::vector<Input> inputs{{"/dev/stdin", "the standard input"}};
  const auto add = [&](const std::string& word, const std::string& role) {
    inputs.push_back({word, role});
    for (const std::string& part : split(word, ' '))
      inputs.push_back({part.substr(part.find_first_of("=@<") + 1), role});
  };
  if (!arguments.operands.empty()) {
    const std::string& program = arguments.operands[0];
    inputs.push_back({find_program(program).value_or(program), "the program"});
  }
  for (const std::string& word : arguments.operands) add(word, "an argument of the program");
  for (const std::string& flag : user_flags(arguments)) add(flag, "named in --compile-flags");
  for (const char* option : {"--gpu", "--baseline", "--compare", "--suppressions"})
    for (const std::string& path : arguments.all(option))
      inputs.push_back({path, fmt::format("read for {}", option)});
  return inputs;
}

// By its name, or by how one of ours begins. A program is none, whatever its name.
bool is_report(const fs::path& path) {
  constexpr std::string_view kStarts[] = {"{\n  \"exit_status\"",
                                          "{\n  \"$schema\"",
                                          "{\"command\":",
                                          "{\"displayTimeUnit\":",
                                          "{\n  \"product\":",
                                          "<!doctype html>",
                                          "========= ",
                                          "==PROF== ",
                                          "\"ID\",",
                                          "{\"format\":\"Softwarp"};
  std::string start(32, '\0');
  start.resize(std::ifstream(path).read(start.data(), std::ssize(start)).gcount());
  if (start.starts_with("\177ELF") || start.starts_with("#!")) return false;
  return has_ending(path.native(), {".json", ".sarif", ".html", ".htm"}) ||
         std::ranges::any_of(kStarts, [&](auto known) { return start.starts_with(known); });
}

}  // namespace

Outputs::Outputs(const Arguments& arguments, const std::vector<std::string>& options) {
  const std::vector<Input> inputs = inputs_of(arguments);
  for (const std::string& option : options) {
    const auto path = arguments.text(option);
    if (!path) continue;
    const auto refuse = [&](const std::string& role) {
      throw std::runtime_error(fmt::format(
          "{0} would overwrite {1}, which is {2}; {0} takes the name of the file to write", option,
          *path, role));
    };
    host::check_replaceable(*path);
    if (const auto file = host::file_to_replace(*path)) {
      std::error_code ignored;
      for (const Input& input : inputs)
        if (fs::equivalent(*file, input.path, ignored)) refuse(input.role);
      for (const auto& [other, taken] : paths_)
        if (host::file_to_replace(taken) == file) refuse("written for " + other);
      if (fs::exists(*file) && !fs::is_empty(*file) && !is_report(*file)) refuse("not a report");
    }
    paths_[option] = *path;
  }
}

void Outputs::write(const std::string& option, const std::function<std::string()>& contents) const {
  if (paths_.contains(option)) host::replace_file(paths_.at(option), contents());
}

void Outputs::write(const std::string& option, const std::string& draft,
                    const std::function<void()>& make) const {
  if (!paths_.contains(option)) return;
  make();
  host::replace_file(paths_.at(option), MappedFile(draft).bytes());
}

}  // namespace softwarp::cli

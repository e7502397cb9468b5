#include "cli/toolkit_search.h"

#include <filesystem>
#include <set>

#include "support/process.h"
#include "support/toolkits.h"

namespace softwarp::cli {
namespace fs = std::filesystem;

std::vector<std::string> find_nvccs() {
  std::vector<std::string> candidates = {"nvcc"};
  for (const std::string& root : toolkit_folders()) candidates.push_back(root + "/bin/nvcc");

  std::error_code ignored;
  std::vector<std::string> found;
  std::set<std::string> seen;
  for (const std::string& candidate : candidates) {
    const auto path = find_program(candidate);
    if (path && seen.insert(fs::canonical(*path, ignored)).second) found.push_back(*path);
  }
  return found;
}

std::optional<arch::Version> nvcc_version(const std::string& nvcc) {
  constexpr std::string_view kMarker = "release ";
  const std::string output = run_process({nvcc, "--version"}, {Output::capture}).output;
  const std::size_t marker = output.find(kMarker);
  if (marker == std::string::npos) return std::nullopt;
  const std::size_t start = marker + kMarker.size();
  return arch::parse_version(output.substr(start, output.find(',', start) - start));
}

}  // namespace softwarp::cli

#include "support/toolkits.h"

#include <filesystem>
#include <set>

#include "support/environment.h"
#include "support/paths.h"
#include "support/process.h"

namespace softwarp {
namespace fs = std::filesystem;

std::string packaged_toolkit() {
  const fs::path folder = fs::path(install_root()).parent_path().parent_path() / "nvidia/cu13";
  std::error_code ignored;
  return fs::exists(folder / "bin/nvcc", ignored) ? folder : "";
}

std::vector<std::string> toolkit_folders() {
  std::error_code ignored;
  std::vector<std::string> folders{variable("CUDA_HOME"), variable("CUDA_PATH")};
  for (const char* tool : {"ptxas", "nvcc"}) {
    if (const auto path = find_program(tool))
      folders.push_back(fs::canonical(*path, ignored).parent_path().parent_path());
  }
  folders.insert(folders.end(), {packaged_toolkit(), "/usr/local/cuda", "/opt/cuda",
                                 install_root() + "/lib/softwarp/toolkit", SOFTWARP_CUDA_ROOT});
  std::set<std::string, std::greater<>> versioned;
  for (const auto& entry : fs::directory_iterator("/usr/local", ignored))
    if (entry.path().filename().string().starts_with("cuda-")) versioned.insert(entry.path());
  folders.insert(folders.end(), versioned.begin(), versioned.end());
  std::erase_if(folders, [&](const auto& folder) { return !fs::is_directory(folder, ignored); });
  return folders;
}

}  // namespace softwarp

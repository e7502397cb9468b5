#include "support/scratch_folder.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "support/environment.h"

namespace softwarp {

ScratchFolder::ScratchFolder(std::string_view prefix, const std::string& parent) {
  const std::string chosen = parent.empty() ? variable("TMPDIR") : parent;
  const std::filesystem::path folder = std::filesystem::absolute(chosen.empty() ? "/tmp" : chosen);
  path_ = (folder / prefix).string() + "-XXXXXX";
  if (mkdtemp(path_.data()) != nullptr) return;
  const int error = errno;
  throw std::system_error(error, std::generic_category(),
                          "cannot make a temporary folder in " + folder.string() +
                              (parent.empty() ? " (TMPDIR can name another place)" : ""));
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace softwarp

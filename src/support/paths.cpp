#include "support/paths.h"

#include <filesystem>

#include "support/host/identity.h"

namespace softwarp {
namespace fs = std::filesystem;
namespace {

fs::path own_file() {
  std::error_code ignored;
  return fs::canonical(host::own_file(), ignored);
}

}  // namespace

const std::string& install_root() {
  // Never destroyed: worker threads may ask while the program exits.
  static const auto* const root = [] {
    fs::path folder = own_file().parent_path();
    if (folder.filename() == "softwarp") folder = folder.parent_path();
    return new std::string(folder.parent_path());
  }();
  return *root;
}

}  // namespace softwarp

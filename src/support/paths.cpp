#include "support/paths.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

namespace softwarp {
namespace fs = std::filesystem;
namespace {

fs::path own_file() {
  Dl_info info;
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_file), &info, reinterpret_cast<void**>(&object),
          RTLD_DL_LINKMAP);
  std::error_code ignored;
  return fs::canonical(*object->l_name ? object->l_name : "/proc/self/exe", ignored);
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

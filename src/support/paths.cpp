#include "support/paths.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <map>

#include "support/environment.h"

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

fs::path cache_root() {
  if (fs::path path = variable("SOFTWARP_CACHE_DIR"); !path.empty()) return path;
  for (const char* name : {"CUDA_CACHE_PATH", "XDG_CACHE_HOME"})
    if (fs::path path = variable(name); !path.empty()) return path / "softwarp";
  if (fs::path path = variable("HOME"); !path.empty()) return path / ".cache" / "softwarp";
  return {};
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

std::string cache_directory(const std::string& subfolder) {
  const fs::path root = cache_root();
  if (root.empty()) return {};
  std::error_code ignored;
  fs::create_directories(root, ignored);
  const fs::path folder = fs::absolute(root / subfolder, ignored);
  mkdir(folder.c_str(), S_IRWXU);
  // The cache holds code, so a folder that someone else can write to is not used.
  struct stat status{};
  const bool is_private = stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
                          status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
  return is_private ? folder.string() : std::string();
}

// Other processes may be doing the same, so a file that has vanished is no error.
void keep_newest(const std::string& folder, std::size_t count) {
  std::error_code ignored;
  std::multimap<fs::file_time_type, fs::path> by_age;
  for (const auto& entry : fs::directory_iterator(folder, ignored))
    by_age.emplace(entry.last_write_time(ignored), entry.path());
  for (; by_age.size() > count; by_age.erase(by_age.begin()))
    fs::remove_all(by_age.begin()->second, ignored);
}

}  // namespace softwarp

#include "support/host/replace_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <system_error>

#include "support/host/descriptor.h"

namespace softwarp::host {
namespace {

namespace fs = std::filesystem;

void require(int error, const std::string& path) {
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot write " + path);
}

// These two return an errno value.
int write_with(const std::string& path, int flags, std::string_view contents) {
  const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666);
  if (file < 0) return errno;
  const int error = write_all(file, contents) ? 0 : errno;
  if (error == 0) fsync(file);
  return close(file) != 0 && error == 0 ? errno : error;
}

int write_and_rename(const fs::path& file, std::string_view contents) {
  // No signal that can wait leaves the partial file behind.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const fs::path partial =
      file.parent_path() / fmt::format(".softwarp-{}-{}", getpid(),
                                       fs::file_time_type::clock::now().time_since_epoch().count());
  int error = write_with(partial, O_CREAT | O_EXCL, contents);
  if (struct stat old{}; error == 0 && stat(file.c_str(), &old) == 0)
    chmod(partial.c_str(), old.st_mode & ACCESSPERMS);
  if (error == 0 && rename(partial.c_str(), file.c_str()) != 0) error = errno;
  if (error != 0) unlink(partial.c_str());
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return error;
}

}  // namespace

std::optional<std::string> file_to_replace(const std::string& path) {
  constexpr int kMostLinks = 40;
  require(path.empty() ? ENOENT : 0, "a file without a name");
  fs::path file = fs::absolute(path);
  std::error_code error;
  for (int links = 0;; ++links) {
    const fs::path folder = fs::canonical(file.parent_path(), error);
    require(links == kMostLinks ? ELOOP : error.value(), path);
    if (folder.native().starts_with("/proc/")) return std::nullopt;
    file = folder / file.filename();
    if (!fs::is_symlink(file, error)) break;
    file = folder / fs::read_symlink(file);
  }
  return fs::is_other(file, error) ? std::nullopt : std::optional(file.string());
}

void check_replaceable(const std::string& path) {
  const auto file = file_to_replace(path);
  std::error_code ignored;
  require(fs::is_directory(path, ignored) ? EISDIR : 0, path);
  if (access(path.c_str(), W_OK) == 0) return;
  require(errno == ENOENT && file ? 0 : errno, path);
  require(access(fs::path(file.value()).parent_path().c_str(), W_OK | X_OK) == 0 ? 0 : errno, path);
}

void replace_file(const std::string& path, std::string_view contents) {
  const auto file = file_to_replace(path);
  if (!file) return require(write_with(path, O_APPEND, contents), path);
  int error = write_and_rename(*file, contents);
  if (error == EBUSY || error == EACCES || error == EPERM || error == EROFS)
    error = write_with(*file, O_CREAT | O_TRUNC, contents);
  require(error, path);
}

}  // namespace softwarp::host

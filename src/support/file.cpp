#include "support/file.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace softwarp {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

[[noreturn]] void fail(const char* action, const std::string& path) {
  throw std::system_error(errno, std::generic_category(), action + path);
}

File open_for_reading(const std::string& path) {
  File file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) fail("cannot read ", path);
  return file;
}

}  // namespace

std::string read_file(const std::string& path) {
  const File file = open_for_reading(path);
  std::string contents;
  char buffer[16384];
  while (const std::size_t count = std::fread(buffer, 1, sizeof buffer, file.get()))
    contents.append(buffer, count);
  if (std::ferror(file.get())) fail("cannot read ", path);
  return contents;
}

void write_file(const std::string& path, std::string_view contents) {
  const File file(std::fopen(path.c_str(), "wbe"), std::fclose);
  if (!file || std::fwrite(contents.data(), 1, contents.size(), file.get()) != contents.size() ||
      std::fflush(file.get()) != 0)
    fail("cannot write ", path);
}

MappedFile::MappedFile(const std::string& path) {
  const File file = open_for_reading(path);
  struct stat status{};
  if (fstat(fileno(file.get()), &status) != 0) fail("cannot read ", path);
  if (status.st_size == 0) return;
  address_ = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, fileno(file.get()), 0);
  if (address_ == MAP_FAILED) fail("cannot read ", path);
  size_ = status.st_size;
}

MappedFile::~MappedFile() {
  if (size_ != 0) munmap(address_, size_);
}

}  // namespace softwarp

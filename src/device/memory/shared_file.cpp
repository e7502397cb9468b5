#include "device/memory/shared_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <string_view>

#include "device/base/error.h"
#include "device/memory/memory.h"

namespace softwarp::device {
namespace {

constexpr std::string_view kLinkStart = "/memfd:softwarp";

struct stat status_of(int descriptor) {
  struct stat status{};
  require(fstat(descriptor, &status) == 0);
  return status;
}

std::string target_of(const std::string& link) {
  char text[256];
  const ssize_t length = readlink(link.c_str(), text, sizeof text);
  require(length > 0 && std::string_view(text, length).starts_with(kLinkStart));
  return {text, static_cast<size_t>(length)};
}

std::string own_link(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

int duplicate(int descriptor) {
  const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  require(copy >= 0, CUDA_ERROR_OPERATING_SYSTEM);
  return copy;
}

}  // namespace

FileName name_of_file(int descriptor) {
  return {getpid(), descriptor, status_of(descriptor).st_ino};
}

SharedFile SharedFile::create(const std::string& label, uint64_t size) {
  SharedFile file(memfd_create(("softwarp-" + label).c_str(), MFD_CLOEXEC));
  require(file.descriptor_ >= 0, CUDA_ERROR_OUT_OF_MEMORY);
  file.resize(size);
  return file;
}

SharedFile SharedFile::import(int descriptor) {
  target_of(own_link(descriptor));
  return SharedFile(duplicate(descriptor));
}

SharedFile SharedFile::open(const FileName& name) {
  const std::string link = fmt::format("/proc/{}/fd/{}", name.process, name.descriptor);
  target_of(link);
  SharedFile file(::open(link.c_str(), O_RDWR | O_CLOEXEC));
  require(status_of(file.descriptor_).st_ino == name.inode);
  return file;
}

SharedFile::~SharedFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

int SharedFile::export_descriptor() const { return duplicate(descriptor_); }

std::string SharedFile::label() const {
  const std::string target = target_of(own_link(descriptor_));
  const size_t start = kLinkStart.size() + 1;
  return target.substr(start, target.find(' ') - start);
}

uint64_t SharedFile::size() const { return status_of(descriptor_).st_size; }

void SharedFile::resize(uint64_t size) const {
  require(ftruncate(descriptor_, static_cast<off_t>(size)) == 0, CUDA_ERROR_OUT_OF_MEMORY);
}

void SharedFile::discard(uint64_t offset, uint64_t size) const {
  fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(size));
}

FileMapping::FileMapping(const SharedFile& file, uint64_t offset, uint64_t size, int device)
    : size_(round_up(size, kPageSize)), address_(memory::reserve(size_)) {
  try {
    memory::map_file(address_, size_, file.descriptor(), offset);
  } catch (...) {
    memory::unreserve(address_, size_);
    throw;
  }
  memory::set_access(address_, size_, device, Access::ReadWrite);
}

FileMapping::~FileMapping() {
  memory::unmap_file(address_, size_);
  memory::unreserve(address_, size_);
}

}  // namespace softwarp::device

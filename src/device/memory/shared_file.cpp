#include "device/memory/shared_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <string_view>

#include "device/base/error.h"
#include "device/memory/memory.h"
#include "support/host/descriptor.h"
#include "support/host/pages.h"

namespace softwarp::device {
namespace {

constexpr std::string_view kNameStart = "softwarp-";

struct stat status_of(int descriptor) {
  struct stat status{};
  require(fstat(descriptor, &status) == 0);
  return status;
}

// Fails unless the path leads to a file of ours.
std::string label_at(const std::string& path) {
  const std::string name = host::name_of_memory_file(path).value_or("");
  require(name.starts_with(kNameStart));
  return name.substr(kNameStart.size());
}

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
  SharedFile file(host::create_memory_file(std::string(kNameStart) + label));
  require(file.descriptor_ >= 0, CUDA_ERROR_OUT_OF_MEMORY);
  file.resize(size);
  return file;
}

SharedFile SharedFile::import(int descriptor) {
  label_at(host::path_of_descriptor(descriptor));
  return SharedFile(duplicate(descriptor));
}

SharedFile SharedFile::open(const FileName& name) {
  const std::string link = host::path_of_descriptor(name.descriptor, name.process);
  label_at(link);
  SharedFile file(::open(link.c_str(), O_RDWR | O_CLOEXEC));
  require(status_of(file.descriptor_).st_ino == name.inode);
  return file;
}

SharedFile::~SharedFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

int SharedFile::export_descriptor() const { return duplicate(descriptor_); }

std::string SharedFile::label() const { return label_at(host::path_of_descriptor(descriptor_)); }

uint64_t SharedFile::size() const { return status_of(descriptor_).st_size; }

void SharedFile::resize(uint64_t size) const {
  require(ftruncate(descriptor_, static_cast<off_t>(size)) == 0, CUDA_ERROR_OUT_OF_MEMORY);
}

void SharedFile::discard(uint64_t offset, uint64_t size) const {
  host::discard_bytes(descriptor_, offset, size);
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

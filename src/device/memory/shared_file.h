// Memory that other processes can map, as a descriptor that closes itself.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

namespace softwarp::device {

// Finds another process's descriptor while that process keeps it open.
struct FileName {
  int32_t process = 0;
  int32_t descriptor = 0;
  uint64_t inode = 0;  // tells a descriptor's number from its later uses
};

FileName name_of_file(int descriptor);

class SharedFile {
 public:
  SharedFile() = default;
  // `label` tells importers what the file holds.
  static SharedFile create(const std::string& label, uint64_t size);
  // These fail with "invalid value" if there is no such file of Softwarp's.
  static SharedFile import(int descriptor);
  static SharedFile open(const FileName& name);

  SharedFile(SharedFile&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  SharedFile& operator=(SharedFile other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~SharedFile();

  int descriptor() const { return descriptor_; }
  // A descriptor for the program to pass on and close.
  int export_descriptor() const;
  std::string label() const;
  uint64_t size() const;
  void resize(uint64_t size) const;
  // Gives the host's memory behind a range back.
  void discard(uint64_t offset, uint64_t size) const;

 private:
  explicit SharedFile(int descriptor) : descriptor_(descriptor) {}

  int descriptor_ = -1;
};

// Pages of a shared file, at addresses of their own that one device may use.
class FileMapping {
 public:
  FileMapping(const SharedFile& file, uint64_t offset, uint64_t size, int device);
  FileMapping(const FileMapping&) = delete;
  FileMapping& operator=(const FileMapping&) = delete;
  ~FileMapping();

  uint64_t address() const { return address_; }

 private:
  const uint64_t size_;
  const uint64_t address_;
};

}  // namespace softwarp::device

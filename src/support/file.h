// Whole files. Failures throw std::system_error, whose message names the file.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace softwarp {

std::string read_file(const std::string& path);

void write_file(const std::string& path, std::string_view contents);

// A regular file's bytes, read from disk as they are touched.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  [[nodiscard]] std::string_view bytes() const { return {static_cast<char*>(address_), size_}; }

 private:
  void* address_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace softwarp

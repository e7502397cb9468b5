#pragma once

#include <string>
#include <string_view>

namespace softwarp {

// A new, private folder that is removed with this object. Throws std::system_error.
class ScratchFolder {
 public:
  // Its name starts with `prefix`. An empty `parent` means TMPDIR, or else /tmp.
  explicit ScratchFolder(std::string_view prefix, const std::string& parent = {});
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  // Absolute.
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace softwarp

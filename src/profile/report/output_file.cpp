#include "profile/report/output_file.h"

#include <cerrno>
#include <system_error>

namespace softwarp::profile {

OutputFile::OutputFile(std::string path)
    : path_(std::move(path)), file_(std::fopen(path_.c_str(), "we"), &std::fclose) {
  check(file_ != nullptr);
}

OutputFile& OutputFile::operator<<(std::string_view text) {
  constexpr size_t kBytesPerWrite = 1 << 18;
  buffer_.append(text);
  if (buffer_.size() >= kBytesPerWrite) write_buffer();
  return *this;
}

void OutputFile::finish() {
  write_buffer();
  check(std::fflush(file_.get()) == 0);
}

void OutputFile::write_buffer() {
  check(std::fwrite(buffer_.data(), 1, buffer_.size(), file_.get()) == buffer_.size());
  written_ += buffer_.size();
  buffer_.clear();
}

void OutputFile::check(bool succeeded) const {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), "cannot write " + path_);
}

}  // namespace softwarp::profile

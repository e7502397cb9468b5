#include "debug/commands/sources.h"

#include <filesystem>

#include "support/file.h"
#include "support/source_names.h"
#include "support/text.h"

namespace softwarp::debug {

namespace fs = std::filesystem;

std::string SourceFiles::locate(const std::string& path) const {
  std::error_code ignored;
  if (fs::is_regular_file(path, ignored)) return fs::absolute(path).lexically_normal();
  for (const std::string& folder : folders_)
    if (const fs::path other = folder / fs::path(path).filename();
        fs::is_regular_file(other, ignored))
      return fs::absolute(other).lexically_normal();
  return {};
}

void SourceFiles::add_folder(std::string folder) {
  folders_.insert(folders_.begin(), std::move(folder));
  forget();
}

void SourceFiles::set_text(const std::string& name, std::string_view text) {
  std::vector<std::string>& lines = files_[name] = split(without_byte_order_mark(text), '\n');
  for (std::string& line : lines) {
    if (line.ends_with('\r')) line.pop_back();
    std::vector<std::string> parts = split(line, '\t');
    for (std::string& part : parts) part = printable(part);
    line = join(parts, "\t");
  }
}

const std::vector<std::string>* SourceFiles::lines(const std::string& path) {
  if (!files_.contains(path)) {
    try {
      set_text(path, read_file(locate(path)));
    } catch (const std::system_error&) {
      return nullptr;
    }
  }
  return &files_[path];
}

std::string shown_path(const std::string& path) {
  std::error_code ignored;
  const std::string here = fs::current_path(ignored).string() + "/";
  if (path.starts_with(here)) return printable(path.substr(here.size()));
  return printable(is_system_source(path) ? fs::path(path).filename().string() : path);
}

}  // namespace softwarp::debug

#include "compiler/adapt_ptx.h"

#include <filesystem>

#include "compiler/text.h"
#include "support/file.h"

namespace softwarp::compiler {

void adapt_ptx_file(const std::string& path) {
  if (!std::filesystem::is_regular_file(path)) return;
  const std::string ptx = read_file(path);
  if (!contains(ptx, R"(\")")) return;
  Words lines = split(ptx, '\n');
  for (std::string& line : lines) {
    if (!line.starts_with("\t.file")) continue;
    for (size_t at = line.find('\\'); at != std::string::npos; at = line.find('\\', at + 2)) {
      if (line[at + 1] == '"') line.replace(at + 1, 1, "042");
    }
  }
  write_file(path, join(lines, "\n") + "\n");
}

}  // namespace softwarp::compiler

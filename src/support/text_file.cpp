#include "support/text_file.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <system_error>

#include "support/text.h"

namespace softwarp {

std::string read_text_file(const std::string& path, std::size_t most_mib) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"),
                                                             std::fclose);
  std::string text;
  char buffer[16384];
  while (const std::size_t count = file ? std::fread(buffer, 1, sizeof buffer, file.get()) : 0) {
    text.append(buffer, count);
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
      throw std::runtime_error(path + " is in UTF-16 or UTF-32; save it as UTF-8");
    if (text.find('\0', text.size() - count) != std::string::npos)
      throw std::runtime_error(path + " has zero bytes, so it is UTF-16 or no text; use UTF-8");
    if (text.size() > most_mib << 20)
      throw std::runtime_error(path + " is over the limit of " + std::to_string(most_mib) + " MiB");
  }
  if (!file || std::ferror(file.get()) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot read " + path);
  text.erase(0, text.size() - without_byte_order_mark(text).size());
  return text;
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result)
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  return result;
}

bool has_ending(std::string_view path, std::initializer_list<std::string_view> endings) {
  const std::string name = lower_case(path);
  return std::ranges::any_of(endings, [&](auto ending) { return name.ends_with(ending); });
}

}  // namespace softwarp

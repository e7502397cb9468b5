// A module's text, compressed in blocks, so that a part can be read without the rest.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace softwarp::ptx {

struct PackedText {
  uint32_t size = 0;
  std::vector<std::string> blocks;
};

PackedText pack_text(std::string_view text);

// Keeps the blocks that it has opened.
class TextReader {
 public:
  std::string read(const PackedText& text, uint32_t offset, uint32_t size);

 private:
  std::map<const std::string*, std::string> opened_;
};

}  // namespace softwarp::ptx

// Finds the GPU code in a file: executable, library, object, archive, fatbin, cubin or PTX.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "binary/fatbin.h"

namespace softwarp::binary {

// The images among which the driver chooses one: a fatbin, or a lone cubin or PTX text.
struct Unit {
  std::string member;        // of an archive, or empty
  bool relocatable = false;  // built with -rdc=true: the input of a device link
  std::vector<Image> images;
};

enum class FileKind { unknown, elf, archive, fatbin, cubin, ptx };

FileKind file_kind(std::string_view bytes);

// The images point into `bytes`. Throws FormatError for a damaged file or one of unknown kind.
std::vector<Unit> find_units(std::string_view bytes);

// Describes PTX text by its .version and .target. Empty if it does not start with them.
std::optional<Image> ptx_image(std::string_view text);

}  // namespace softwarp::binary

// Reads any bytes as `softwarp inspect` and the module loader do: as an ELF file, an archive, a
// fatbin or a cubin. Only FormatError may come out.

#include <cstdint>

#include "binary/choice.h"
#include "binary/container.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  using namespace softwarp::binary;
  constexpr std::size_t kLargestToUnpack = 1 << 24;  // larger ones only slow the search
  for (const Unit& unit : find_units({reinterpret_cast<const char*>(data), size})) {
    for (const Image& image : unit.images) {
      if (image.unpacked_size > kLargestToUnpack && image.unpacked_size <= kMaxImageSize) return 0;
      unpack(image);
    }
    const Choice choice = choose_image(unit.images, {90, {9, 0}});
    if (!choice.image) continue;
    ptx_to_run(unit.images, *choice.image, 90);
    ptx_to_run(unit.images, *choice.image, 90, {&unit.images, 1});
  }
  return 0;
} catch (const softwarp::binary::FormatError&) {
  return 0;
}

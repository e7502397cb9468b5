#include "compiler/link/packing.h"

#include <fmt/core.h>

#include <deque>

#include "binary/container.h"
#include "compiler/error.h"
#include "compiler/plan/commands.h"
#include "support/file.h"

namespace softwarp::compiler {
namespace {

using binary::Compression;
using binary::ImageKind;

struct CompressionChoice {
  Compression method;
  bool includes_cubins;
};

CompressionChoice choose_compression(const Build& build) {
  std::string mode = build.options.compression;
  bool includes_cubins = false;
  for (std::string flag : build.options.fatbin_flags) {
    flag.erase(0, flag.find_first_not_of('-'));
    if (flag == "compress-all") {
      includes_cubins = true;
    } else if (flag == "compress=false") {
      mode = "none";
    } else if (flag.starts_with("compress-mode=")) {
      mode = flag.substr(flag.find('=') + 1);
    } else if (flag != "compress" && flag != "compress=true") {
      throw Error(fmt::format(
          "-Xfatbin takes -compress-all, -compress=false and -compress-mode=MODE, not '-{}'",
          flag));
    }
  }
  if (mode == "none") return {Compression::none, false};
  // Drivers read zstd only from CUDA 12.4 on, so older toolkits' default is LZ4.
  const bool is_default = mode.empty() || mode == "default";
  const bool wants_lz4 = mode == "speed" || (is_default && build.tools.cuda.major < 13);
  return {wants_lz4 ? Compression::lz4 : Compression::zstd,
          includes_cubins || mode == "size" || build.options.device_debug};
}

}  // namespace

std::string pack_fatbin(const Build& build, const std::vector<ImageFile>& files) {
  const CompressionChoice compression = choose_compression(build);
  const std::string options = join(ptxas_options(build, build.is_relocatable()), " ");
  std::deque<std::string> contents;
  std::vector<binary::Image> images;
  for (const ImageFile& file : files) {
    binary::Image image{.kind = file.kind,
                        .target = file.target,
                        .version = {1, 8},
                        .debug = !build.optimizes_device(),
                        .payload = contents.emplace_back(read_file(file.path))};
    if (file.kind != ImageKind::cubin || compression.includes_cubins)
      image.compression = compression.method;
    if (file.kind == ImageKind::ptx) {
      const auto described = binary::ptx_image(image.payload);
      if (!described)
        throw Error(
            fmt::format("{} does not start as PTX does, with .version and .target", file.path));
      image.version = described->version;
      image.options = options;
    }
    images.push_back(image);
  }
  return binary::write_fatbin(images);
}

}  // namespace softwarp::compiler

#include "compiler/link/device_link.h"

#include <fmt/core.h>

#include <algorithm>

#include "binary/choice.h"
#include "compiler/error.h"
#include "compiler/link/cubin.h"
#include "compiler/link/link_inputs.h"
#include "compiler/link/link_stub.h"
#include "compiler/link/packing.h"
#include "compiler/plan/commands.h"
#include "support/file.h"
#include "support/process.h"

namespace softwarp::compiler {
namespace {

using arch::Target;
using binary::Image;
using binary::ImageKind;

constexpr std::string_view kBitcodeMagic = "BC\xc0\xde";

void run(const Build& build, Words command, const Words& more) {
  append(command, more);
  if (build.options.verbose) show_step(quote_command(command));
  run_tool(command);
}

// The newest image of a kind from which a cubin for the target can come.
const Image* best_image(const std::vector<Image>& images, ImageKind kind, Target target) {
  const Image* best = nullptr;
  for (const Image& image : images) {
    const bool fits = kind == ImageKind::cubin
                          ? arch::cubin_runs_on(image.target, target.capability) &&
                                image.target.suffix <= target.suffix
                          : arch::ptx_compiles_to(image.target, target);
    if (image.kind == kind && fits && (best == nullptr || image.target > best->target))
      best = &image;
  }
  return best;
}

// Makes the linked cubin for one real target.
class TargetLinker {
 public:
  TargetLinker(const Build& build, Target target)
      : build_(build),
        target_(target),
        is_real_(build.tools.assembles(target) && !build.tools.nvlink.empty()) {}

  // False if the object has nothing for this target.
  bool add(const DeviceObject& object) {
    const std::vector<Image> images = binary::read_fatbin(object.fatbin);
    const Image* cubin = best_image(images, ImageKind::cubin, target_);
    const Image* ptx = best_image(images, ImageKind::ptx, target_);
    const Image* lto = best_image(images, ImageKind::lto, target_);
    const bool wants_lto =
        build_.options.link_time_optimization || (cubin == nullptr && ptx == nullptr);
    if (lto != nullptr && wants_lto) {
      if (const std::string bitcode = unpack_if_bitcode(*lto); !bitcode.empty()) {
        bitcode_.push_back(save(bitcode, "bc"));
        bitcode_target_ = std::max(bitcode_target_, lto->target);
        return true;
      }
      if (cubin == nullptr && ptx == nullptr) {
        throw Error(
            fmt::format("{} holds only NVIDIA's {} code, which only nvcc can link; rebuild it with "
                        "softwarp-nvcc",
                        object.file, lto->target_name()));
      }
    }
    if (cubin == nullptr && ptx == nullptr) return false;
    binary::Runnable runnable =
        binary::ptx_to_run(images, cubin != nullptr ? *cubin : *ptx, target_.capability);
    if (!arch::ptx_runs_on(runnable.target, target_.capability)) runnable.modules.clear();
    for (auto& module : runnable.modules) modules_.push_back(std::move(module.text));
    if (cubin != nullptr) {
      cubins_.push_back(save(binary::unpack(*cubin), "cubin"));
    } else {
      assemble(save(modules_.back(), "ptx"));
    }
    return true;
  }

  // Returns the path of the cubin.
  std::string link() {
    if (!bitcode_.empty()) compile_bitcode();
    const std::string output = next_path("cubin");
    if (is_real_) {
      Words command{build_.tools.nvlink, "--arch=" + target_.real_name(), "-o", output};
      if (!build_.optimizes_device()) command.emplace_back("-g");
      append(command, build_.options.nvlink_flags);
      append(command, cubins_);
      run(build_, command, calls_device_runtime() ? Words{device_runtime_path(build_)} : Words{});
    }
    // Otherwise Softwarp finds the PTX in the fatbins of the objects.
    if (!is_real_ || !bitcode_.empty()) {
      write_file(output,
                 with_kept_ptx(is_real_ ? read_file(output) : empty_cubin(target_), modules_));
    }
    return output;
  }

  static std::string device_runtime_path(const Build& build) {
    return build.tools.library_directory + "/libcudadevrt.a";
  }

  [[nodiscard]] bool calls_device_runtime() const {
    return build_.options.device_runtime != "none" &&
           (std::ranges::any_of(modules_,
                                [](const auto& text) { return contains(text, "__cudaCDP"); }) ||
            std::ranges::any_of(cubins_, [](const auto& path) {
              return imports_symbol(read_file(path), "__cudaCDP");
            }));
  }

 private:
  static std::string unpack_if_bitcode(const Image& image) {
    try {
      std::string bytes = binary::unpack(image);
      return bytes.starts_with(kBitcodeMagic) ? bytes : "";
    } catch (const binary::FormatError&) {
      return "";  // NVIDIA's images are in a form of their own
    }
  }

  std::string next_path(std::string_view ending) {
    return build_.writable(
        fmt::format("{}/a_dlink.{}.{}.{}", build_.scratch, target_.real_name(), files_++, ending));
  }

  std::string save(std::string_view contents, std::string_view ending) {
    std::string path = next_path(ending);
    write_file(path, contents);
    return path;
  }

  void assemble(const std::string& ptx) {
    if (!is_real_) return;
    run(build_, ptxas_command(build_, target_, true),
        {ptx, "-o", cubins_.emplace_back(next_path("cubin"))});
  }

  void compile_bitcode() {
    const std::string ptx = next_path("ptx");
    Words command = device_helper_command(build_, bitcode_target_);
    command.push_back("-linked-ptx=" + ptx);
    run(build_, command, bitcode_);
    modules_.push_back(read_file(ptx));
    assemble(ptx);
  }

  const Build& build_;
  Target target_, bitcode_target_;
  bool is_real_;
  Words cubins_, bitcode_;  // paths
  Words modules_;           // PTX
  int files_ = 0;
};

}  // namespace

bool link_device_code(const Build& build, const Words& inputs, const std::string& output,
                      bool is_optional) {
  const std::vector<DeviceObject> objects = find_device_objects(build, inputs);
  if (objects.empty() && is_optional) return false;

  std::vector<ImageFile> cubins;
  bool calls_device_runtime = false;
  for (const Code& code : build.targets.codes) {
    if (objects.empty() || code.kind == ImageKind::ptx ||
        std::ranges::count(cubins, code.target, &ImageFile::target) != 0) {
      continue;
    }
    TargetLinker linker(build, code.target);
    const auto lacking =
        std::ranges::find_if_not(objects, [&](const auto& object) { return linker.add(object); });
    if (lacking != objects.end()) {
      throw Error(
          fmt::format("{} has no device code for {}; give the link the -arch or -gencode that it "
                      "was compiled with",
                      lacking->file, code.target.real_name()));
    }
    cubins.push_back({ImageKind::cubin, code.target, linker.link()});
    calls_device_runtime = calls_device_runtime || linker.calls_device_runtime();
  }

  if (build.options.linked_product == Phase::cubin && !is_optional) {
    if (cubins.size() != 1)
      throw Error("-dlink -cubin takes relocatable device code, and one real architecture");
    write_file(output, read_file(cubins[0].path));
    return true;
  }
  if (build.options.linked_product == Phase::fatbin && !is_optional) {
    write_file(output, pack_fatbin(build, cubins));
    return true;
  }

  Words ids;
  for (const DeviceObject& object : objects) ids.push_back(object.id);
  if (calls_device_runtime) {
    for (const DeviceObject& object : device_objects_in(TargetLinker::device_runtime_path(build))) {
      ids.push_back(object.id);
    }
  }
  const std::string fatbin = build.writable(build.scratch + "/a_dlink.fatbin");
  const std::string stub = build.writable(build.scratch + "/a_dlink.stub");
  write_file(fatbin, pack_fatbin(build, cubins));
  write_file(stub, link_stub_source(ids, fatbin));
  run(build, {build.tools.host_compiler, "-x", "c", "-c", "-fPIC"}, {stub, "-o", output});
  return true;
}

}  // namespace softwarp::compiler

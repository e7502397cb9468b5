#include "binary/choice.h"

#include <algorithm>

#include "binary/container.h"
#include "binary/line_tables.h"

namespace softwarp::binary {
namespace {

// The image of this kind with the newest, most specific target among those that pass the test.
template <typename Test>
const Image* best(std::span<const Image> images, ImageKind kind, Test passes) {
  const Image* found = nullptr;
  for (const Image& image : images)
    if (image.kind == kind && passes(image) && (!found || image.target > found->target))
      found = &image;
  return found;
}

const Image* nearest_ptx(std::span<const Image> images, arch::Capability gpu) {
  return best(images, ImageKind::ptx,
              [&](const Image& image) { return arch::ptx_runs_on(image.target, gpu); });
}

const Image* source_ptx(std::span<const Image> images, const Cubin& cubin) {
  const arch::Capability source =
      cubin.virtual_capability != 0 ? cubin.virtual_capability : cubin.target.capability;
  return best(images, ImageKind::ptx, [&](const Image& image) {
    if (source == cubin.target.capability) return is_source_of(image.target, cubin.target);
    return image.target.capability == source && image.target.suffix <= cubin.target.suffix;
  });
}

Runnable from_image(const Image& ptx, bool is_assembled = false) {
  Runnable runnable{.target = ptx.target};
  runnable.modules.push_back({unpack(ptx), std::string(ptx.options), is_assembled});
  return runnable;
}

Cubin unpack_cubin(const Image& image) {
  Cubin cubin = read_cubin(unpack(image));
  cubin.target = image.target;  // only the fatbin records the suffix `f`
  return cubin;
}

arch::Target target_inside(const Cubin& cubin) {
  arch::Target target;
  for (const std::string& text : cubin.ptx) {
    if (const auto ptx = ptx_image(text)) target = std::max(target, ptx->target);
  }
  return target;
}

// Takes the texts out of the cubin.
Runnable from_inside(const Image& image, Cubin& cubin) {
  if (!cubin.keeps_all_ptx) restore_source_lines(unpack(image), cubin.ptx);
  Runnable runnable{.target = target_inside(cubin)};
  for (std::string& text : cubin.ptx)
    runnable.modules.push_back({std::move(text), cubin.options, true});
  return runnable;
}

// The nearest that the GPU could run, or else the oldest: packages such as CuPy ship cubins for
// each GPU, and PTX for the newest alone.
Runnable from_other_ptx(std::span<const Image> images, arch::Capability gpu) {
  const Image* other = nearest_ptx(images, gpu);
  const bool wants_oldest = other == nullptr;
  for (const Image& image : images) {
    if (wants_oldest && image.kind == ImageKind::ptx && (!other || image.target < other->target))
      other = &image;
  }
  if (!other) return {};
  Runnable runnable = from_image(*other, true);
  runnable.exact = false;
  return runnable;
}

// The PTX in the fatbin comes first, since only it says exactly which source line is whose.
Runnable for_cubin(std::span<const Image> images, const Image& image, Cubin& cubin,
                   arch::Capability gpu) {
  const Image* source = source_ptx(images, cubin);
  if (source && (cubin.ptx.empty() || target_inside(cubin) == source->target)) {
    cubin.ptx.clear();
    return from_image(*source, true);
  }
  return cubin.ptx.empty() ? from_other_ptx(images, gpu) : from_inside(image, cubin);
}

// The device runtime, and inputs without PTX, add no module.
Runnable for_link(std::span<const std::vector<Image>> inputs, arch::Target linked) {
  Runnable all;
  for (const std::vector<Image>& images : inputs) {
    const Image* image = best(images, ImageKind::cubin, [&](const Image& candidate) {
      return arch::cubin_runs_on(candidate.target, linked.capability);
    });
    Runnable part;
    if (image) {
      Cubin cubin = unpack_cubin(*image);
      part = for_cubin(images, *image, cubin, linked.capability);
    } else if (const Image* ptx = nearest_ptx(images, linked.capability)) {
      part = from_image(*ptx, true);
    }
    if (part.modules.empty() || is_device_runtime(part.modules[0].text)) continue;
    for (PtxModule& module : part.modules) all.modules.push_back(std::move(module));
    if (all.exact) all.target = part.exact ? std::max(all.target, part.target) : part.target;
    all.exact = all.exact && part.exact;
  }
  return all;
}

}  // namespace

Choice choose_image(std::span<const Image> images, const Loader& loader) {
  const Image* cubin = best(images, ImageKind::cubin, [&](const Image& image) {
    return arch::cubin_runs_on(image.target, loader.gpu);
  });
  if (cubin && !loader.force_ptx_jit) return {cubin};
  const Image* ptx = nearest_ptx(images, loader.gpu);
  if (!ptx) return {nullptr, Refusal::no_image};
  return {ptx, ptx->version > loader.newest_ptx ? Refusal::ptx_too_new : Refusal::none};
}

Runnable ptx_to_run(std::span<const Image> images, const Image& chosen, arch::Capability gpu,
                    std::span<const std::vector<Image>> inputs) {
  if (chosen.kind == ImageKind::ptx) return from_image(chosen);
  Cubin cubin = unpack_cubin(chosen);
  Runnable runnable =
      cubin.keeps_all_ptx ? from_inside(chosen, cubin) : for_link(inputs, chosen.target);
  if (runnable.modules.empty()) runnable = for_cubin(images, chosen, cubin, gpu);
  cubin.ptx.clear();
  runnable.cubin = std::move(cubin);
  return runnable;
}

// A cubin records the number of its virtual target but not the suffix. compute_90 and compute_90a
// are often different programs. A family's cubin is marked so whether or not its PTX was.
bool is_source_of(arch::Target ptx, arch::Target cubin) {
  return ptx == cubin ||
         (cubin.suffix == arch::Suffix::family && ptx == arch::Target{cubin.capability});
}

bool has_ptx_of(std::span<const Image> images, const Image& cubin) {
  const Cubin opened = unpack_cubin(cubin);
  return !opened.ptx.empty() || source_ptx(images, opened) != nullptr;
}

// Programs only declare this function.
bool is_device_runtime(std::string_view ptx) {
  const size_t name = ptx.find(" __cudaCDP2GetLastError(");
  return name != std::string_view::npos &&
         ptx.substr(ptx.rfind('\n', name) + 1).starts_with(".visible .func");
}

bool is_device_runtime(std::span<const Image> images) {
  const Image* ptx = best(images, ImageKind::ptx, [](const Image&) { return true; });
  return ptx != nullptr && is_device_runtime(unpack(*ptx));
}

}  // namespace softwarp::binary

#include "binary/choice.h"

#include <algorithm>

#include "binary/container.h"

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

// A cubin records the number of its virtual target but not the suffix, which is at most its own.
const Image* source_ptx(std::span<const Image> images, const Cubin& cubin) {
  const arch::Capability source =
      cubin.virtual_capability != 0 ? cubin.virtual_capability : cubin.target.capability;
  return best(images, ImageKind::ptx, [&](const Image& image) {
    return image.target.capability == source && image.target.suffix <= cubin.target.suffix;
  });
}

Runnable from_image(const Image& ptx) {
  return {.modules = {{unpack(ptx), std::string(ptx.options)}}, .target = ptx.target};
}

Cubin unpack_cubin(const Image& image) {
  Cubin cubin = read_cubin(unpack(image));
  cubin.target = image.target;  // only the fatbin records the suffix `f`
  return cubin;
}

Runnable from_inside(const Cubin& cubin) {
  Runnable runnable;
  for (const std::string& text : cubin.ptx) {
    runnable.modules.push_back({text, cubin.options});
    if (const auto ptx = ptx_image(text)) runnable.target = std::max(runnable.target, ptx->target);
  }
  return runnable;
}

// The PTX in the fatbin comes first, since only it has source lines.
Runnable for_cubin(std::span<const Image> images, const Cubin& cubin, arch::Capability gpu) {
  Runnable inside = from_inside(cubin);
  const Image* source = source_ptx(images, cubin);
  if (source && (inside.modules.empty() || inside.target == source->target))
    return from_image(*source);
  if (!inside.modules.empty()) return inside;
  const Image* nearest = nearest_ptx(images, gpu);
  if (!nearest) return {};
  Runnable runnable = from_image(*nearest);
  runnable.exact = false;
  return runnable;
}

// Packages such as CuPy ship cubins for each GPU and PTX for the newest alone. The GPU would run
// its cubin, and we can run PTX of any target.
Runnable from_newer_ptx(std::span<const Image> images) {
  const Image* oldest = nullptr;
  for (const Image& image : images)
    if (image.kind == ImageKind::ptx && (!oldest || image.target < oldest->target)) oldest = &image;
  if (!oldest) return {};
  Runnable runnable = from_image(*oldest);
  runnable.exact = false;
  return runnable;
}

// Inputs without PTX for this GPU, such as the device runtime's, add no module.
Runnable for_link(std::span<const std::vector<Image>> inputs, arch::Target linked) {
  Runnable all;
  for (const std::vector<Image>& images : inputs) {
    const Image* cubin = best(images, ImageKind::cubin, [&](const Image& image) {
      return arch::cubin_runs_on(image.target, linked.capability);
    });
    Runnable part;
    if (cubin)
      part = for_cubin(images, unpack_cubin(*cubin), linked.capability);
    else if (const Image* ptx = nearest_ptx(images, linked.capability))
      part = from_image(*ptx);
    for (PtxModule& module : part.modules) all.modules.push_back(std::move(module));
    all.target = std::max(all.target, part.target);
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
  Runnable runnable = cubin.keeps_all_ptx ? from_inside(cubin) : for_link(inputs, chosen.target);
  if (runnable.modules.empty()) runnable = for_cubin(images, cubin, gpu);
  if (runnable.modules.empty()) runnable = from_newer_ptx(images);
  runnable.cubin = std::move(cubin);
  return runnable;
}

}  // namespace softwarp::binary

#include "binary/faithful.h"

#include <algorithm>
#include <set>

#include "binary/choice.h"

namespace softwarp::binary {
namespace {

std::vector<arch::Gpu> candidates(const arch::Driver& driver) {
  std::set<arch::Capability> capabilities;
  for (const arch::Gpu& gpu : arch::gpus()) {
    if (gpu.architecture->first_cuda <= driver.cuda) capabilities.insert(gpu.capability());
  }
  std::vector<arch::Gpu> gpus;
  for (const arch::Capability capability : capabilities)
    gpus.push_back(arch::find_gpu(arch::Target{capability}.real_name()));
  return gpus;
}

// Null if the driver refuses.
const Image* chosen_for(const Fatbin& fatbin, const arch::Gpu& gpu, const arch::Driver& driver) {
  const Choice choice = choose_image(fatbin, {gpu.capability(), driver.ptx});
  return choice.refusal == Refusal::none ? choice.image : nullptr;
}

bool has_ptx(const Fatbin& fatbin) {
  return std::ranges::count(fatbin, ImageKind::ptx, &Image::kind) != 0;
}

// A guess from the headers alone. It spares us the opening of each cubin of a large library.
bool lists_ptx_of(const Fatbin& fatbin, const Image& chosen) {
  return std::ranges::any_of(fatbin, [&](const Image& image) {
    return image.kind == ImageKind::ptx && is_source_of(image.target, chosen.target);
  });
}

}  // namespace

std::vector<arch::Gpu> faithful_gpus(std::span<const Fatbin> fatbins, const arch::Driver& driver) {
  std::vector<arch::Gpu> gpus = candidates(driver);
  std::erase_if(gpus, [&](const arch::Gpu& gpu) {
    return std::ranges::any_of(fatbins, [&](const Fatbin& fatbin) {
      const Image* chosen = chosen_for(fatbin, gpu, driver);
      return !chosen || (chosen->kind == ImageKind::cubin && !has_ptx_of(fatbin, *chosen));
    });
  });
  return gpus;
}

std::optional<arch::Gpu> gpu_in_place_of(const arch::Gpu& usual, std::span<const Fatbin> fatbins,
                                         const arch::Driver& driver) {
  const auto is_doubtful = [&](const Fatbin& fatbin) {
    const Image* chosen = chosen_for(fatbin, usual, driver);
    return chosen && has_ptx(fatbin) && !lists_ptx_of(fatbin, *chosen);
  };
  const auto lacks_ptx = [&](const Fatbin& fatbin) {
    return is_doubtful(fatbin) && !has_ptx_of(fatbin, *chosen_for(fatbin, usual, driver)) &&
           !is_device_runtime(fatbin);
  };
  if (std::ranges::none_of(fatbins, lacks_ptx)) return std::nullopt;

  for (const arch::Gpu& gpu : candidates(driver)) {
    bool is_built_for = false;
    const auto suits = [&](const Fatbin& fatbin) {
      if (!chosen_for(fatbin, usual, driver)) return true;
      const Image* chosen = chosen_for(fatbin, gpu, driver);
      if (!chosen || !has_ptx(fatbin)) return chosen != nullptr;
      if (!lists_ptx_of(fatbin, *chosen))
        return has_ptx_of(fatbin, *chosen) || is_device_runtime(fatbin);
      is_built_for |= chosen->kind == ImageKind::cubin && is_doubtful(fatbin);
      return true;
    };
    if (std::ranges::all_of(fatbins, suits) && is_built_for) return gpu;
  }
  return std::nullopt;
}

}  // namespace softwarp::binary

#include "device/base/gpu_choice.h"

#include <fmt/core.h>

#include <atomic>
#include <mutex>
#include <set>

#include "binary/faithful.h"
#include "support/environment.h"
#include "support/host/stack.h"
#include "support/message.h"

namespace softwarp::device {
namespace {

std::atomic<bool> has_chosen{false};  // so the child of a later fork needs no lock
std::mutex mutex;

std::set<const void*>& wrappers() {
  static auto* const instance = new std::set<const void*>;
  return *instance;
}

std::vector<binary::Fatbin> read_program_code() {
  std::vector<binary::Fatbin> fatbins;
  for (const void* address : wrappers()) {
    const auto& wrapper = *static_cast<const binary::FatbinWrapper*>(address);
    if (wrapper.magic != binary::kWrapperMagic) continue;
    std::vector<binary::Fatbin> parts = binary::read_link_inputs(wrapper);
    if (parts.empty()) parts.push_back(binary::read_fatbin(binary::fatbin_at(wrapper.fatbin)));
    fatbins.insert(fatbins.end(), parts.begin(), parts.end());
  }
  return fatbins;
}

}  // namespace

void add_program_code(const void* wrapper) {
  if (has_chosen || wrapper == nullptr) return;
  const std::lock_guard lock(mutex);
  wrappers().insert(wrapper);
}

void remove_program_code(const void* wrapper) {
  if (has_chosen) return;
  const std::lock_guard lock(mutex);
  wrappers().erase(wrapper);
}

void disregard_program_code(std::string_view path_part) {
  if (has_chosen) return;
  const std::lock_guard lock(mutex);
  std::erase_if(wrappers(), [&](const void* wrapper) {
    const auto place = host::locate(reinterpret_cast<uintptr_t>(wrapper));
    return place && place->module.find(path_part) != std::string::npos;
  });
}

arch::Gpu choose_gpu(const arch::Driver& driver, bool may_differ) {
  arch::Gpu gpu = arch::gpu_from_environment();
  const std::lock_guard lock(mutex);
  try {
    const bool is_open = may_differ && variable("SOFTWARP_GPU").empty();
    if (auto other =
            is_open ? binary::gpu_in_place_of(gpu, read_program_code(), driver) : std::nullopt) {
      say_once(
          fmt::format("running as the {} (--gpu {}), since the program lacks the PTX of what "
                      "the {} would run.",
                      other->product, other->id, gpu.product));
      gpu = std::move(*other);
    }
  } catch (const binary::FormatError&) {  // NOLINT(bugprone-empty-catch): its first use will say so
  }
  has_chosen = true;
  return gpu;
}

}  // namespace softwarp::device

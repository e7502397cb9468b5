#include "device/base/settings.h"

#include <fmt/core.h>

#include <strings.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <stdexcept>

#include "device/base/device.h"
#include "device/base/error.h"
#include "device/base/gpu_choice.h"
#include "support/environment.h"
#include "support/message.h"

namespace softwarp::device {
namespace {

// Consumes the digits at the start of `text`.
std::optional<uint64_t> read_number(std::string_view& text) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.data());
  return number;
}

int read_gpu_count() {
  const std::string value = variable("SOFTWARP_GPUS");
  std::string_view text = value;
  if (text.empty()) return 1;
  const auto count = read_number(text);
  if (!count || !text.empty() || *count > kMaxDevices) {
    throw std::runtime_error(fmt::format("SOFTWARP_GPUS must be from 0 to {}", kMaxDevices));
  }
  return static_cast<int>(*count);
}

uint64_t read_memory_limit() {
  const std::string value = variable("SOFTWARP_MEMORY_LIMIT");
  std::string_view text = value;
  if (text.empty()) return UINT64_MAX;
  const auto number = read_number(text);
  const size_t unit = text.empty() ? 0 : std::string_view("BKMGT").find(std::toupper(text[0]));
  const std::string_view rest = text.substr(std::min<size_t>(1, text.size()));
  if (!number || *number == 0 || unit == std::string_view::npos ||
      !(rest.empty() || rest == "B" || rest == "iB") || *number > UINT64_MAX >> (10 * unit)) {
    throw std::runtime_error("SOFTWARP_MEMORY_LIMIT must be a size, such as 512M or 4G");
  }
  return *number << (10 * unit);
}

Settings read_settings() {
  Settings result{.driver = arch::driver_from_environment(), .gpu_count = read_gpu_count()};
  result.launches_block = variable("CUDA_LAUNCH_BLOCKING") == "1";
  result.forces_ptx = variable("CUDA_FORCE_PTX_JIT") == "1" || variable("CUDA_FORCE_JIT") == "1";
  result.forbids_ptx =
      variable("CUDA_DISABLE_PTX_JIT") == "1" || variable("CUDA_DISABLE_JIT") == "1";
  result.allows_other_ptx = variable("SOFTWARP_OTHER_PTX") == "1";
  result.loads_eagerly = strcasecmp(variable("CUDA_MODULE_LOADING").c_str(), "eager") == 0;
  result.gpu = choose_gpu(result.driver, !result.allows_other_ptx && !result.forces_ptx);
  result.total_memory = std::min(result.gpu.memory_bytes, read_memory_limit());
  return result;
}

std::optional<int> device_named(std::string_view entry, int gpu_count) {
  entry.remove_prefix(std::min(entry.find_first_not_of(' '), entry.size()));
  if (entry.starts_with("GPU-") || entry.starts_with("MIG-")) {
    std::optional<int> match;
    for (int index = 0; index < gpu_count; ++index) {
      if (!uuid_text(index).substr(4).starts_with(entry.substr(4))) continue;
      if (match) return std::nullopt;
      match = index;
    }
    return match;
  }
  const auto index = read_number(entry);
  if (!index || *index >= static_cast<uint64_t>(gpu_count)) return std::nullopt;
  return static_cast<int>(*index);
}

}  // namespace

const Settings& settings() {
  static const Settings* const instance = [] {
    try {
      return new Settings(read_settings());
    } catch (const std::runtime_error& error) {
      say_once(error.what());
      fail(CUDA_ERROR_NO_DEVICE);
    }
  }();
  return *instance;
}

std::array<uint8_t, 16> uuid_of(int physical_index) {
  // The index comes first, so that a short prefix names one device.
  const auto index = static_cast<uint8_t>(physical_index);
  return {index, 's', 'o', 'f', 't', 'w', 'a', 'r', 'p', 0, 0, 0, 0, 0, 0, index};
}

std::string uuid_text(int physical_index) {
  std::string text = "GPU";
  const auto bytes = uuid_of(physical_index);
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", bytes[i]);
  }
  return text;
}

std::vector<int> select_devices(std::string_view list, int gpu_count) {
  std::vector<int> selected;
  while (!list.empty()) {
    const std::string_view entry = list.substr(0, list.find(','));
    list.remove_prefix(std::min(entry.size() + 1, list.size()));
    const auto index = device_named(entry, gpu_count);
    if (!index) break;
    require(std::ranges::find(selected, *index) == selected.end(), CUDA_ERROR_INVALID_DEVICE);
    selected.push_back(*index);
  }
  return selected;
}

std::vector<int> visible_devices() {
  const Settings& machine = settings();
  if (machine.driver.cuda < machine.gpu.architecture->first_cuda) {
    say_once(fmt::format(
        "driver {} is too old for the {}, so it finds no device. Choose a driver "
        "for CUDA {} or later with --driver.",
        machine.driver.version, machine.gpu.product, machine.gpu.architecture->first_cuda.name()));
    return {};
  }
  if (const char* list = std::getenv("CUDA_VISIBLE_DEVICES")) {
    return select_devices(list, machine.gpu_count);
  }
  std::vector<int> all(machine.gpu_count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace softwarp::device

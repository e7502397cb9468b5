#include "support/host/hardware.h"

#include <filesystem>
#include <fstream>

namespace softwarp::host {
namespace {

namespace fs = std::filesystem;

std::string first_line_of(const fs::path& path) {
  std::ifstream file(path);
  std::string line;
  std::getline(file, line);
  return line;
}

}  // namespace

int count_graphics_cards(std::string_view vendor) {
  constexpr std::string_view kDisplayClass = "0x03";
  int count = 0;
  std::error_code ignored;
  for (const auto& device : fs::directory_iterator("/sys/bus/pci/devices", ignored))
    count += first_line_of(device.path() / "vendor") == vendor &&
             first_line_of(device.path() / "class").starts_with(kDisplayClass);
  return count;
}

std::optional<std::string> kernel_module_version(const std::string& name) {
  const fs::path folder = "/sys/module/" + name;
  std::error_code ignored;
  if (!fs::exists(folder, ignored)) return std::nullopt;
  return first_line_of(folder / "version");
}

}  // namespace softwarp::host

// The machine's cards, and the drivers in its kernel.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace softwarp::host {

// On the PCI bus. A vendor is written like "0x10de".
int count_graphics_cards(std::string_view vendor);

// Nothing if the module is not loaded, and empty if it names no version.
std::optional<std::string> kernel_module_version(const std::string& name);

}  // namespace softwarp::host

#include "ptx/special_registers.h"

#include <charconv>

namespace softwarp::ptx {
namespace {

struct Series {
  std::string_view prefix, suffix;
  uint32_t count;
  SpecialRegister which;
};

constexpr Series kSeries[] = {
    {"%envreg", "", 32, SpecialRegister::envreg},
    {"%pm", "", 8, SpecialRegister::pm},
    {"%pm", "_64", 8, SpecialRegister::pm_64},
    {"%reserved_smem_offset_", "", 2, SpecialRegister::reserved_smem_offset_},
};

}  // namespace

std::optional<SpecialName> find_special_register(std::string_view name) {
  if (!name.starts_with('%')) return std::nullopt;
  for (const Series& series : kSeries) {
    if (name == kSpecialRegisters[static_cast<uint8_t>(series.which)].name) return std::nullopt;
    if (!name.starts_with(series.prefix)) continue;
    uint32_t number = 0;
    const char* end = name.data() + name.size();
    const auto [rest, error] = std::from_chars(name.data() + series.prefix.size(), end, number);
    if (error == std::errc{} && std::string_view(rest, end) == series.suffix &&
        number < series.count) {
      return SpecialName{series.which, number};
    }
  }
  uint8_t index = 0;
  for (const SpecialRegisterRow& row : kSpecialRegisters) {
    if (row.name == name) return SpecialName{static_cast<SpecialRegister>(index)};
    ++index;
  }
  return std::nullopt;
}

}  // namespace softwarp::ptx

#include "arch/gpu_file.h"

#include <nlohmann/json.hpp>
#include <stdexcept>

#include "support/text_file.h"

namespace softwarp::arch {

bool names_gpu_file(std::string_view name) {
  return has_ending(name, {".json"}) || name.find('/') != std::string_view::npos;
}

Row read_gpu_file(const std::string& path) {
  constexpr std::size_t kMostMiB = 1;
  nlohmann::json description;
  try {
    description = nlohmann::json::parse(read_text_file(path, kMostMiB));
  } catch (const nlohmann::json::exception& error) {
    throw std::runtime_error(std::string("it is not valid JSON: ") + error.what());
  }
  if (!description.is_object()) throw std::runtime_error("it must hold one JSON object");
  Row row;
  for (const auto& [key, value] : description.items()) {
    if (value.is_structured()) continue;  // room for notes and measurements
    row.cells[key] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return row;
}

}  // namespace softwarp::arch

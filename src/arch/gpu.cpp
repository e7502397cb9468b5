#include "arch/gpu.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <stdexcept>

#include "arch/gpu_file.h"
#include "arch/table.h"

namespace softwarp::arch {
namespace {

constexpr std::string_view kProducts =
#include "gpus.tsv.inc"
    ;
constexpr std::string_view kMigProfiles =
#include "mig.tsv.inc"
    ;

constexpr int kMemorySlices = 8;
constexpr double kMebibyte = 1 << 20;

struct Range {
  std::string_view column;
  double least, most;
};

// What a description file may say.
constexpr Range kRanges[] = {
    {"sms", 1, 4096},          {"clock_mhz", 1, 100000},        {"memory_mib", 1, 1 << 20},
    {"memory_gb", 1, 1 << 10}, {"memory_clock_mhz", 1, 100000}, {"bus_bits", 1, 1 << 16},
    {"bandwidth_gbs", 1, 1e6}, {"l2_kib", 1, 1 << 20},          {"nvlink_gbs", 0, 1e6},
    {"mig_instances", 0, 7},
};

// Fills the cells that are not published, and returns their columns.
std::vector<std::string> estimate_missing(Row& row, std::span<const Row> all,
                                          const Gpu* predecessor) {
  std::vector<std::string> estimated;
  const auto fill = [&](const char* column, const std::string& value) {
    if (row.has(column)) return;
    row.cells[column] = value;
    estimated.emplace_back(column);
  };
  fill("device_name", "NVIDIA " + row.text("product"));
  fill("memory_mib", std::to_string(row.integer("memory_gb") * 1000));
  for (const char* column : {"sms", "clock_mhz", "bus_bits", "l2_kib"})
    for (const Row& other : all)
      if (other.text("capability") == row.text("capability") && other.has(column))
        fill(column, other.text(column));
  if (predecessor != nullptr && !row.has("memory_clock_mhz"))
    fill("bandwidth_gbs", fmt::format("{}", predecessor->bandwidth_gbs));
  // Bandwidth is twice the memory clock times the bus width.
  fill("memory_clock_mhz",
       fmt::format("{:.0f}", row.number("bandwidth_gbs") * 4000 / row.number("bus_bits")));
  return estimated;
}

void apply_cells(const Row& row, Gpu& gpu) {
  const auto given = [&](const char* column) { return row.cells.contains(column); };
  if (given("id")) gpu.id = row.text("id");
  if (given("product")) gpu.product = row.text("product");
  if (given("device_name")) gpu.device_name = row.text("device_name");
  if (given("capability"))
    gpu.architecture = find_architecture(known_target(row.text("capability")).capability);
  if (given("sms")) gpu.sms = row.integer("sms");
  if (given("clock_mhz")) gpu.clock_mhz = row.integer("clock_mhz");
  if (given("memory_gb"))
    gpu.memory_bytes = static_cast<std::uint64_t>(row.number("memory_gb") * 1024 * kMebibyte);
  if (given("memory_mib"))
    gpu.memory_bytes = static_cast<std::uint64_t>(row.number("memory_mib") * kMebibyte);
  if (given("memory_clock_mhz")) gpu.memory_clock_mhz = row.integer("memory_clock_mhz");
  if (given("bus_bits")) gpu.bus_bits = row.integer("bus_bits");
  if (given("bandwidth_gbs")) gpu.bandwidth_gbs = row.number("bandwidth_gbs");
  if (given("l2_kib")) gpu.l2_bytes = row.integer("l2_kib") * 1024;
  if (given("nvlink_gbs")) gpu.nvlink_gbs = row.number("nvlink_gbs");
  if (given("mig_instances")) gpu.mig_instances = row.integer("mig_instances");
}

std::vector<Gpu> read_products() {
  std::vector<Row> rows = read_table(kProducts);
  std::vector<Gpu> products;
  for (Row& row : rows) {
    Gpu gpu;
    gpu.estimated = estimate_missing(row, rows, products.empty() ? nullptr : &products.back());
    apply_cells(row, gpu);
    gpu.integrated = gpu.id.starts_with("jetson") || gpu.id == "gb10";
    gpu.ecc = !gpu.integrated && !gpu.product.starts_with("GeForce");
    products.push_back(std::move(gpu));
  }
  return products;
}

// "RTX-4090" and "rtx4090" are one name.
std::string normalised(std::string_view name) {
  std::string result;
  for (const unsigned char c : name)
    if (c != '-' && c != ' ') result += static_cast<char>(std::tolower(c));
  return result;
}

// A product of this capability: a data-centre card with published figures, if there is one.
// A capability without a product borrows the figures of the one before it.
Gpu gpu_for_target(Target target) {
  const Gpu* best = nullptr;
  for (const Gpu& gpu : gpus()) {
    if (gpu.capability() > target.capability) break;
    const bool keeps_place = best && best->capability() == gpu.capability() &&
                             (best->id == kDefaultGpu || (best->ecc && !gpu.ecc) ||
                              best->estimated.size() < gpu.estimated.size());
    if (!keeps_place) best = &gpu;
  }
  Gpu gpu = best ? *best : gpus().front();
  if (gpu.capability() != target.capability) {
    gpu.architecture = find_architecture(target.capability);
    gpu.id = Target{target.capability}.real_name();
    gpu.product = gpu.device_name = "Generic " + gpu.id;
    gpu.estimated = {"sms", "clock_mhz", "memory_mib", "bus_bits", "bandwidth_gbs", "l2_kib"};
  }
  return gpu;
}

Gpu find_product(std::string_view name) {
  for (const Gpu& gpu : gpus())
    if (normalised(gpu.id) == normalised(name)) return gpu;
  if (parse_target(name)) return gpu_for_target(known_target(name));
  throw std::runtime_error(fmt::format(
      "there is no GPU '{}': give an id from `softwarp gpus`, a target such as sm_86, or the path "
      "of a JSON description",
      name));
}

Gpu find_listed(std::string_view name) {
  const std::size_t colon = name.find(':');
  Gpu gpu = find_product(name.substr(0, colon));
  if (colon == std::string_view::npos) return gpu;
  std::string profiles;
  for (const Gpu& instance : mig_instances(gpu)) {
    if (instance.mig_profile == name.substr(colon + 1)) return instance;
    profiles += (profiles.empty() ? "" : ", ") + instance.mig_profile;
  }
  throw std::runtime_error(fmt::format(
      "{} has no MIG profile '{}': {}", gpu.id, name.substr(colon + 1),
      profiles.empty() ? "Softwarp has those of a100, a100-40gb and h100" : "it has " + profiles));
}

void check_description(const Row& row) {
  constexpr std::string_view kTexts[] = {"base",        "id",         "product",
                                         "device_name", "capability", "source"};
  for (const auto& [column, value] : row.cells) {
    if (std::ranges::find(kTexts, column) != std::end(kTexts)) continue;
    const Range* range = std::ranges::find(kRanges, column, &Range::column);
    if (range == std::end(kRanges))
      throw std::runtime_error(fmt::format("'{}' is not a property of a GPU", column));
    const double number = row.number(column);
    const bool is_number = value.find_first_not_of("0123456789.e+") == std::string::npos;
    if (!is_number || number < range->least || number > range->most)
      throw std::runtime_error(fmt::format("'{}' must be a number from {} to {}, not {}", column,
                                           range->least, range->most, value));
  }
  if (!row.cells.contains("base") && !row.cells.contains("capability"))
    throw std::runtime_error(
        R"(it needs a "base", such as "a100", or a "capability", such as 8.6)");
}

Gpu described_gpu(const std::string& path) try {
  const Row row = read_gpu_file(path);
  check_description(row);
  Gpu gpu = find_listed(row.text(row.cells.contains("base") ? "base" : "capability"));
  apply_cells(row, gpu);
  std::erase_if(gpu.estimated, [&](const std::string& key) { return row.cells.contains(key); });
  gpu.id = path;
  return gpu;
} catch (const std::runtime_error& error) {
  throw std::runtime_error(
      fmt::format("cannot use the GPU description {}: {}", path, error.what()));
}

}  // namespace

std::span<const Gpu> gpus() {
  // Never destroyed: kernels may still run while the program exits.
  static const auto* const all = new std::vector<Gpu>(read_products());
  return *all;
}

std::vector<Gpu> mig_instances(const Gpu& gpu) {
  std::vector<Gpu> instances;
  for (const Row& row : read_table(kMigProfiles)) {
    if (row.text("gpu") != gpu.id) continue;
    Gpu& instance = instances.emplace_back(gpu);
    const int slices = row.integer("memory_slices");
    instance.mig_profile = row.text("profile");
    instance.id += ":" + instance.mig_profile;
    instance.product += " MIG " + instance.mig_profile;
    instance.device_name += " MIG " + instance.mig_profile;
    instance.sms = row.integer("sms");
    instance.memory_bytes = static_cast<std::uint64_t>(row.number("memory_gib") * 1024) << 20;
    instance.bus_bits = gpu.bus_bits / kMemorySlices * slices;
    instance.bandwidth_gbs = gpu.bandwidth_gbs / kMemorySlices * slices;
    instance.l2_bytes = gpu.l2_bytes / kMemorySlices * slices;
    instance.nvlink_gbs = 0;
    instance.mig_instances = 0;
  }
  return instances;
}

Gpu find_gpu(std::string_view name) {
  return names_gpu_file(name) ? described_gpu(std::string(name)) : find_listed(name);
}

Gpu gpu_from_environment() {
  const char* name = std::getenv("SOFTWARP_GPU");
  return find_gpu(name && *name ? name : kDefaultGpu);
}

}  // namespace softwarp::arch

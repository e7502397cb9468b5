// The nvidia-smi that scripts find under `softwarp run`: the plain table, -L and --query-gpu.
#include <fmt/core.h>
#include <getopt.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <ranges>
#include <string>
#include <vector>

#include "api/management/facts.h"
#include "device/base/error.h"

namespace softwarp::api {
namespace {

using device::settings;
using Texts = std::vector<std::string>;

// The exit statuses of NVIDIA's program.
constexpr int kInvalidArgument = 2;
constexpr int kNotFound = 6;
constexpr int kDriverNotLoaded = 9;

constexpr const char* kUsage =
    "Softwarp's nvidia-smi describes the virtual GPUs of `softwarp run`.\n\n"
    "  nvidia-smi [-i ID,...]        a table\n"
    "  nvidia-smi -L                 one line for each GPU\n"
    "  nvidia-smi --query-gpu=FIELD,... --format=csv[,noheader][,nounits] [-i ID,...]\n"
    "  nvidia-smi --help-query-gpu   the fields\n"
    "  nvidia-smi --version\n";

struct Refusal {
  int status;
  std::string message;
};

struct Field {
  Texts names;  // the first is the heading
  std::string value;
  std::string unit;
};

Texts split(std::string_view list) {
  Texts items;
  for (const auto part : std::views::split(list, ',')) {
    std::erase(items.emplace_back(part.begin(), part.end()), ' ');
  }
  return items;
}

std::string now(const char* format) {
  char text[64];
  const std::time_t time = std::time(nullptr);
  return {text, std::strftime(text, sizeof text, format, std::localtime(&time))};
}

uint64_t mebibytes() { return settings().total_memory >> 20; }

// A field without a value is one that only hardware could report. Each process has virtual GPUs of
// its own, so those of this one are empty.
std::vector<Field> fields_of(int index) {
  using std::to_string;
  const arch::Gpu& gpu = settings().gpu;
  const std::string mig = gpu.mig_instances > 0 ? "Disabled" : "";
  const std::string ecc = gpu.ecc ? "Enabled" : "";
  return {
      {{"timestamp"}, now("%Y/%m/%d %H:%M:%S.000")},
      {{"driver_version"}, settings().driver.version},
      {{"count"}, to_string(settings().gpu_count)},
      {{"index"}, to_string(index)},
      {{"name", "gpu_name"}, gpu.device_name},
      {{"uuid", "gpu_uuid"}, device::uuid_text(index)},
      {{"compute_cap"}, fmt::format("{}.{}", gpu.architecture->major(), gpu.architecture->minor())},
      {{"pci.bus_id", "gpu_bus_id"}, bus_id_of(index)},
      {{"pci.domain"}, "0x0000"},
      {{"pci.bus"}, fmt::format("0x{:02X}", index + 1)},
      {{"pci.device"}, "0x00"},
      {{"memory.total"}, to_string(mebibytes()), "MiB"},
      {{"memory.free"}, to_string(mebibytes()), "MiB"},
      {{"memory.used"}, "0", "MiB"},
      {{"memory.reserved"}, "0", "MiB"},
      {{"clocks.max.sm"}, to_string(gpu.clock_mhz), "MHz"},
      {{"clocks.max.graphics", "clocks.max.gr"}, to_string(gpu.clock_mhz), "MHz"},
      {{"clocks.max.memory", "clocks.max.mem"}, to_string(gpu.memory_clock_mhz), "MHz"},
      {{"compute_mode"}, "Default"},
      {{"persistence_mode"}, "Disabled"},
      {{"display_mode"}, "Disabled"},
      {{"display_active"}, "Disabled"},
      {{"mig.mode.current"}, mig},
      {{"mig.mode.pending"}, mig},
      {{"ecc.mode.current"}, ecc},
      {{"ecc.mode.pending"}, ecc},
      {{"serial", "gpu_serial"}},
      {{"vbios_version"}},
      {{"pci.device_id"}},
      {{"pci.sub_device_id"}},
      {{"pcie.link.gen.current"}},
      {{"pcie.link.gen.max"}},
      {{"pcie.link.width.current"}},
      {{"pcie.link.width.max"}},
      {{"pstate"}},
      {{"temperature.gpu"}},
      {{"temperature.memory"}},
      {{"fan.speed"}, "", "%"},
      {{"utilization.gpu"}, "", "%"},
      {{"utilization.memory"}, "", "%"},
      {{"power.draw"}, "", "W"},
      {{"power.limit"}, "", "W"},
      {{"power.default_limit"}, "", "W"},
      {{"power.min_limit"}, "", "W"},
      {{"power.max_limit"}, "", "W"},
      {{"enforced.power.limit"}, "", "W"},
      {{"clocks.current.sm", "clocks.sm"}, "", "MHz"},
      {{"clocks.current.graphics", "clocks.gr"}, "", "MHz"},
      {{"clocks.current.memory", "clocks.mem"}, "", "MHz"},
  };
}

std::vector<Field> chosen_fields(int index, const Texts& names) {
  const std::vector<Field> all = fields_of(index);
  std::vector<Field> chosen;
  for (const std::string& name : names) {
    const auto found = std::ranges::find_if(
        all, [&](const Field& field) { return std::ranges::count(field.names, name) > 0; });
    if (found == all.end()) {
      throw Refusal{kInvalidArgument,
                    fmt::format("Field \"{}\" is not a valid field to query.", name)};
    }
    chosen.push_back(*found);
  }
  return chosen;
}

template <class Cell>
void print_row(const std::vector<Field>& fields, Cell cell) {
  std::string row;
  for (const Field& field : fields) row += (row.empty() ? "" : ", ") + cell(field);
  std::puts(row.c_str());
}

void print_query(const std::vector<int>& gpus, const Texts& names, const Texts& format) {
  const auto has = [&](const char* word) { return std::ranges::count(format, word) > 0; };
  for (const std::string& word : format) {
    if (word == "csv" || word == "noheader" || word == "nounits") continue;
    throw Refusal{kInvalidArgument,
                  fmt::format("\"{}\" is not a format: use csv, noheader and nounits.", word)};
  }
  const std::vector<Field> headings = chosen_fields(0, names);
  if (!has("noheader")) {
    print_row(headings, [](const Field& field) {
      return field.names[0] + (field.unit.empty() ? "" : " [" + field.unit + "]");
    });
  }
  for (const int index : gpus) {
    print_row(chosen_fields(index, names), [&](const Field& field) -> std::string {
      if (field.value.empty()) return "[N/A]";
      return field.unit.empty() || has("nounits") ? field.value : field.value + " " + field.unit;
    });
  }
}

void print_table(const std::vector<int>& gpus) {
  const auto rule = [] { fmt::print("+{:-<89}+\n", ""); };
  const auto line = [](const std::string& text) { fmt::print("| {:<87} |\n", text); };
  const auto row = [&](const auto& index, const std::string& name, const std::string& bus,
                       const std::string& memory) {
    line(fmt::format("{:>3}  {:<39} | {:<16} | {:>21}", index, name, bus, memory));
  };
  std::puts(now("%a %b %e %H:%M:%S %Y").c_str());
  rule();
  line(fmt::format("NVIDIA-SMI {0} (Softwarp)     Driver Version: {0}     CUDA Version: {1}",
                   settings().driver.version, settings().driver.cuda.name()));
  rule();
  row("GPU", "Name", "Bus-Id", "Memory-Usage");
  fmt::print("|{:=<89}|\n", "");
  for (const int index : gpus) {
    row(index, settings().gpu.device_name, bus_id_of(index),
        fmt::format("0MiB / {}MiB", mebibytes()));
  }
  rule();
  line("These GPUs are virtual: Softwarp runs their kernels on the CPU. They have no sensors.");
  rule();
}

// All of them if there are no names.
std::vector<int> chosen_gpus(const Texts& names) {
  std::vector<int> gpus;
  for (int index = 0; index < settings().gpu_count; ++index) {
    const auto is_named = [&](const std::string& name) {
      return name == std::to_string(index) || find_gpu_index(name) == index;
    };
    if (names.empty() || std::ranges::any_of(names, is_named)) gpus.push_back(index);
  }
  if (gpus.empty()) throw Refusal{kNotFound, "No devices were found"};
  return gpus;
}

void run(int argc, char** argv) {
  const option options[] = {{"list-gpus", no_argument, nullptr, 'L'},
                            {"id", required_argument, nullptr, 'i'},
                            {"query-gpu", required_argument, nullptr, 'Q'},
                            {"format", required_argument, nullptr, 'F'},
                            {"help", no_argument, nullptr, 'h'},
                            {"help-query-gpu", no_argument, nullptr, 'H'},
                            {"version", no_argument, nullptr, 'V'},
                            {}};
  int action = 0;
  Texts ids;
  Texts fields;
  Texts format;
  for (int letter = 0; (letter = getopt_long(argc, argv, "Li:h", options, nullptr)) != -1;) {
    if (letter == '?') throw Refusal{kInvalidArgument, kUsage};
    if (letter == 'i') ids = split(optarg);
    if (letter == 'F') format = split(optarg);
    if (letter == 'Q') fields = split(optarg);
    if (letter != 'i' && letter != 'F') action = letter;
  }
  if (optind < argc) throw Refusal{kInvalidArgument, kUsage};

  switch (action) {
    case 'h':
      std::fputs(kUsage, stdout);
      break;
    case 'H':
      for (const Field& field : fields_of(0)) std::puts(field.names[0].c_str());
      break;
    case 'V':
      fmt::print(
          "NVIDIA-SMI version  : {0} (Softwarp)\nDRIVER version      : {0}\n"
          "CUDA Version        : {1}\n",
          settings().driver.version, settings().driver.cuda.name());
      break;
    case 'L':
      for (const int index : chosen_gpus(ids)) {
        fmt::print("GPU {}: {} (UUID: {})\n", index, settings().gpu.device_name,
                   device::uuid_text(index));
      }
      break;
    case 'Q':
      print_query(chosen_gpus(ids), fields, format);
      break;
    default:
      print_table(chosen_gpus(ids));
  }
}

}  // namespace
}  // namespace softwarp::api

int main(int argc, char** argv) {
  try {
    softwarp::api::run(argc, argv);
    return 0;
  } catch (const softwarp::api::Refusal& refusal) {
    std::puts(refusal.message.c_str());
    return refusal.status;
  } catch (const softwarp::device::Error&) {
    return softwarp::api::kDriverNotLoaded;  // the cause has been said
  }
}

// GPU descriptions with measurements: `softwarp probe` writes them, and the time model reads them.
#include <cmath>

#include "arch/gpu_file.h"
#include "profile/probe/probe.h"
#include "profile/report/json.h"
#include "support/file.h"

namespace softwarp::profile {

std::string description_json(const ProbedDevice& device) {
  Json description = {{"product", device.name},
                      {"device_name", device.name},
                      {"capability", arch::capability_name(device.capability)},
                      {"source", "probe"}};
  // What the driver does not know is left to the defaults of the capability.
  const auto set = [&](const char* key, double value) {
    if (value >= 1) description[key] = std::llround(value);
  };
  set("sms", device.sms);
  set("clock_mhz", device.clock_mhz);
  set("memory_mib", device.memory_bytes >> 20);
  set("memory_clock_mhz", device.memory_clock_mhz);
  set("bus_bits", device.bus_bits);
  set("bandwidth_gbs", device.memory_clock_mhz / 4000.0 * device.bus_bits);
  set("l2_kib", device.l2_bytes / 1024.0);
  Json& measured = description["measured"] = {{"virtual", device.is_virtual}};
  for (const Figure& figure : device.figures)
    measured[figure.key] = std::round(figure.value * 10) / 10;
  return description.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Machine measured_machine(const arch::Gpu& gpu) {
  Machine machine(gpu);
  // The id of a described GPU is the path of its file.
  if (!arch::names_gpu_file(gpu.id)) return machine;
  const Json measured = Json::parse(read_file(gpu.id)).value("measured", Json());
  if (!measured.is_object() || measured.value("virtual", Json()) == true) return machine;
  const auto take = [&](const char* key, double& value) {
    const Json figure = measured.value(key, Json());
    if (figure.is_number() && figure > 0) value = figure;
  };
  take("device_copy_gbs", machine.dram_sustained_bytes_per_ns);
  take("l1_latency_cycles", machine.l1_latency);
  take("l2_latency_cycles", machine.l2_latency);
  take("dram_latency_cycles", machine.dram_latency);
  return machine;
}

}  // namespace softwarp::profile

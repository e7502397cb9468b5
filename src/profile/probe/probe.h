// Measures a device through the driver API.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "arch/target.h"
#include "profile/probe/driver.h"

namespace softwarp::profile {

struct Figure {
  std::string key;  // "l2_latency_cycles"
  std::string label;
  std::string unit;
  double value = 0;
};

struct ProbedDevice {
  std::string name;
  bool is_virtual = false;
  arch::Capability capability = 0;
  int sms = 0;
  int clock_mhz = 0;
  int memory_clock_mhz = 0;
  int bus_bits = 0;
  int l2_bytes = 0;
  uint64_t memory_bytes = 0;
  std::vector<Figure> figures;
};

ProbedDevice identify(const Driver& driver);

// Adds the figures, and passes each to `on_figure` as soon as it is known.
void measure(const Driver& driver, ProbedDevice& device,
             const std::function<void(const Figure&)>& on_figure);

// A GPU description for --gpu, with the figures under "measured".
std::string description_json(const ProbedDevice& device);

}  // namespace softwarp::profile

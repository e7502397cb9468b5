// The part of an instrumented kernel that decides what it logs. It touches no memory.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "check/kernel/dry_run/box.h"
#include "check/kernel/screen/instrument.h"

namespace softwarp::check {

struct Slice {
  std::shared_ptr<engine::Program> program;
  // Their sites follow those of the events. Each logs its operands, one after the other.
  std::vector<Guard> guards;
  std::vector<bool> parameter_bytes;  // that it reads
  bool reads_constants = false;
};

// Gives nothing if an event depends on what the kernel loads, but for parameters and constants.
std::optional<Slice> slice_of(const Instrumented& code);

}  // namespace softwarp::check

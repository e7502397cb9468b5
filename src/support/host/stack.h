// The host program's calls, as addresses and as places in its files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace softwarp::host {

// Return addresses, innermost first.
using Stack = std::vector<std::uintptr_t>;

// The calling thread's, from the frame at `innermost` outwards.
Stack unwind_from(std::uintptr_t innermost);
// The same from a signal handler, for the interrupted instruction.
Stack unwind_interrupted(std::uintptr_t instruction);

struct CodeAddress {
  std::string module;     // the executable or library
  std::uint64_t address;  // as that was linked
};

std::optional<CodeAddress> locate(std::uintptr_t return_address);

}  // namespace softwarp::host

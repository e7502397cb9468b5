// What a PTX instruction costs once ptxas has made machine code of it.
#pragma once

#include <cstdint>
#include <string_view>

#include "profile/measurement.h"

namespace softwarp::profile {

// An opcode with its modifiers, such as "ld.global.nc.v4.f32".
class Opcode {
 public:
  explicit Opcode(std::string_view text) : text_(text) {}

  [[nodiscard]] std::string_view name() const { return text_.substr(0, text_.find('.')); }
  // Whether the name, or a modifier, is one of these words, which spaces separate.
  [[nodiscard]] bool is(std::string_view names) const;
  [[nodiscard]] bool has(std::string_view modifiers) const;
  // The modifier that starts with `letter` and a digit ("m16n8k8", "v4"), or nothing.
  [[nodiscard]] std::string_view numbered(char letter) const;

 private:
  std::string_view text_;
};

struct Cost {
  Counts per_warp;
  Counts per_lane;
  uint32_t latency = 0;  // in cycles, without the wait for global or local memory
};

// Leaves out the counts of f32 and f64 operations, which depend on contraction.
Cost cost_of(Opcode opcode);

}  // namespace softwarp::profile

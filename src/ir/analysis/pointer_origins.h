// What the 64-bit values of a kernel in SSA form are offsets from.
#pragma once

#include <optional>
#include <vector>

#include "ir/analysis/def_use.h"

namespace softwarp::ir {

class PointerOrigins {
 public:
  explicit PointerOrigins(const DefUse& values);

  // The space of a generic address that is certainly the start of its window plus offsets.
  std::optional<Space> window(Value address) const;
  // The offset of the only pointer among the kernel's parameters that went into an address. The
  // address may still lie anywhere.
  std::optional<uint32_t> parameter(Value address) const;

 private:
  static constexpr int64_t kNoParameter = -1, kUnknownParameter = -2;

  // The default is that of a value which nothing has reached yet.
  struct Origin {
    uint8_t spaces = 0;  // a bit each; Generic stands for all that is no address in a window
    int64_t parameter = kNoParameter;

    bool operator==(const Origin&) const = default;
  };

  Origin origin_of(Value value) const;
  uint8_t spaces_of_result(const Instruction& in) const;
  int64_t parameter_of_result(const Kernel& kernel, const Instruction& in, size_t result) const;
  static int64_t either(int64_t a, int64_t b);

  std::vector<Origin> origins_;
  bool has_differences_ = false;
};

}  // namespace softwarp::ir

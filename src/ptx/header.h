// The .version and .target that open a module.
#pragma once

#include <cstdint>
#include <string_view>

namespace softwarp::ptx {

// The newest PTX ISA that we know. Its later minor versions are read too, since they only add to
// it.
inline constexpr uint32_t kNewestVersion = 91;

struct Header {
  uint32_t version = 0;  // 78 for PTX ISA 7.8
  uint32_t sm = 0;       // 90 for sm_90 and sm_90a
  char suffix = 0;       // 'a', 'f' or nothing
  bool debug = false;
  bool has_samplers = false;  // texmode_independent
};

// Reads no further than the header. Throws Error.
Header read_header(std::string_view text);

}  // namespace softwarp::ptx

// Reads little-endian structures from untrusted bytes.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "binary/error.h"

namespace softwarp::binary {

// `what` names the part in the error.
inline std::string_view slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size,
                              const char* what) {
  if (offset > bytes.size() || size > bytes.size() - offset)
    throw FormatError(std::string(what) +
                      " reaches past the end: the data is truncated or damaged");
  return bytes.substr(offset, size);
}

template <typename T>
T read_at(std::string_view bytes, std::uint64_t offset, const char* what) {
  T value;
  std::memcpy(&value, slice(bytes, offset, sizeof value, what).data(), sizeof value);
  return value;
}

inline std::string_view up_to_nul(std::string_view text) { return text.substr(0, text.find('\0')); }

inline std::string_view string_at(std::string_view table, std::uint64_t offset) {
  slice(table, offset, 0, "a name");
  return up_to_nul(table.substr(offset));
}

}  // namespace softwarp::binary

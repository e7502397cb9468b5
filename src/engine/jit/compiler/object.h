// Machine code on its way into an image, from either tier.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/jit/code.h"

namespace softwarp::engine::jit {

inline constexpr const char* kEntryName = "run_warps";

struct Object {
  static constexpr size_t kAlignment = 256;

  // Four bytes that get the distance from themselves to a symbol, plus the addend.
  struct Reference {
    size_t place;
    std::string symbol;
    int64_t addend;
  };

  void align(size_t alignment) { bytes.append(-bytes.size() % alignment, '\0'); }

  std::string bytes;  // with its constants
  std::map<std::string, size_t> symbols;
  std::vector<Reference> references;
};

// Lays the sections of an ELF object out, and resolves the references between them.
Object read_object(std::string_view elf);

// Sets the image's code and entry. An object's own symbols hide those of the others.
void link(std::span<const Object> objects, Image& image);

}  // namespace softwarp::engine::jit

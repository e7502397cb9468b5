// The .texref and .surfref variables of a module. Kernels name one by its address.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <map>
#include <memory>

#include "engine/texture.h"

namespace softwarp::device {

class Module;

// As the program has set it.
struct Reference {
  Module* module = nullptr;  // null for one that cuTexRefCreate made, which no kernel can name
  uint64_t address = 0;
  bool is_surface = false;
  CUarray_format format = CU_AD_FORMAT_FLOAT;
  unsigned channels = 1;
  bool is_bound = false;
  CUDA_RESOURCE_DESC resource{};
  CUDA_TEXTURE_DESC sampling{
      {CU_TR_ADDRESS_MODE_CLAMP, CU_TR_ADDRESS_MODE_CLAMP, CU_TR_ADDRESS_MODE_CLAMP}};
};

// What kernels see of them, by address. A launch keeps those of the moment when it was made.
using BoundReferences = std::map<uint64_t, engine::Texture>;

// Linear memory without texels.
inline engine::Texture unbound_texture(bool is_surface) {
  return {.levels = {{.width = 0}}, .is_surface = is_surface, .is_reference = true};
}

}  // namespace softwarp::device

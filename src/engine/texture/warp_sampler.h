// Reads one texture for a whole warp, in loops over the lanes that compile to vector code.
#pragma once

#include <array>
#include <cstdint>

#include "engine/launch.h"
#include "engine/texture.h"

namespace softwarp::engine {

// Each pointer is to 32 lanes.
struct WarpPoints {
  uint32_t mask = 0;
  uint32_t axes = 0;
  bool are_integers = false;
  const uint32_t* layers = nullptr;              // null without layers
  std::array<const uint32_t*, 3> coordinates{};  // the bits of floats or integers
};

// Gives what Sampler does. False, with nothing done, for mipmaps, cubemaps, sRGB, far or invalid
// coordinates, and an image that is very large or not all in `memory`.
bool sample_warp(const Texture& texture, const Span& memory, const WarpPoints& points,
                 const std::array<uint32_t*, 4>& channels);

}  // namespace softwarp::engine

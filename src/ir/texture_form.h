// What the lowering of a texture or surface instruction tells its intrinsic.
#pragma once

#include <cstdint>

namespace softwarp::ir {

enum class MipChoice : uint32_t { Base, Level, Gradient };
enum class Boundary : uint32_t { Trap, Clamp, Zero };
enum class TextureQuery : uint32_t { Width, Height, Depth, IsTextureReference, IsSurfaceReference };

struct TextureForm {
  uint32_t axes : 2 = 0;
  uint32_t layered : 1 = 0;
  uint32_t cube : 1 = 0;
  uint32_t integer_coordinates : 1 = 0;
  MipChoice mip : 2 = MipChoice::Base;
  uint32_t has_offsets : 1 = 0;
  uint32_t gathers : 1 = 0;
  uint32_t gathered_channel : 2 = 0;
  uint32_t gives_halves : 1 = 0;
  Boundary boundary : 2 = Boundary::Trap;
  uint32_t element_size : 4 = 0;  // of a surface access
  uint32_t elements : 3 = 0;
  uint32_t formatted : 1 = 0;  // x counts texels, and a store converts its channels
  TextureQuery query : 3 = TextureQuery::Width;
  uint32_t unused : 7 = 0;
};

}  // namespace softwarp::ir

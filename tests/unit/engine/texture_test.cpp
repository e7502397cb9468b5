#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "engine/texture/sampler.h"
#include "engine/texture/warp_sampler.h"

namespace softwarp::engine {
namespace {

constexpr uint64_t kAddress = 0x10000;

struct Bytes final : TexelSource {
  const std::byte* find(uint64_t address, uint32_t size) override {
    data.at(address - kAddress + size - 1);
    return &data.at(address - kAddress);
  }
  std::vector<std::byte> data;
};

class Draw {
 public:
  uint32_t below(uint32_t limit) { return random_() % limit; }
  bool coin() { return below(2) == 0; }

  Texture texture(uint32_t axes) {
    Texture texture;
    TexelFormat& format = texture.format;
    format.kind = static_cast<ChannelKind>(below(5));
    const uint32_t sizes = format.is_integer() ? 3 : 2;
    format.channel_size = (format.kind == ChannelKind::Float ? 2 : 1) << below(sizes);
    format.channels = 1 << below(3);
    texture.is_layered = axes < 3 && coin();
    texture.normalized_coordinates = coin();
    texture.filters = !format.is_integer() && coin();
    texture.border = {0.25F, -3, 7, 0.5F};
    for (AddressMode& mode : texture.address_modes) mode = static_cast<AddressMode>(below(4));
    const uint32_t width = 1 + below(9);
    texture.levels = {{kAddress, uint64_t{width + below(3)} * format.size(), width,
                       axes > 1 ? 1 + below(5) : 1,
                       axes > 2 || texture.is_layered ? 1 + below(4) : 1}};
    return texture;
  }

 private:
  std::mt19937 random_{7};
};

TEST(WarpSampler, AgreesWithTheGeneralOne) {
  Draw draw;
  for (int round = 0; round < 1500; ++round) {
    WarpPoints points{draw.below(~0U) | 1, 1 + draw.below(3), draw.below(4) == 0};
    const Texture texture = draw.texture(points.axes);
    Bytes bytes;
    bytes.data.resize(texture.levels[0].address_of(0, 0, texture.levels[0].depth) - kAddress);
    for (std::byte& byte : bytes.data) byte = static_cast<std::byte>(draw.below(256));

    std::array<std::array<uint32_t, 32>, 4> inputs{};
    std::array<std::array<uint32_t, 32>, 4> results{};
    const float range = texture.normalized_coordinates ? 1 : 6;
    for (uint32_t lane = 0; lane < 32; ++lane) {
      inputs[3][lane] = texture.is_layered ? draw.below(6) : 0;
      for (uint32_t axis = 0; axis < points.axes; ++axis) {
        const float at = range * (static_cast<float>(draw.below(3000)) / 1000 - 1);
        inputs[axis][lane] = points.are_integers ? draw.below(8) - 1 : bits_of(at);
        points.coordinates[axis] = inputs[axis].data();
      }
    }
    points.layers = inputs[3].data();
    ASSERT_TRUE(
        sample_warp(texture, {kAddress, bytes.data.size(), bytes.data.data()}, points,
                    {results[0].data(), results[1].data(), results[2].data(), results[3].data()}));

    const Sampler sampler(texture, points.axes, bytes);
    for (uint32_t lane = 0; lane < 32; ++lane) {
      if ((points.mask >> lane & 1) == 0) continue;
      const std::array at{inputs[0][lane], inputs[1][lane], inputs[2][lane]};
      const Texel wanted =
          points.are_integers
              ? sampler.fetch(std::bit_cast<std::array<int32_t, 3>>(at), inputs[3][lane], 0)
              : sampler.sample({.at = std::bit_cast<Vector3>(at), .layer = inputs[3][lane]});
      for (size_t c = 0; c < 4; ++c) {
        const uint32_t got = results[c][lane];
        if (texture.filters && std::isnan(float_of(got)) && std::isnan(float_of(wanted[c])))
          continue;
        ASSERT_EQ(got, wanted[c]) << "round " << round << ", lane " << lane << ", channel " << c;
      }
    }
  }
}

TEST(Sampler, WildCoordinatesStayInsideTheImage) {
  Draw draw;
  const float wild[] = {NAN, INFINITY, -INFINITY, 3e38F, -1e19F, 0, 1e-44F, 0.5F};
  for (int round = 0; round < 3000; ++round) {
    const uint32_t axes = 1 + draw.below(3);
    Texture texture = draw.texture(axes);
    if (axes == 3 && draw.coin()) {
      texture.levels = {{kAddress, 4UL * texture.format.size(), 4, 4, 6}};
      texture.is_cubemap = true;
      texture.is_seamless = draw.coin();
    }
    Bytes bytes;
    bytes.data.resize(texture.levels[0].address_of(0, 0, texture.levels[0].depth) - kAddress);
    TexturePoint point{.layer = draw.below(~0U), .level = wild[draw.below(8)]};
    for (uint32_t axis = 0; axis < axes; ++axis) point.at[axis] = wild[draw.below(8)];
    EXPECT_NO_THROW(Sampler(texture, axes, bytes).sample(point)) << "round " << round;
  }
}

}  // namespace
}  // namespace softwarp::engine

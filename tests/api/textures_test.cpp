// Texture and surface instructions that the recorded programs lack, as PTX defines them.
#include <array>
#include <cstring>
#include <numeric>

#include "fixture.h"

namespace {

using Words = std::array<uint32_t, 4>;

// Two layers of 4 x 3 words, numbered from 0; or only the first.
CUDA_RESOURCE_DESC numbered_array(bool is_layered = false) {
  EXPECT_OK(cudaFree(nullptr));
  const CUDA_ARRAY3D_DESCRIPTOR shape{
      4,
      3,
      is_layered ? 2U : 0U,
      CU_AD_FORMAT_UNSIGNED_INT32,
      1,
      CUDA_ARRAY3D_SURFACE_LDST | (is_layered ? CUDA_ARRAY3D_LAYERED : 0U)};
  CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_ARRAY};
  EXPECT_OK(cuArray3DCreate(&resource.res.array.hArray, &shape));
  std::array<uint32_t, 24> words{};
  std::iota(words.begin(), words.end(), 0);
  const CUDA_MEMCPY3D copy{.srcMemoryType = CU_MEMORYTYPE_HOST,
                           .srcHost = words.data(),
                           .srcPitch = 16,
                           .srcHeight = 3,
                           .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                           .dstArray = resource.res.array.hArray,
                           .WidthInBytes = 16,
                           .Height = 3,
                           .Depth = is_layered ? 2U : 1U};
  EXPECT_OK(cuMemcpy3D(&copy));
  return resource;
}

uint64_t texture(const CUDA_RESOURCE_DESC& resource,
                 const CUDA_RESOURCE_VIEW_DESC* view = nullptr) {
  const CUDA_TEXTURE_DESC sampling{.flags = CU_TRSF_READ_AS_INTEGER};
  CUtexObject object = 0;
  EXPECT_OK(cuTexObjectCreate(&object, &resource, &sampling, view));
  return object;
}

uint64_t surface(const CUDA_RESOURCE_DESC& resource) {
  CUsurfObject object = 0;
  EXPECT_OK(cuSurfObjectCreate(&object, &resource));
  return object;
}

// Queues one warp of `code`, which reads the object in `o` and leaves its results in v0 to v3.
int* start(uint64_t object, const std::string& code) {
  const std::string body = ".reg .b64 o;\n.reg .b32 v<4>;\nmov.b64 o, " + std::to_string(object) +
                           ";\nmov.b32 v0, 0; mov.b32 v1, 0; mov.b32 v2, 0; mov.b32 v3, 0;\n" +
                           code + "\nst.global.v4.b32 [d+16], {v0, v1, v2, v3};";
  int* results = device_zero(32);
  EXPECT_OK(launch(load(ptx("sm_60", body)), results, 1, 32));
  return results + 4;
}

Words finish(const int* results) {
  Words words{};
  EXPECT_OK(cudaMemcpy(words.data(), results, sizeof words, cudaMemcpyDefault));
  return words;
}

Words run(uint64_t object, const std::string& code) { return finish(start(object, code)); }

TEST(Textures, OffsetsViewsAndQueries) {
  on_machine({}, [] {
    const uint64_t flat = texture(numbered_array());
    EXPECT_EQ(run(flat, "tex.2d.v4.u32.f32 {v0, v1, v2, v3}, [o, {0.5, 2.5}], {2, -1};")[0], 6U);
    EXPECT_EQ(run(flat, "tex.2d.v4.u32.s32 {v0, v1, v2, v3}, [o, {3, 2}];")[0], 11U);
    EXPECT_EQ(run(flat, "tld4.r.2d.v4.u32.f32 {v0, v1, v2, v3}, [o, {1.0, 1.0}], {1, 0};"),
              (Words{5, 6, 2, 1}));

    const CUDA_RESOURCE_DESC layers = numbered_array(true);

    const CUDA_RESOURCE_VIEW_DESC last_as_bytes{CU_RES_VIEW_FORMAT_UINT_4X8, 4, 3, 2, 0, 0, 1, 1};
    EXPECT_EQ(run(texture(layers, &last_as_bytes),
                  "tex.a2d.v4.u32.s32 {v0, v1, v2, v3}, [o, {0, 1, 0, 0}];"),
              (Words{13, 0, 0, 0}));
  });
}

TEST(Textures, AQueuedKernelKeepsItsObject) {
  on_machine({}, [] {
    const uint64_t object = texture(numbered_array());
    const CUDA_RESOURCE_DESC other = numbered_array(true);
    const int* results = start(object, "txq.depth.b32 v0, [o]; txq.width.b32 v1, [o];");
    EXPECT_OK(cuTexObjectDestroy(object));
    EXPECT_EQ(cuTexObjectDestroy(object), CUDA_ERROR_INVALID_VALUE);
    texture(other);
    EXPECT_EQ(finish(results), (Words{0, 4, 0, 0}));
  });
}

TEST(Surfaces, ReductionsAndOtherSizes) {
  on_machine({}, [] {
    const uint64_t object = surface(numbered_array());
    run(object,
        "mov.b32 r, %laneid; sured.b.add.2d.u32.trap [o, {0, 1}], r;"
        "sured.b.max.2d.u32.clamp [o, {400, 1}], r; sured.b.or.2d.b32.zero [o, {16, 0}], r;"
        "neg.s32 r, r; sured.b.min.2d.s32.trap [o, {4, 1}], r;");
    EXPECT_EQ(run(object, "suld.b.2d.v4.b32.trap {v0, v1, v2, v3}, [o, {0, 1}];"),
              (Words{4 + 496, 0U - 31, 6, 31}));
    EXPECT_EQ(run(object, "suld.b.2d.b8.trap {v0}, [o, {5, 1}]; suq.width.b32 v1, [o];"),
              (Words{255, 4, 0, 0}));
  });
}

TEST(Surfaces, BadAccessesFaultAndSayWhy) {
  const std::tuple<const char*, cudaError_t, const char*> cases[] = {
      {"sust.b.2d.b32.trap [o, {0, 3}], {v0};", cudaErrorIllegalAddress, "outside a surface"},
      {"sust.b.2d.b32.zero [o, {1, 0}], {v0};", cudaErrorMisalignedAddress, "counts bytes"},
      {"add.s64 o, o, 9; suq.width.b32 v0, [o];", cudaErrorIllegalAddress, "is not a texture"}};
  for (const auto& row : cases) {
    on_machine({}, [&] {
      const auto [code, error, cause] = row;
      testing::internal::CaptureStderr();
      start(surface(numbered_array()), code);
      EXPECT_EQ(cudaDeviceSynchronize(), error);
      EXPECT_NE(testing::internal::GetCapturedStderr().find(cause), std::string::npos) << code;
    });
  }
}

}  // namespace

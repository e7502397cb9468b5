// nvcc: -arch=sm_90 -lcuda
// Which tensor maps the driver agrees to encode.
#include <cuda.h>

#include <cstdio>

struct Request {
  int type = CU_TENSOR_MAP_DATA_TYPE_UINT32, interleave = 0, swizzle = 0, promotion = 0, fill = 0;
  unsigned rank = 3;
  size_t address = 1 << 20, misalignment = 0;
  cuuint64_t sizes[6] = {64, 8, 4, 2, 2, 2}, strides[5] = {256, 2048, 8192, 16384, 32768};
  cuuint32_t box[6] = {8, 4, 2, 1, 1, 1}, steps[6] = {1, 1, 1, 1, 1, 1};
  int lower[4] = {}, upper[4] = {};
};

void encode(const char* label, const Request& r) {
  alignas(128) char bytes[256];
  auto* map = reinterpret_cast<CUtensorMap*>(bytes + r.misalignment);
  auto* address = reinterpret_cast<void*>(r.address);
  const auto type = CUtensorMapDataType(r.type);
  const auto interleave = CUtensorMapInterleave(r.interleave);
  const auto swizzle = CUtensorMapSwizzle(r.swizzle);
  const auto promotion = CUtensorMapL2promotion(r.promotion);
  const auto fill = CUtensorMapFloatOOBfill(r.fill);
  const int tiled = cuTensorMapEncodeTiled(map, type, r.rank, address, r.sizes, r.strides, r.box,
                                           r.steps, interleave, swizzle, promotion, fill);
  if (r.interleave != 0) {
    printf("%s: tiled %d\n", label, tiled);
    return;
  }
  printf(
      "%s: tiled %d, im2col %d\n", label, tiled,
      cuTensorMapEncodeIm2col(map, type, r.rank, address, r.sizes, r.strides, r.lower, r.upper,
                              r.box[0], r.box[1], r.steps, interleave, swizzle, promotion, fill));
}

#define TRY(...)             \
  do {                       \
    Request r;               \
    __VA_ARGS__;             \
    encode(#__VA_ARGS__, r); \
  } while (false)

int main() {
  encode("before cuInit", {});
  cuInit(0);
  encode("without a context", {});
  cudaFree(nullptr);
  encode("valid", {});
  TRY(r.rank = 0);
  TRY(r.rank = 2);
  TRY(r.rank = 6);
  TRY(r.address = 0);
  TRY(r.address += 8);
  TRY(r.misalignment = 32);
  TRY(r.type = 13);
  TRY(r.type = 16);
  TRY(r.sizes[1] = 0);
  TRY(r.sizes[2] = 1ULL << 32);
  TRY(r.sizes[2] = (1ULL << 32) + 1);
  TRY(r.strides[0] = 0);
  TRY(r.strides[0] = 264);
  TRY(r.strides[1] = 1ULL << 40);
  TRY(r.box[0] = 0);
  TRY(r.box[0] = 6);
  TRY(r.box[0] = 260);
  TRY(r.box[1] = 0);
  TRY(r.box[1] = 257);
  TRY(r.box[1] = 1025);
  TRY(r.box[0] = 256, r.box[1] = 114);
  TRY(r.box[0] = 256, r.box[1] = 115);
  TRY(r.box[0] = 256, r.box[1] = 228, r.box[2] = 1);
  TRY(r.box[0] = 256, r.box[1] = 229, r.box[2] = 1);
  TRY(r.box[0] = 256, r.box[1] = 256, r.box[2] = 1, r.steps[1] = 2);
  TRY(r.steps[0] = 0);
  TRY(r.steps[0] = 9);
  TRY(r.steps[1] = 0);
  TRY(r.steps[1] = 9);
  TRY(r.swizzle = 1, r.box[0] = 12);
  TRY(r.swizzle = 4);
  TRY(r.swizzle = 7);
  TRY(r.promotion = 4);
  TRY(r.fill = 1);
  TRY(r.fill = 2, r.type = CU_TENSOR_MAP_DATA_TYPE_FLOAT32);
  TRY(r.interleave = 1, r.rank = 2);
  TRY(r.interleave = 1, r.box[0] = 3);
  TRY(r.interleave = 2);
  TRY(r.interleave = 2, r.swizzle = 1);
  TRY(r.interleave = 2, r.swizzle = 1, r.address += 16);
  TRY(r.interleave = 3);
  TRY(r.lower[0] = 7);
  TRY(r.lower[0] = 8);
  TRY(r.lower[0] = -32769);
  TRY(r.rank = 4, r.upper[1] = 127);
  TRY(r.rank = 4, r.upper[1] = 128);
  TRY(r.rank = 5, r.lower[2] = -17);
}

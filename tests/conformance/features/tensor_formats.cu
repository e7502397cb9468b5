// nvcc: -gencode arch=compute_90a,code=[sm_90a,compute_90a] -lcuda
// Tensor maps beyond plain tiles: narrow swizzled rows, interleaving, conversions, the NaN fill,
// reductions of each type, and maps that a kernel edits.
#include "tensor_map.h"

TENSOR_COPY(Load2, "cp.async.bulk.tensor.2d" LOAD_SPACES " [%0], [%1, {%3, %4}], [%2];");
TENSOR_COPY(Load3, "cp.async.bulk.tensor.3d" LOAD_SPACES " [%0], [%1, {%3, %4, %5}], [%2];");
TENSOR_COPY(Load4, "cp.async.bulk.tensor.4d" LOAD_SPACES " [%0], [%1, {%3, %4, %5, %6}], [%2];");
TENSOR_COPY(Store, "cp.async.bulk.tensor.2d" STORE_SPACES " [%1, {%3, %4}], [%0];");
TENSOR_COPY(Add, "cp.reduce.async.bulk.tensor.2d" STORE_SPACES ".add [%1, {%3, %4}], [%0];");
TENSOR_COPY(Min, "cp.reduce.async.bulk.tensor.2d" STORE_SPACES ".min [%1, {%3, %4}], [%0];");
TENSOR_COPY(Max, "cp.reduce.async.bulk.tensor.2d" STORE_SPACES ".max [%1, {%3, %4}], [%0];");
TENSOR_COPY(Dec, "cp.reduce.async.bulk.tensor.2d" STORE_SPACES ".dec [%1, {%3, %4}], [%0];");

// Ties, denormals, zeros, infinities and NaNs, whether read as one float or as two.
const std::vector<unsigned> kHard{
    0x3f801000, 0x3f803000, 0x3f801001, 0x00000001, 0x807fffff, 0x80000000, 0x00000000, 0x7f800000,
    0xff800000, 0x7f800001, 0xffc12345, 0x7f7fffff, 0x00803000, 0x7c00fc00, 0x3c017e01, 0x00018001};

template <class Copy>
void show_store(const std::string& label, CUtensorMapDataType type, unsigned element_size) {
  DeviceArray<unsigned> in(tabulate(256, [](int i) { return kHard[i % 16]; }));
  DeviceArray<unsigned> out(tabulate(256, [](int i) { return kHard[i / 16]; }));
  const unsigned width = 64 / element_size;
  store_box<Copy><<<1, 1>>>(Tensor{type, {width, 16}, {64}}.tiled(out, {width, 16}), {}, in, 256);
  show(label, out.read());
}

__global__ void add_without_map(const unsigned* in, unsigned* out) {
  __shared__ __align__(16) unsigned tile[256];
  for (int i = 0; i < 256; ++i) tile[i] = in[i];
  fence_async();
  asm volatile("cp.reduce.async.bulk" STORE_SPACES
               ".add.f32 [%0], [%1], 1024;"
               "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"l"(out),
               "r"(shared_address(tile))
               : "memory");
}

// Turns a map of any kind into one for a 4 x 3 box of an 8 x 9 tensor with rows of 48 bytes.
__global__ void edit(const __grid_constant__ CUtensorMap model, void* data, CUtensorMap* result) {
  __shared__ __align__(128) CUtensorMap map;
  if (threadIdx.x == 0) {
    map = model;
    asm volatile(
        "tensormap.replace.tile.global_address.shared::cta.b1024.b64 [%0], %1;"
        "tensormap.replace.tile.rank.shared::cta.b1024.b32 [%0], 1;"
        "tensormap.replace.tile.elemtype.shared::cta.b1024.b32 [%0], 2;"
        "tensormap.replace.tile.global_dim.shared::cta.b1024.b32 [%0], 0, 8;"
        "tensormap.replace.tile.global_dim.shared::cta.b1024.b32 [%0], 1, 9;"
        "tensormap.replace.tile.global_stride.shared::cta.b1024.b64 [%0], 0, %2;"
        "tensormap.replace.tile.box_dim.shared::cta.b1024.b32 [%0], 0, 4;"
        "tensormap.replace.tile.box_dim.shared::cta.b1024.b32 [%0], 1, 6;"
        "tensormap.replace.tile.element_stride.shared::cta.b1024.b32 [%0], 1, 2;"
        "tensormap.replace.tile.swizzle_mode.shared::cta.b1024.b32 [%0], 0;" ::"r"(
            shared_address(&map)),
        "l"(data), "l"(48ULL)
        : "memory");
  }
  __syncwarp();
  asm volatile(
      "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned "
      "[%0], [%1], 128;" ::"l"(result),
      "r"(shared_address(&map))
      : "memory");
}

int main() {
  constexpr auto kWords = CU_TENSOR_MAP_DATA_TYPE_UINT32;
  DeviceArray<unsigned> data(counting(8192)), hard(kHard);

  Tensor matrix{kWords, {40, 20}, {160}};
  matrix.swizzle = CU_TENSOR_MAP_SWIZZLE_128B;
  show_load<Load2>("32-byte rows, 128-byte swizzle", matrix.tiled(data, {8, 10}), {{4, 1}}, 320);
  matrix.swizzle = CU_TENSOR_MAP_SWIZZLE_64B;
  show_load<Load2>("48-byte rows, 64-byte swizzle", matrix.tiled(data, {12, 10}), {{4, 1}}, 480);
  matrix.swizzle = 0;
  matrix.steps = {2, 3};
  show_load<Load2>("strides along both dimensions", matrix.tiled(data, {8, 7}), {{4, 1}}, 96);

  Tensor planes{kWords, {5, 4, 3}, {160, 640}};
  planes.interleave = CU_TENSOR_MAP_INTERLEAVE_16B;
  show_load<Load3>("16-byte interleave", planes.tiled(data, {4, 2, 2}), {{2, 1, 0}}, 128);
  planes.interleave = CU_TENSOR_MAP_INTERLEAVE_32B;
  planes.swizzle = CU_TENSOR_MAP_SWIZZLE_32B;
  show_load<Load3>("32-byte interleave", planes.tiled(data, {4, 2, 2}), {{2, 1, 0}}, 256);
  Tensor images{kWords, {5, 4, 3, 2}, {80, 320, 960}};
  images.interleave = CU_TENSOR_MAP_INTERLEAVE_16B;
  show_load<Load4>("16-byte interleave, four dimensions", images.tiled(data, {4, 2, 8, 2}),
                   {{1, 1, 1, 0}}, 256);

  const struct {
    const char* name;
    CUtensorMapDataType type;
    unsigned size;
  } formats[] = {{"f16", CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2},
                 {"bf16", CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2},
                 {"f32", CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 4},
                 {"f32.ftz", CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ, 4},
                 {"tf32", CU_TENSOR_MAP_DATA_TYPE_TFLOAT32, 4},
                 {"tf32.ftz", CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ, 4},
                 {"f64", CU_TENSOR_MAP_DATA_TYPE_FLOAT64, 8}};
  for (const auto& [name, type, size] : formats) {
    Tensor row{type, {64 / size, 1}, {64}};
    row.fills_with_nan = true;
    show_load<Load2>((std::string(name) + " load").c_str(), row.tiled(hard, {80 / size, 1}), {},
                     80);
    show_store<Store>(std::string(name) + " store", type, size);
    if (size != 8) show_store<Add>(std::string(name) + " add", type, size);
    if (size != 2) continue;
    show_store<Min>(std::string(name) + " min", type, size);
    show_store<Max>(std::string(name) + " max", type, size);
  }
  show_store<Min>("s32 min", CU_TENSOR_MAP_DATA_TYPE_INT32, 4);
  show_store<Max>("u64 max", CU_TENSOR_MAP_DATA_TYPE_UINT64, 8);
  show_store<Dec>("u32 dec", kWords, 4);

  DeviceArray<unsigned> in(tabulate(256, [](int i) { return kHard[i % 16]; }));
  DeviceArray<unsigned> sums(tabulate(256, [](int i) { return kHard[i / 16]; }));
  add_without_map<<<1, 1>>>(in, sums);
  show("f32 add without a map", sums.read());

  DeviceArray<unsigned> clipped(64);
  store_box<Store>
      <<<1, 1>>>(Tensor{kWords, {6, 4}, {48}}.tiled(clipped, {8, 2}), {{0, 1}}, data, 16);
  show("a store clipped inside 16 bytes", clipped.read());
  show_load<Load2>("a load clipped inside 16 bytes",
                   Tensor{kWords, {6, 4}, {48}}.tiled(data, {8, 2}), {{0, 1}}, 64);

  DeviceArray<CUtensorMap> edited(1);
  Tensor model{CU_TENSOR_MAP_DATA_TYPE_UINT16, {64, 64, 2}, {128, 8192}};
  model.swizzle = CU_TENSOR_MAP_SWIZZLE_32B;
  edit<<<1, 32>>>(model.tiled(hard, {16, 2, 1}), data, edited);
  CUtensorMap map;
  CHECK(cudaMemcpy(&map, edited, sizeof map, cudaMemcpyDeviceToHost));
  show_load<Load2>("an edited map", map, {{4, 5}}, 48);
  CHECK(cuTensorMapReplaceAddress(&map, data.get() + 400));
  show_load<Load2>("another address", map, {{4, 5}}, 48);
  return finish();
}

// nvcc: -arch=sm_90 -lcuda
// Tensor copies in im2col mode: padding, filter offsets, strides, several images, and stores.
#include "tensor_map.h"

TENSOR_COPY(Load3,
            "cp.async.bulk.tensor.3d" LOAD_SPACES ".im2col [%0], [%1, {%3, %4, %5}], [%2], {%8};");
TENSOR_COPY(Load4, "cp.async.bulk.tensor.4d" LOAD_SPACES
                   ".im2col [%0], [%1, {%3, %4, %5, %6}], [%2], {%8, %9};");
TENSOR_COPY(Load5, "cp.async.bulk.tensor.5d" LOAD_SPACES
                   ".im2col [%0], [%1, {%3, %4, %5, %6, %7}], [%2], {%8, %9, %10};");
TENSOR_COPY(Store4,
            "cp.async.bulk.tensor.4d" STORE_SPACES ".im2col_no_offs [%1, {%3, %4, %5, %6}], [%0];");

int main() {
  constexpr auto kWords = CU_TENSOR_MAP_DATA_TYPE_UINT32;
  DeviceArray<unsigned> data(counting(4096));
  const Tensor line{kWords, {8, 7, 3}, {32, 224}};
  show_load<Load3>("one dimension", line.im2col(data, {-2}, {-1}, 4, 12), {{4, 3, 0}, {1}}, 192);

  Tensor image{kWords, {8, 6, 5, 3}, {32, 192, 960}};
  show_load<Load4>("no padding", image.im2col(data, {0, 0}, {-2, -1}, 4, 24),
                   {{0, 2, 1, 0}, {2, 1}}, 384);
  show_load<Load4>("padding", image.im2col(data, {-1, -2}, {-1, 0}, 4, 48),
                   {{4, -1, -2, 0}, {0, 1}}, 768);
  show_load<Load4>("past the last image", image.im2col(data, {0, 0}, {0, 0}, 4, 16), {{0, 3, 3, 2}},
                   256);
  show_load<Load4>("past the last channel", image.im2col(data, {0, 0}, {0, 0}, 8, 8),
                   {{4, 0, 0, 0}}, 256);
  image.steps = {1, 2, 3, 1};
  show_load<Load4>("strides", image.im2col(data, {-1, -1}, {0, 0}, 4, 24), {{0, 1, 2, 0}, {1, 1}},
                   384);
  show_load<Load4>("strides, off the grid", image.im2col(data, {-1, -1}, {0, 0}, 4, 24),
                   {{0, 2, 0, 0}}, 384);
  image.steps = {1, 1, 1, 2};
  show_load<Load4>("a stride over images", image.im2col(data, {0, 0}, {0, 0}, 4, 8), {{0, 2, 4, 0}},
                   128);
  image.steps = {1, 1, 1, 1};
  image.swizzle = CU_TENSOR_MAP_SWIZZLE_32B;
  show_load<Load4>("swizzle", image.im2col(data, {-1, -1}, {-1, -1}, 8, 16), {{0, 2, 0, 1}, {1, 2}},
                   512);

  const Tensor volume{kWords, {4, 4, 3, 3, 2}, {16, 64, 192, 576}};
  show_load<Load5>("three dimensions", volume.im2col(data, {-1, 0, -1}, {-1, -1, 0}, 4, 40),
                   {{0, 1, 1, 0, 0}, {1, 0, 1}}, 640);

  Tensor planes{kWords, {6, 5, 3, 2}, {96, 480, 1440}};
  planes.interleave = CU_TENSOR_MAP_INTERLEAVE_16B;
  show_load<Load4>("interleaved", planes.im2col(data, {-1, 0}, {-1, -2}, 4, 24),
                   {{2, 1, 1, 0}, {1, 2}}, 384);

  image.swizzle = 0;
  DeviceArray<unsigned> stored(720);
  store_box<Store4>
      <<<1, 1>>>(image.im2col(stored, {0, 0}, {0, 0}, 4, 40), {{4, 2, 3, 1}}, data, 160);
  show("store", stored.read());
  return finish();
}

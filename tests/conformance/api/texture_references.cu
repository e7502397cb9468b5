// nvcc: -arch=sm_90 -lcuda -Wno-deprecated-declarations
// Texture and surface references: variables of a module that the driver binds to memory.
#include <numeric>
#include <vector>

#include "driver.h"

constexpr char kPtx[] = R"(
.version 6.0
.target sm_50
.address_size 64

.global .texref line;
.global .texref plane;
.global .texref unused;
.global .surfref canvas;
.global .u32 number;

.entry fetch(.param .u64 out, .param .f32 x) {
  .reg .b32 %r<5>;
  .reg .f32 %x;
  .reg .u64 %p;
  ld.param.u64 %p, [out];
  ld.param.f32 %x, [x];
  cvt.rzi.s32.f32 %r4, %x;
  tex.1d.v4.f32.s32 {%r0, %r1, %r2, %r3}, [line, {%r4}];
  st.v4.b32 [%p], {%r0, %r1, %r2, %r3};
}

.entry sample(.param .u64 out, .param .f32 x) {
  .reg .f32 %r<5>;
  .reg .u64 %p;
  ld.param.u64 %p, [out];
  ld.param.f32 %r4, [x];
  tex.2d.v4.f32.f32 {%r0, %r1, %r2, %r3}, [plane, {%r4, %r4}];
  st.v4.b32 [%p], {%r0, %r1, %r2, %r3};
}

.entry sample_level(.param .u64 out, .param .f32 level) {
  .reg .f32 %r<5>;
  .reg .u64 %p<2>;
  ld.param.u64 %p0, [out];
  ld.param.f32 %r4, [level];
  mov.u64 %p1, plane;
  tex.level.2d.v4.f32.f32 {%r0, %r1, %r2, %r3}, [%p1, {0.3, 0.3}], %r4;
  st.v4.b32 [%p0], {%r0, %r1, %r2, %r3};
}

.entry tell_apart(.param .u64 out, .param .f32 x) {
  .reg .f32 %r<4>;
  .reg .u64 %p, %q;
  .reg .pred %is;
  mov.u64 %q, line;
  istypep.texref %is, %q; selp.f32 %r0, 1.0, 0.0, %is;
  istypep.surfref %is, %q; selp.f32 %r1, 1.0, 0.0, %is;
  mov.u64 %q, canvas;
  istypep.surfref %is, %q; selp.f32 %r2, 1.0, 0.0, %is;
  ld.param.u64 %p, [out];
  istypep.texref %is, %p; selp.f32 %r3, 1.0, 0.0, %is;
  st.v4.b32 [%p], {%r0, %r1, %r2, %r3};
}

.entry without_references(.param .u64 out, .param .f32 x) { ret; }

.entry paint(.param .u64 out, .param .f32 x) {
  .reg .b32 %r<5>;
  .reg .u64 %p;
  ld.param.u64 %p, [out];
  ld.param.b32 %r4, [x];
  suld.b.2d.b32.trap {%r0}, [canvas, {4, 1}];
  sust.b.2d.b32.trap [canvas, {4, 1}], {%r4};
  suq.width.b32 %r1, [canvas];
  txq.height.b32 %r2, [plane];
  cvt.rn.f32.u32 %r1, %r1;
  cvt.rn.f32.u32 %r2, %r2;
  st.v4.b32 [%p], {%r0, %r1, %r2, %r4};
}
)";

CUmodule module;
CUdeviceptr out, numbers;

CUresult launch(const char* name, float x, CUstream stream = nullptr) {
  CUfunction kernel;
  MUST(cuModuleGetFunction(&kernel, module, name));
  void* arguments[] = {&out, &x};
  return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr);
}

void show_result(const char* label) {
  float texel[4];
  MUST(cuCtxSynchronize());
  MUST(cuMemcpyDtoH(texel, out, sizeof texel));
  printf("%s: %g %g %g %g\n", label, texel[0], texel[1], texel[2], texel[3]);
}

void run(const char* label, const char* name, float x) {
  MUST(launch(name, x));
  show_result(label);
}

// Copies numbers from `first` on.
void fill(CUarray array, size_t side, size_t first) {
  CUDA_MEMCPY2D copy{};
  copy.srcMemoryType = CU_MEMORYTYPE_DEVICE;
  copy.srcDevice = numbers + first * sizeof(float);
  copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
  copy.dstArray = array;
  copy.srcPitch = copy.WidthInBytes = side * sizeof(float);
  copy.Height = side;
  MUST(cuMemcpy2DUnaligned(&copy));
}

CUarray make_array(unsigned flags) {
  const CUDA_ARRAY3D_DESCRIPTOR descriptor{4, 4, 0, CU_AD_FORMAT_FLOAT, 1, flags};
  CUarray array;
  MUST(cuArray3DCreate(&array, &descriptor));
  fill(array, 4, 100);
  return array;
}

void show_state(const char* label, CUtexref reference) {
  CUaddress_mode modes[3];
  CUfilter_mode filter, level_filter;
  CUarray_format format{};
  int channels = 0, anisotropy;
  unsigned flags;
  float bias, least, most, border[4];
  for (int axis = 0; axis < 3; ++axis) MUST(cuTexRefGetAddressMode(&modes[axis], reference, axis));
  MUST(cuTexRefGetFilterMode(&filter, reference));
  MUST(cuTexRefGetMipmapFilterMode(&level_filter, reference));
  MUST(cuTexRefGetFormat(&format, &channels, reference));
  MUST(cuTexRefGetFlags(&flags, reference));
  MUST(cuTexRefGetMaxAnisotropy(&anisotropy, reference));
  MUST(cuTexRefGetMipmapLevelBias(&bias, reference));
  MUST(cuTexRefGetMipmapLevelClamp(&least, &most, reference));
  MUST(cuTexRefGetBorderColor(border, reference));
  printf(
      "%s: modes %d %d %d, filters %d %d, format %d x %d, flags %u, anisotropy %d, levels %g %g "
      "%g, border %g\n",
      label, modes[0], modes[1], modes[2], filter, level_filter, format, channels, flags,
      anisotropy, bias, least, most, border[0]);
  CUdeviceptr address = 0;
  CUarray array = nullptr;
  CUmipmappedArray levels = nullptr;
  const CUresult results[] = {cuTexRefGetAddress(&address, reference),
                              cuTexRefGetArray(&array, reference),
                              cuTexRefGetMipmappedArray(&levels, reference)};
  printf("  address %s %lld, array %s %d, mipmap %s %d\n", result_name(results[0]),
         address != 0 ? static_cast<long long>(address - numbers) : -1, result_name(results[1]),
         array != nullptr, result_name(results[2]), levels != nullptr);
}

void find_references() {
  CUtexref texture, again;
  CUsurfref surface;
  CUdeviceptr address;
  size_t size;
  TRY(cuModuleGetTexRef(&texture, module, "unused"));
  TRY(cuModuleGetTexRef(&texture, module, "line"));
  TRY(cuModuleGetTexRef(&again, module, "line"));
  SHOW(again == texture);
  TRY(cuModuleGetTexRef(&texture, module, "canvas"));
  TRY(cuModuleGetTexRef(&texture, module, "number"));
  TRY(cuModuleGetTexRef(&texture, module, "nothing"));
  TRY(cuModuleGetTexRef(nullptr, module, "line"));
  TRY(cuModuleGetSurfRef(&surface, module, "line"));
  TRY(cuModuleGetGlobal(&address, &size, module, "line"));
  TRY(cuTexRefSetFlags(nullptr, 0));
  TRY(cuTexRefCreate(&texture));
  show_state("created", texture);
  TRY(cuTexRefSetFilterMode(texture, CU_TR_FILTER_MODE_LINEAR));
  TRY(cuTexRefDestroy(texture));
}

void bind_linear_memory(CUtexref line) {
  size_t offset = 99;
  show_state("fresh", line);
  TRY(cuTexRefSetAddress(&offset, line, numbers, 400));
  run("without a format", "fetch", 5);
  TRY(cuTexRefSetFormat(line, CU_AD_FORMAT_FLOAT, 2));
  run("pairs", "fetch", 5);
  run("the last pair", "fetch", 49);
  run("past the end", "fetch", 50);
  TRY(cuTexRefSetAddress(&offset, line, numbers + 512 + 16, 400));
  SHOW(offset);
  show_state("linear", line);
  run("from the aligned address", "fetch", 0);
  run("to the end of the range", "fetch", 51);
  run("past it", "fetch", 52);
  TRY(cuTexRefSetAddress(nullptr, line, numbers + 16, 400));
  TRY(cuTexRefSetAddress(nullptr, line, numbers, size_t{1} << 40));
  TRY(cuTexRefSetAddress(nullptr, line, numbers, 400));
  TRY(cuTexRefSetFormat(line, CU_AD_FORMAT_UNSIGNED_INT8, 4));
  run("normalised bytes", "fetch", 3);
  TRY(cuTexRefSetFormat(line, CU_AD_FORMAT_FLOAT, 3));
  TRY(cuTexRefSetFormat(line, CU_AD_FORMAT_FLOAT, 1));
  CUfunction kernel;
  MUST(cuModuleGetFunction(&kernel, module, "fetch"));
  TRY(cuParamSetTexRef(kernel, CU_PARAM_TR_DEFAULT, line));
}

void rebind_while_queued(CUtexref line) {
  CUstream stream;
  MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  MUST(launch("fetch", 7, stream));
  MUST(cuTexRefSetAddress(nullptr, line, numbers + 1024, 400));
  show_result("bound at the launch");

  CUgraph graph;
  MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  TRY(launch("without_references", 7, stream));
  TRY(launch("fetch", 7, stream));
  TRY(cuStreamEndCapture(stream, &graph));

  float x = 7;
  void* arguments[] = {&out, &x};
  CUDA_KERNEL_NODE_PARAMS parameters{nullptr, 1, 1, 1, 1, 1, 1, 0, arguments};
  CUgraphNode node;
  MUST(cuGraphCreate(&graph, 0));
  for (const char* name : {"fetch", "paint"}) {
    MUST(cuModuleGetFunction(&parameters.func, module, name));
    TRY(cuGraphAddKernelNode(&node, graph, nullptr, 0, &parameters));
  }
}

void bind_planes(CUtexref plane) {
  const CUarray array = make_array(0);
  TRY(cuTexRefSetArray(plane, array, 0));
  TRY(cuTexRefSetArray(plane, nullptr, CU_TRSA_OVERRIDE_FORMAT));
  TRY(cuTexRefSetArray(plane, array, 2));
  TRY(cuTexRefSetArray(plane, array, CU_TRSA_OVERRIDE_FORMAT));
  show_state("array", plane);
  run("nearest", "sample", 1.75F);
  run("outside", "sample", 5.5F);
  TRY(cuTexRefSetFilterMode(plane, CU_TR_FILTER_MODE_LINEAR));
  run("filtered", "sample", 1.75F);
  TRY(cuTexRefSetFlags(plane, CU_TRSF_NORMALIZED_COORDINATES));
  run("normalised", "sample", 1.375F);
  float border[] = {9, 8, 7, 6};
  TRY(cuTexRefSetBorderColor(plane, border));
  TRY(cuTexRefSetAddressMode(plane, 1, CU_TR_ADDRESS_MODE_BORDER));
  run("border", "sample", 1.375F);
  TRY(cuTexRefSetAddressMode(plane, 3, CU_TR_ADDRESS_MODE_BORDER));
  TRY(cuTexRefSetAddressMode(plane, 0, static_cast<CUaddress_mode>(4)));
  TRY(cuTexRefSetFilterMode(plane, static_cast<CUfilter_mode>(2)));
  TRY(cuTexRefSetFlags(plane, 0x1000));
  TRY(cuTexRefSetMaxAnisotropy(plane, 4));
  show_state("changed", plane);

  MUST(cuTexRefSetFlags(plane, 0));
  MUST(cuTexRefSetMaxAnisotropy(plane, 1));
  const CUDA_ARRAY_DESCRIPTOR pitched{8, 4, CU_AD_FORMAT_FLOAT, 2};
  TRY(cuTexRefSetAddress2D(plane, &pitched, numbers + 16, 512));
  TRY(cuTexRefSetAddress2D(plane, &pitched, numbers, 100));
  TRY(cuTexRefSetAddress2D(plane, &pitched, numbers, 512));
  show_state("pitched", plane);
  run("pitched", "sample", 1.5F);
}

void bind_levels(CUtexref plane) {
  const CUDA_ARRAY3D_DESCRIPTOR descriptor{4, 4, 0, CU_AD_FORMAT_FLOAT, 1, 0};
  CUmipmappedArray levels;
  MUST(cuMipmappedArrayCreate(&levels, &descriptor, 3));
  for (unsigned level = 0; level < 3; ++level) {
    CUarray array;
    MUST(cuMipmappedArrayGetLevel(&array, levels, level));
    fill(array, 4 >> level, 100 * level);
  }
  TRY(cuTexRefSetMipmappedArray(plane, levels, CU_TRSA_OVERRIDE_FORMAT));
  MUST(cuTexRefSetFlags(plane, CU_TRSF_NORMALIZED_COORDINATES));
  MUST(cuTexRefSetFilterMode(plane, CU_TR_FILTER_MODE_POINT));
  run("level 1 without a clamp", "sample_level", 1);
  TRY(cuTexRefSetMipmapLevelClamp(plane, 0, 2));
  TRY(cuTexRefSetMipmapFilterMode(plane, CU_TR_FILTER_MODE_LINEAR));
  TRY(cuTexRefSetMipmapLevelBias(plane, 0.5F));
  show_state("mipmap", plane);
  run("between levels", "sample_level", 1);
}

void bind_surface() {
  CUsurfref canvas;
  CUarray array = nullptr;
  MUST(cuModuleGetSurfRef(&canvas, module, "canvas"));
  TRY(cuSurfRefGetArray(&array, canvas));
  TRY(cuSurfRefSetArray(canvas, make_array(0), 0));
  const CUarray writable = make_array(CUDA_ARRAY3D_SURFACE_LDST);
  TRY(cuSurfRefSetArray(canvas, writable, 1));
  TRY(cuSurfRefSetArray(canvas, writable, 0));
  TRY(cuSurfRefGetArray(&array, canvas));
  SHOW(array == writable);
  run("surface", "paint", 42);
  run("surface again", "paint", 43);
}

int main() {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  use_primary_context();
  MUST(cuModuleLoadData(&module, kPtx));
  std::vector<float> values(1024);
  std::iota(values.begin(), values.end(), 0.0F);
  MUST(cuMemAlloc(&numbers, 4096));
  MUST(cuMemAlloc(&out, 16));
  MUST(cuMemcpyHtoD(numbers, values.data(), 4096));

  find_references();
  CUtexref line, plane;
  MUST(cuModuleGetTexRef(&line, module, "line"));
  MUST(cuModuleGetTexRef(&plane, module, "plane"));
  bind_linear_memory(line);
  rebind_while_queued(line);
  bind_planes(plane);
  bind_levels(plane);
  bind_surface();

  TRY(cuTexRefSetAddress(nullptr, line, 0, 0));
  show_state("unbound", line);
  run("unbound", "fetch", 1);
  run("istypep", "tell_apart", 0);
}

// Strided and padded arrays, transforms in place, 16-bit types, capture, and plans for two GPUs.
// nvcc: -arch=sm_90 -lcufft
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cufftXt.h>

#include "fourier.h"

using Shape = std::vector<int>;

template <class T>
T seven() {
  if constexpr (std::is_same_v<T, Wide>) {
    return {7, 7};
  } else {
    return make<T>(7, 7);
  }
}

struct Layout {
  Shape embed;
  int stride, distance;

  // Where element `i` of consecutive arrays of this shape lies.
  int place(int i, const Shape& shape) const {
    int at = i / volume(shape) * distance, step = stride;
    for (int d = shape.size(); d-- > 0; i /= shape[d], step *= embed[d]) at += i % shape[d] * step;
    return at;
  }
  template <class T>
  std::vector<T> spread(const std::vector<T>& values, const Shape& shape) const {
    std::vector<T> memory(2000, seven<T>());
    for (size_t i = 0; i < values.size(); ++i) memory.at(place(i, shape)) = values[i];
    return memory;
  }
};

cufftHandle plan_for(Shape n, Layout in, Layout out, cufftType type, int batch) {
  cufftHandle plan;
  MUST(cufftPlanMany(&plan, n.size(), n.data(), in.embed.data(), in.stride, in.distance,
                     out.embed.data(), out.stride, out.distance, type, batch));
  return plan;
}

Shape halved(Shape shape) { return shape.back() = shape.back() / 2 + 1, shape; }

// What lies between the elements must stay as it was.
void strided(const Shape& shape, const Layout& from, const Layout& to, int batch) {
  exact("shape", shape);
  const int count = batch * volume(shape), row = shape.back();
  const auto signal = noise<float2>(count, 1);
  Array<float2> in(from.spread(signal, shape)), out(filled<float2>(2000, 7));
  MUST(cufftExecC2C(plan_for(shape, from, to, CUFFT_C2C, batch), in, out, CUFFT_INVERSE));
  agree("complex", out.read(), to.spread(dft(signal, shape, 1), shape), 1e-5);

  const auto samples = noise<double>(count, 2);
  Array<double> real(from.spread(samples, shape));
  Array<double2> half(filled<double2>(2000, 7));
  MUST(cufftExecD2Z(plan_for(shape, from, to, CUFFT_D2Z, batch), real, half));
  const auto spectrum = cropped(dft(samples, shape, -1), row, row / 2 + 1);
  agree("real forward", half.read(), to.spread(spectrum, halved(shape)), 1e-12);
  MUST(cufftExecZ2D(plan_for(shape, to, from, CUFFT_Z2D, batch), half, real));
  const auto scaled = tabulate(count, [&](int i) { return samples[i] * volume(shape); });
  agree("real inverse", real.read(), from.spread(scaled, shape), 1e-12);
}

// In the basic layout, real rows are padded only if the transform is in place.
void padded(Shape shape, int batch) {
  exact("in place", shape);
  const int count = batch * volume(shape), row = shape.back(), keep = row / 2 + 1;
  const auto samples = noise<float>(count, 3);
  Array<float> data(Layout{{row}, 1, 2 * keep}.spread(samples, {row}));
  const auto complex = reinterpret_cast<float2*>(data.get());
  cufftHandle there, home;
  MUST(cufftPlanMany(&there, shape.size(), shape.data(), nullptr, 9, 9, nullptr, 9, 9, CUFFT_R2C,
                     batch));
  MUST(cufftPlanMany(&home, shape.size(), shape.data(), nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2R,
                     batch));
  MUST(cufftExecR2C(there, data, complex));
  auto v = data.read();
  agree("forward",
        tabulate(count / row * keep, [&](int i) { return Wide(v[2 * i], v[2 * i + 1]); }),
        cropped(dft(samples, shape, -1), row, keep), 1e-5);
  MUST(cufftExecC2R(home, complex, data));
  agree("inverse", cropped(data.read(), 2 * keep, row), times(samples, volume(shape)), 1e-5);
}

template <class T>
void narrow(cudaDataType real, cudaDataType complex, std::vector<long long> n, double tolerance) {
  const Shape shape(n.begin(), n.end());
  const int count = 2 * volume(shape), row = shape.back();
  const auto plan_for = [&](cudaDataType from, cudaDataType to) {
    cufftHandle plan;
    size_t bytes;
    MUST(cufftCreate(&plan));
    MUST(cufftXtMakePlanMany(plan, n.size(), n.data(), nullptr, 1, 1, from, nullptr, 1, 1, to, 2,
                             &bytes, complex));
    return plan;
  };
  const auto pairs = [](const std::vector<T>& v) {
    return tabulate(v.size() / 2,
                    [&](int i) { return Wide(float(v[2 * i]), float(v[2 * i + 1])); });
  };
  const auto signal = eighths<T>(2 * count, 4), samples = eighths<T>(count, 5);
  Array<T> in(signal), out(2 * count), values(samples), back(count);
  MUST(cufftXtExec(plan_for(complex, complex), in, out, CUFFT_FORWARD));
  agree("16 bits, complex", pairs(out.read()), dft(pairs(signal), shape, -1), tolerance);
  MUST(cufftXtExec(plan_for(real, complex), values, out, CUFFT_FORWARD));
  agree("real forward", pairs(out.read()), cropped(dft(samples, shape, -1), row, row / 2 + 1),
        tolerance);
  MUST(cufftXtExec(plan_for(complex, real), out, back, CUFFT_INVERSE));
  agree("real inverse", back.read(), times(samples, volume(shape)), 2 * tolerance);
}

void captured() {
  const auto signal = noise<float2>(60, 6);
  Array<float2> data(signal);
  const cudaStream_t stream = new_stream();
  cufftHandle plan;
  long long n = 30;
  size_t bytes;
  MUST(cufftCreate(&plan)), MUST(cufftSetAutoAllocation(plan, 0));
  MUST(cufftMakePlanMany64(plan, 1, &n, nullptr, 1, 1, nullptr, 1, 1, CUFFT_C2C, 2, &bytes));
  Array<char> work(bytes);
  MUST(cufftSetWorkArea(plan, work)), MUST(cufftSetStream(plan, stream));
  const auto step = capture(stream, [&] {
    MUST(cufftExecC2C(plan, data, data, CUFFT_FORWARD));
    MUST(cufftExecC2C(plan, data, data, CUFFT_INVERSE));
  });
  agree("capture runs nothing", data.read(), signal, 0);
  for (int i = 0; i < 2; ++i) MUST(cudaGraphLaunch(step, stream));
  agree("two replays", data.read(), times(signal, 900), 1e-5);
}

// One GPU may stand for both.
void divided(Shape shape, int batch) {
  exact("on two GPUs", shape);
  const auto signal = noise<float2>(batch * volume(shape), 7);
  int gpus[] = {0, 0};
  size_t bytes[2];
  cufftHandle plan;
  cudaLibXtDesc* data;
  MUST(cufftCreate(&plan)), MUST(cufftXtSetGPUs(plan, 2, gpus));
  MUST(cufftMakePlanMany(plan, shape.size(), shape.data(), nullptr, 1, 1, nullptr, 1, 1, CUFFT_C2C,
                         batch, bytes));
  MUST(cufftXtMalloc(plan, &data, CUFFT_XT_FORMAT_INPLACE));
  auto host = signal;
  MUST(cufftXtMemcpy(plan, data, host.data(), CUFFT_COPY_HOST_TO_DEVICE));
  MUST(cufftXtExecDescriptorC2C(plan, data, data, CUFFT_FORWARD));
  MUST(cufftXtMemcpy(plan, host.data(), data, CUFFT_COPY_DEVICE_TO_HOST));
  agree("forward", host, dft(signal, shape, -1), 1e-5);
  SHOW(data->subFormat), SHOW(data->descriptor->size[0]), SHOW(data->descriptor->size[1]);
  if (shape.size() > 1 || batch > 1) {
    host.resize(100);
    MUST(cudaMemcpy(host.data(), data->descriptor->data[1], 800, cudaMemcpyDeviceToHost));
    near("the second share", host);
  }
  SHOW(cufftXtExecDescriptorC2C(plan, data, data, CUFFT_INVERSE)), SHOW(data->subFormat);
  MUST(cufftXtFree(data)), MUST(cufftDestroy(plan));
}

int main() {
  strided({12}, {{12}, 3, 1}, {{12}, 3, 1}, 3);
  strided({7}, {{9}, 2, 20}, {{7}, 1, 11}, 19);
  strided({1}, {{1}, 1, 2}, {{1}, 1, 3}, 3);
  strided({6, 10}, {{7, 12}, 2, 170}, {{6, 11}, 1, 80}, 2);
  strided({3, 4, 5}, {{3, 6, 8}, 1, 150}, {{4, 4, 5}, 3, 250}, 2);
  padded({16}, 3), padded({9}, 21), padded({5, 6}, 2), padded({3, 4, 7}, 2);
  narrow<__half>(CUDA_R_16F, CUDA_C_16F, {64}, 4e-3);
  narrow<__half>(CUDA_R_16F, CUDA_C_16F, {8, 16}, 4e-3);
  narrow<__nv_bfloat16>(CUDA_R_16BF, CUDA_C_16BF, {32}, 3e-2);
  captured();
  divided({256}, 1), divided({60}, 5), divided({33, 35}, 1), divided({32, 32, 3}, 1);
  return finish();
}

"""A C++ extension whose kernel runs between operators, in the current stream."""

import tempfile

import torch
from support import exact, noise, refusal
from torch.utils.cpp_extension import load_inline

BINDING = """
#include <ATen/ops/empty_like.h>
#include <ATen/ops/sum.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

void launch_square(const float* in, float* out, int count, cudaStream_t stream);

TORCH_LIBRARY(example, library) {
  library.def("sum_of_squares", [](const at::Tensor& x) {
    const at::Tensor squares = at::empty_like(x);
    launch_square(x.data_ptr<float>(), squares.data_ptr<float>(), x.numel(),
                  c10::cuda::getCurrentCUDAStream());
    return at::sum(squares, 1);
  });
}
"""
KERNEL = """
__global__ void square(const float* in, float* out, int count) {
  if (threadIdx.x < count) out[threadIdx.x] = in[threadIdx.x] * in[threadIdx.x];
}
void launch_square(const float* in, float* out, int count, cudaStream_t stream) {
  square<<<1, 64, 0, stream>>>(in, out, count);
}
"""
with tempfile.TemporaryDirectory() as folder:
    options = {"is_python_module": False, "no_implicit_headers": True, "build_directory": folder}
    load_inline("example", BINDING, KERNEL, **options)
sum_of_squares = torch.ops.example.sum_of_squares

x = noise(3, 8).cuda()
exact("eager", sum_of_squares(x * 2) + 1)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    result = sum_of_squares(x * 2) + 1
x.fill_(0.5)
graph.replay()
exact("replayed", result)
refusal("a host pointer", lambda: sum_of_squares(x.cpu()), 8)

"""cuDNN's convolutions and samplers, and the depthwise ones, by the CPU's general kernels."""

from typing import Any

import torch
from torch import Tensor

from softwarp.pytorch.kernels.table import around, on_device, on_host
from softwarp.pytorch.precision import widen
from softwarp.pytorch.signatures import Kernel

aten = torch.ops.aten


def _format(image: Tensor, weight: Tensor) -> torch.memory_format:
    """That of cuDNN's results. Compiled code counts on it."""
    last = {4: torch.channels_last, 5: torch.channels_last_3d}.get(image.dim())
    if last is not None and image.dtype != torch.double:
        for each in (image, weight):
            if each.stride(1) == 1 and each.stride(-1) >= each.shape[1] > 1:
                return last
    return torch.contiguous_format


def _convolve(
    image: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
    output_padding: list[int] | None = None,
) -> Tensor:
    """It is transposed if there is an output_padding."""
    shape = stride, padding, dilation, output_padding is not None, output_padding or [0], groups
    result = torch.convolution(*widen([image, weight, bias]), *shape)
    return result.to(image.dtype).contiguous(memory_format=_format(image, weight))


@on_host("cudnn_convolution")
def convolution(image: Tensor, weight: Tensor, padding: Any, stride: Any, *args: Any) -> Tensor:
    dilation, groups, *_ = args
    return _convolve(image, weight, None, stride, padding, dilation, groups)


@on_host("cudnn_convolution_transpose")
def transposed(
    image: Tensor, weight: Tensor, padding: Any, output_padding: Any, *args: Any
) -> Tensor:
    stride, dilation, groups, *_ = args
    return _convolve(image, weight, None, stride, padding, dilation, groups, output_padding)


@on_host("cudnn_convolution_relu")
def convolution_relu(*args: Any) -> Tensor:
    return _convolve(*args).relu_()


@on_host("cudnn_convolution_add_relu")
def convolution_add_relu(
    image: Tensor, weight: Tensor, term: Tensor, alpha: Any, *args: Any
) -> Tensor:
    return _convolve(image, weight, *args).add_(term, alpha=1 if alpha is None else alpha).relu_()


@on_host("_conv_depthwise2d", "conv_depthwise3d")
def depthwise(image: Tensor, weight: Tensor, _: Any, *args: Any) -> Tensor:
    bias, stride, padding, dilation = args
    return _convolve(image, weight, bias, stride, padding, dilation, image.shape[1]).contiguous()


@around("convolution_backward")
def convolution_backward(
    kernel: Kernel, grad: Tensor, image: Tensor, weight: Tensor, *args: Any
) -> Any:
    *grads, of_bias = kernel(grad, image, weight, *args)
    form = _format(image, weight)
    return *(
        each if each is None else each.contiguous(memory_format=form) for each in grads
    ), of_bias


@on_device("cudnn_grid_sampler")
def grid_sampler(image: Tensor, grid: Tensor) -> Tensor:
    return torch.grid_sampler_2d(image, grid, 0, 0, True)


@on_device("cudnn_grid_sampler_backward")
def grid_sampler_backward(image: Tensor, grid: Tensor, grad: Tensor) -> Any:
    return aten.grid_sampler_2d_backward(grad, image, grid, 0, 0, True, [True, True])


@on_device("cudnn_affine_grid_generator")
def affine_grid(theta: Tensor, *shape: int) -> Tensor:
    return torch.affine_grid_generator(theta, shape, True)


@on_device("cudnn_affine_grid_generator_backward")
def affine_grid_backward(grad: Tensor, *shape: int) -> Tensor:
    return aten.affine_grid_generator_backward(grad, shape, True)

"""Normalisations. A GPU keeps their statistics in float32, whatever the input's type."""

from typing import Any

import torch
from torch import Tensor

from softwarp.pytorch.kernels.table import around, on_device, on_host
from softwarp.pytorch.precision import WIDER, widen
from softwarp.pytorch.signatures import Kernel

aten = torch.ops.aten
_NAMES = {
    torch.half: "Half",
    torch.bfloat16: "BFloat16",
    torch.float: "Float",
    torch.double: "Double",
}


@around("native_layer_norm")
def layer_norm(kernel: Kernel, tensor: Tensor, *args: Any) -> Any:
    if tensor.dtype not in WIDER:
        return kernel(tensor, *args)
    for each in args[1:3]:
        if each is not None and each.dtype != tensor.dtype:
            raise RuntimeError(
                f"expected scalar type {_NAMES[tensor.dtype]} but found {_NAMES[each.dtype]}"
            )
    result, *statistics = kernel(*widen([tensor, *args]))
    return result.to(tensor.dtype), *statistics


@around("native_layer_norm_backward")
def layer_norm_backward(kernel: Kernel, grad: Tensor, *args: Any) -> Any:
    grads = kernel(*widen([grad, *args]))
    return tuple(each if each is None else each.to(grad.dtype) for each in grads)


@on_host("_fused_rms_norm")
def rms_norm(tensor: Tensor, shape: list[int], weight: Tensor | None, epsilon: float | None) -> Any:
    wide, axes = widen(tensor).contiguous(), list(range(-len(shape), 0))
    epsilon = torch.finfo(wide.dtype).eps if epsilon is None else epsilon
    factor = wide.square().mean(axes, keepdim=True).add_(epsilon).rsqrt_()
    result = wide * factor
    return (result if weight is None else result.mul_(weight)).to(tensor.dtype), factor


@on_host("_fused_rms_norm_backward")
def rms_norm_backward(
    grad: Tensor,
    tensor: Tensor,
    shape: list[int],
    factor: Tensor,
    weight: Tensor | None,
    wanted: list[bool],
) -> Any:
    normal, axes = widen(tensor) * factor, list(range(-len(shape), 0))
    scaled = widen(grad) if weight is None else widen(grad) * weight
    of_input = (scaled - normal * (scaled * normal).mean(axes, keepdim=True)) * factor
    has_weight = wanted[1] and weight is not None
    return (
        of_input.to(tensor.dtype).contiguous() if wanted[0] else None,
        (grad * normal).sum_to_size(shape).to(tensor.dtype) if has_weight else None,
    )


@on_device("cudnn_batch_norm")
def cudnn_batch_norm(tensor: Tensor, *args: Any, **outs: Tensor) -> Any:
    results = *torch.native_batch_norm(tensor, *args), tensor.new_empty(0, dtype=torch.uint8)
    if not outs:
        return results
    pairs = zip(outs.values(), results, strict=True)
    return tuple(out.resize_(result.shape).copy_(result) for out, result in pairs)


@on_device("cudnn_batch_norm_backward")
def cudnn_batch_norm_backward(tensor: Tensor, grad: Tensor, *args: Any) -> Any:
    *statistics, epsilon, _ = args
    return aten.native_batch_norm_backward(grad, tensor, *statistics, True, epsilon, [True] * 3)


# The steps of SyncBatchNorm.


def _by_channel(vector: Tensor, tensor: Tensor) -> Tensor:
    return widen(vector).view(-1, *[1] * (tensor.dim() - 2))


def _other_axes(tensor: Tensor) -> list[int]:
    return [0, *range(2, tensor.dim())]


@on_host("batch_norm_stats")
def statistics(tensor: Tensor, epsilon: float) -> Any:
    variance, mean = torch.var_mean(widen(tensor), _other_axes(tensor), correction=0)
    return mean, (variance + epsilon).rsqrt()


@on_host("batch_norm_gather_stats", "batch_norm_gather_stats_with_counts")
def gather_statistics(_: Tensor, means: Tensor, factors: Tensor, *args: Any) -> Any:
    running_mean, running_variance, momentum, epsilon, counts = args
    counts = torch.as_tensor(counts).to(means.dtype).expand(len(means))[:, None]
    total = counts.sum()
    mean = (means * counts).sum(0) / total
    squares = torch.where(
        counts > 0, (factors**-2 - epsilon + (means - mean) ** 2) * counts, 0
    ).sum(0)
    for running, value in ((running_mean, mean), (running_variance, squares / (total - 1))):
        if running is not None:
            running.copy_(running * (1 - momentum) + value * momentum)
    return mean, (squares / total + epsilon).rsqrt()


@on_host("batch_norm_elemt")
def normalize(
    tensor: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    factor: Tensor,
    _: float,
) -> Tensor:
    factor = factor if weight is None else factor * weight
    result = (tensor - _by_channel(mean, tensor)) * _by_channel(factor, tensor)
    return (result if bias is None else result + _by_channel(bias, tensor)).to(tensor.dtype)


@on_host("batch_norm_backward_reduce")
def reduce_gradients(
    grad: Tensor, tensor: Tensor, mean: Tensor, factor: Tensor, weight: Tensor | None, *wanted: bool
) -> Any:
    axes, dtype = _other_axes(tensor), (mean if weight is None else weight).dtype
    total, moment = widen(grad).sum(axes), (grad * (tensor - _by_channel(mean, tensor))).sum(axes)
    results = total, moment, (moment * factor).to(dtype), total.to(dtype)
    return tuple(
        each if is_wanted else None
        for each, is_wanted in zip(results, (wanted[0], *wanted), strict=True)
    )


@on_host("batch_norm_backward_elemt")
def input_gradient(
    grad: Tensor, tensor: Tensor, mean: Tensor, factor: Tensor, *args: Any
) -> Tensor:
    weight, total, moment, counts = args
    count, scale = counts.sum(), factor if weight is None else factor * weight
    slope = _by_channel(factor**2 * moment / count, tensor)
    centred = (
        grad - _by_channel(total / count, tensor) - (tensor - _by_channel(mean, tensor)) * slope
    )
    return (centred * _by_channel(scale, tensor)).to(tensor.dtype)

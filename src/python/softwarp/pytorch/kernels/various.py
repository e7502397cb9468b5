"""Small differences between a GPU's operators and the CPU's."""

from typing import Any

import torch
from torch import Tensor

from softwarp.pytorch.kernels.table import around, on_device, on_host
from softwarp.pytorch.precision import widen
from softwarp.pytorch.refusals import DeviceAssertion
from softwarp.pytorch.signatures import Kernel

aten = torch.ops.aten


@around("_softmax.out", "_log_softmax.out")
def softmax(kernel: Kernel, tensor: Tensor, axis: int, half_to_float: bool, out: Tensor) -> Any:
    return kernel(tensor.float() if half_to_float else tensor, axis, False, out=out)


@around("_softmax_backward_data.out", "_log_softmax_backward_data.out")
def softmax_backward(
    kernel: Kernel, grad: Tensor, result: Tensor, axis: int, dtype: torch.dtype, **outs: Tensor
) -> Any:
    if dtype == grad.dtype:
        return kernel(grad, result, axis, dtype, **outs)
    [(name, out)] = outs.items()
    wide = kernel(grad, result, axis, grad.dtype, **{name: grad.new_empty(0)})
    return out.resize_(wide.shape).copy_(wide)


@around("histc")
def histc(kernel: Kernel, tensor: Tensor, *args: Any, **out: Tensor) -> Any:
    if tensor.is_floating_point():
        return kernel(tensor, *args, **out)
    counts = torch.histc(tensor.double(), *args).to(tensor.dtype)
    return out["out"].resize_(counts.shape).copy_(counts) if out else counts


def _add_division(names: str, rounding: str | None) -> None:
    @around(*names.split())
    def divide(kernel: Kernel, top: Any, bottom: Any, **kwargs: Any) -> Any:
        mode = kwargs.get("rounding_mode", rounding)
        dtype = torch.result_type(top, bottom)
        if (
            mode is None
            or dtype.is_floating_point
            or dtype.is_complex
            or torch.as_tensor(bottom).all()
        ):
            return kernel(top, bottom, **kwargs)
        # An integer divided by zero has all its bits set, or 32 if the dividend has no more.
        signed, is_zero = torch.as_tensor(top).long(), torch.as_tensor(bottom) == 0
        value = torch.where((signed >> 32 == 0) & (dtype == torch.int64), 2**32 - 1, -1)
        value -= (signed < 0).long() * (mode == "floor")
        result = kernel(top, torch.where(is_zero, 1, torch.as_tensor(bottom)), **kwargs)
        return result.copy_(torch.where(is_zero, value, result))


_add_division("floor_divide floor_divide_", "floor")
_add_division("div.out_mode div_.Tensor_mode", None)
_add_division("remainder.Tensor_out remainder_.Tensor fmod.Tensor_out fmod_.Tensor", "trunc")


@around("abs.out")
def absolute(kernel: Kernel, tensor: Tensor, out: Tensor) -> Any:
    if tensor.dtype != torch.bool:
        return kernel(tensor, out=out)
    return (out if out.shape == tensor.shape else out.resize_(tensor.shape)).copy_(tensor)


@around("nansum")
def nansum(kernel: Kernel, tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
    if not tensor.is_complex():
        return kernel(tensor, *args, **kwargs)
    total = aten.sum.IntList_out if "out" in kwargs else aten.sum.dim_IntList
    return total(tensor.masked_fill(tensor.isnan(), 0), *args or [None], **kwargs)


@around("trace")
def trace(kernel: Kernel, tensor: Tensor) -> Any:
    return kernel(tensor.long() if tensor.dtype == torch.bool else tensor)


@on_host("_assert_async")
def assert_async(condition: Tensor, message: str = "input[0] != 0") -> None:
    if not condition:
        raise DeviceAssertion(message)


@on_host("_masked_scale")
def masked_scale(tensor: Tensor, mask: Tensor, scale: float) -> Tensor:
    return (widen(tensor) * mask * scale).to(tensor.dtype)


@on_device("_use_cudnn_ctc_loss")
def use_cudnn_ctc_loss(*_: Any) -> bool:
    """So ctc_loss takes PyTorch's own kernel."""
    return False


@on_device("relu")
def relu(tensor: Tensor) -> Tensor:
    """As the CPU's kernel does it, but into the device's memory."""
    if tensor.dtype == torch.bool:
        raise RuntimeError("Boolean inputs not supported for relu")
    return tensor.clamp_min(0)

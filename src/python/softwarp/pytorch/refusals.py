"""What a GPU's kernels refuse and the CPU's would take, or would refuse in another way."""

import os
import re
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from softwarp.pytorch.signatures import Signature

IS_LAUNCH_BLOCKING = os.environ.get("CUDA_LAUNCH_BLOCKING") == "1"

# They check values on the device, where the CPU's kernels raise.
_ASSERTING = re.compile(
    r"index.*|_index_put_impl_|gather|scatter.*|take|put_|masked_scatter_|_?embedding.*|nll_loss.*"
    r"|binary_cross_entropy|max_unpool.d|multi(label)?_margin_loss.*|repeat_interleave"
    r"|segment_reduce"
)
# The size of their result depends on values, so the host waits for those.
_WAITING = re.compile(r"nonzero|masked_select|_?unique.*|bincount|equal|_coalesce|_to_sparse.*")
_INTEGERS = {
    torch.uint8: "Byte",
    torch.int8: "Char",
    torch.int16: "Short",
    torch.int32: "Int",
    torch.int64: "Long",
}
# With the name that the message gives.
_WITHOUT_INTEGERS = {
    **dict.fromkeys(["mm", "addmm", "addmm_", "addbmm", "addbmm_"], "addmm_cuda"),
    **dict.fromkeys(["bmm", "baddbmm"], "baddbmm_cuda"),
    **dict.fromkeys(["dot", "vdot"], "dot"),
    "addmv": "addmv_impl_cuda",
    "_slow_conv2d_forward": "slow_conv2d_cuda",
    "slow_conv_transpose2d": "slow_conv_transpose2d_out_cuda",
    "slow_conv_transpose3d": "slow_conv_transpose3d_out_cuda",
    "slow_conv_dilated2d": "slow_conv_dilated<>",
    "slow_conv_dilated3d": "slow_conv_dilated<>",
    "_conv_depthwise2d": "conv_depthwise2d_forward_cuda",
    "avg_pool2d": "avg_pool2d_out_cuda_frame",
    "avg_pool3d": "avg_pool3d_out_cuda",
    "max_pool2d_with_indices": "max_pool2d_with_indices_out_cuda_frame",
    "max_pool3d_with_indices": "max_pool3d_with_indices_out_frame",
    "upsample_bilinear2d": "upsample_bilinear2d_out_frame",
    "upsample_bicubic2d": "upsample_bicubic2d_out_frame",
    "_upsample_bilinear2d_aa": "upsample_bilinear2d_out_frame",
    "_upsample_bicubic2d_aa": "upsample_bilinear2d_out_frame",
}


class MixedDevices(RuntimeError):
    """An operator's tensors are not all on one GPU."""


class DeviceAssertion(RuntimeError):
    """Raised by a function where the GPU's kernel asserts."""


def explain_devices(signature: Signature, args: Any, kwargs: dict[str, Any]) -> RuntimeError:
    places = []
    for parameter in signature.parameters:
        value = signature.find(parameter.name, args, kwargs)
        for tensor in value if isinstance(value, list) else [value]:
            if isinstance(tensor, Tensor) and (
                tensor.is_cuda or tensor.dim() or parameter.is_written
            ):
                places.append((parameter.name, tensor.device))
    first = places[0][1]
    name, other = next(place for place in places if place[1] != first)
    start = "Expected all tensors to be on the same device, but"
    if torch.Tag.pointwise in signature.overload.tags:
        first, other = sorted((first, other), key=lambda device: device.type == "cpu")
        return RuntimeError(f"{start} found at least two devices, {first} and {other}!")
    return RuntimeError(
        f"{start} got {name} is on {other}, different from other tensors on {first} "
        f"(when checking argument in method wrapper_CUDA_{signature.stem})"
    )


def waits_for_device(signature: Signature) -> Callable[[Any, dict[str, Any]], bool] | None:
    if signature.stem == "repeat_interleave":
        return lambda _, kwargs: kwargs.get("output_size") is None
    return (lambda *_: True) if _WAITING.fullmatch(signature.stem) else None


def type_check(signature: Signature) -> Callable[[Tensor], None] | None:
    """To be given the first operand."""
    name = _WITHOUT_INTEGERS.get(signature.stem)

    def check(tensor: Tensor) -> None:
        if tensor.dtype in _INTEGERS:
            raise NotImplementedError(f"\"{name}\" not implemented for '{_INTEGERS[tensor.dtype]}'")

    return check if name else None


def may_be_assertion(signature: Signature, error: Exception) -> bool:
    return isinstance(error, DeviceAssertion) or bool(_ASSERTING.fullmatch(signature.stem))


def assertion(signature: Signature, error: Exception) -> str:
    """In the form that a kernel prints. To the device, an operator is one thread."""
    reason = str(error).partition("\n")[0]
    return f"{signature.label}: block: [0,0,0], thread: [0,0,0] Assertion `{reason}` failed."

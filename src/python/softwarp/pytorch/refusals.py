"""What a GPU's kernels refuse and the CPU's would take, or would refuse in another way."""

import functools
import os
import re
import warnings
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
    **dict.fromkeys(["addmv", "addmv_"], "addmv_impl_cuda"),
    **dict.fromkeys(["cudnn_convolution", "cudnn_convolution_transpose"], "cudnn_convolution"),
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
# Kernels whose sums depend on the order of threads, also with the name in the message.
_UNORDERED = {
    **{
        stem: f"{stem.lstrip('_')}_cuda"
        for stem in (
            *(f"_adaptive_avg_pool{n}d_backward" for n in (2, 3)),
            *(
                f"{kind}{n}d_backward"
                for kind in ("fractional_max_pool", "grid_sampler_")
                for n in (2, 3)
            ),
            *(f"upsample_{kind}d_backward" for kind in ("linear1", "bicubic2", "trilinear3")),
            *(f"reflection_pad{n}d_backward" for n in (1, 3)),
            "adaptive_max_pool2d_backward",
            "avg_pool3d_backward",
            "nll_loss2d_forward",
            "scatter_reduce",
            "bincount",
        )
    },
    "histc": "_histc_cuda with floating point input",
    "put": "put_",
}
if torch.__version__ < "2.12":
    _UNORDERED |= {
        **dict.fromkeys(["median", "nanmedian"], "median CUDA with indices output"),
        "_ctc_loss_backward": "ctc_loss_backward_gpu",
        "max_pool3d_with_indices_backward": "max_pool3d_with_indices_backward_cuda",
        "index_reduce": "index_reduce_cuda",
    }
_UNORDERED_IF: dict[str, Callable[..., bool]] = {
    "nll_loss2d_forward": lambda *args: args[3] != 0,
    "scatter_reduce": lambda *args: args[4] == "prod",
    "bincount": lambda _, weights=None, *rest: weights is not None,
    "histc": lambda values, *_: values.is_floating_point(),
    **dict.fromkeys(["median", "nanmedian"], lambda *args: len(args) > 1),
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


def _check_type(name: str, first: Tensor, *_: Any) -> None:
    if first.dtype in _INTEGERS:
        raise NotImplementedError(f"\"{name}\" not implemented for '{_INTEGERS[first.dtype]}'")


def _check_order(name: str, applies: Callable[..., bool] | None, *args: Any) -> None:
    if torch.are_deterministic_algorithms_enabled() and (applies is None or applies(*args)):
        message = (
            f"{name} does not have a deterministic implementation, but you set "
            "'torch.use_deterministic_algorithms(True)'."
        )
        if not torch.is_deterministic_algorithms_warn_only_enabled():
            raise RuntimeError(message)
        warnings.warn(message, stacklevel=2)


def is_unordered(signature: Signature) -> bool:
    return signature.stem in _UNORDERED


def further_check(signature: Signature) -> Callable[..., None] | None:
    """To be given the positional arguments."""
    if name := _WITHOUT_INTEGERS.get(signature.stem):
        return functools.partial(_check_type, name)
    if name := _UNORDERED.get(signature.stem.rstrip("_")):
        return functools.partial(_check_order, name, _UNORDERED_IF.get(signature.stem.rstrip("_")))
    return None


def may_be_assertion(signature: Signature, error: Exception) -> bool:
    return isinstance(error, DeviceAssertion) or bool(_ASSERTING.fullmatch(signature.stem))


def assertion(signature: Signature, error: Exception) -> str:
    """In the form that a kernel prints. To the device, an operator is one thread."""
    reason = str(error).partition("\n")[0]
    return f"{signature.label}: block: [0,0,0], thread: [0,0,0] Assertion `{reason}` failed."

"""copy_. PyTorch's own kernel is left those cases that it gives to cudaMemcpyAsync."""

import functools

import torch
from torch import Tensor

from softwarp.pytorch import stream
from softwarp.pytorch.kernels.table import on_device
from softwarp.pytorch.operators import Operator
from softwarp.pytorch.signatures import Signature

# The type that a float becomes first, on its way to an integer.
_CONVERTED_AS = {
    **dict.fromkeys([torch.int8, torch.int16, torch.int32], torch.int32),
    **dict.fromkeys([torch.uint8, torch.int64], torch.int64),
}


@functools.cache
def _within_device() -> Operator:
    return Operator(Signature("aten::copy_"), _convert)


def _convert(target: Tensor, source: Tensor) -> Tensor:
    if source.is_floating_point() and target.dtype in _CONVERTED_AS:
        source = _saturate(source, _CONVERTED_AS[target.dtype])
    return target.copy_(source)


def _saturate(source: Tensor, dtype: torch.dtype) -> Tensor:
    """What is out of range becomes the least integer on x86, and the nearest on a GPU."""
    limits, integers = torch.iinfo(dtype), source.to(dtype)
    if integers.numel() and integers.min() == limits.min:
        source = source.double()
        integers.masked_fill_(source >= limits.max, limits.max)
        if dtype == torch.int32:
            integers.masked_fill_(source.isnan(), 0)
    return integers


def _is_memcpy(target: Tensor, source: Tensor) -> bool:
    def form(tensor: Tensor) -> tuple[object, ...]:
        return tensor.dtype, tensor.shape, tensor.is_contiguous(), tensor.is_conj(), tensor.is_neg()

    return target.is_contiguous() and form(target) == form(source)


@on_device("copy_")
def copy(target: Tensor, source: Tensor, non_blocking: bool = False) -> Tensor:
    device = target.get_device()
    if not isinstance(source, Tensor):
        return target.fill_(source)
    if device >= 0 and device == source.get_device():
        # To `check`, a real copy passes on which bytes are unwritten.
        if not (stream.current(device).is_observed and _is_memcpy(target, source)):
            return _within_device()(target, source)
    elif device >= 0 and source.is_cuda and not _is_memcpy(target, source):
        packed = source.resolve_conj().resolve_neg().contiguous()
        return copy(target, packed.to(target.device))
    key = torch.DispatchKey.CompositeExplicitAutograd
    return torch.ops.aten.copy_.default._op_dk(key, target, source, non_blocking)

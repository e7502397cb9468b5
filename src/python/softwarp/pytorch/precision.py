"""16-bit floats as a GPU takes them: computed in float32, and rounded once."""

import re
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from softwarp.pytorch.signatures import Kernel, Signature

WIDER = {torch.half: torch.float, torch.bfloat16: torch.float, torch.chalf: torch.cfloat}
# Without special instructions the CPU's kernels for these are many times slower in 16 bits. For the
# last few, they round along the way.
_ALWAYS_WIDE = re.compile(
    r"(add|badd)?b?mm|_addmm_activation|addmv|.*conv(olution|2d|_transpose|_dilated).*|_fft_.*"
    r"|grid_sampler_.*|index_add|scatter_add"
)
# The CPU has no 16-bit kernel for these, and neither has a GPU.
_NEVER_WIDE = re.compile(
    r"_?linalg_.*|_?cholesky.*|geqrf|ormqr|triangular_solve|lu_unpack|histc|_[cp]dist_.*|_ctc_loss.*"
    r"|special_(?!entr|erfcx$|i[01]).*|polar|igammac?"
)
_LACKS_TYPE = re.compile(
    r"(not implemented for '|complex tensor, but got )(Half|BFloat16|ComplexHalf)"
)


def widen(value: Any) -> Any:
    if isinstance(value, list):
        return [widen(each) for each in value]
    if isinstance(value, Tensor) and value.dtype in WIDER:
        return value.to(WIDER[value.dtype])
    return WIDER.get(value, value) if isinstance(value, torch.dtype) else value


def _tensors(values: Any) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, list):
            yield from _tensors(value)
        elif isinstance(value, Tensor):
            yield value


def _call_wide(signature: Signature, function: Kernel, args: Any, kwargs: dict[str, Any]) -> Any:
    is_brain = any(each.dtype == torch.bfloat16 for each in _tensors([*args, *kwargs.values()]))
    narrower = {torch.float: torch.bfloat16 if is_brain else torch.half, torch.cfloat: torch.chalf}
    wide_args, wide_kwargs = widen(list(args)), {key: widen(each) for key, each in kwargs.items()}
    result = function(*wide_args, **wide_kwargs)
    originals = {}
    for parameter in signature.parameters:
        if parameter.is_written:
            given = _tensors([signature.find(parameter.name, args, kwargs)])
            used = _tensors([signature.find(parameter.name, wide_args, wide_kwargs)])
            for tensor, wide in zip(given, used, strict=True):
                if tensor.layout is not torch.strided:
                    tensor.resize_as_sparse_(wide)
                elif tensor.shape != wide.shape:
                    tensor.resize_(wide.shape)
                originals[id(wide)] = tensor.copy_(wide)

    def narrow(value: Any) -> Any:
        if isinstance(value, (tuple, list)):
            return type(value)(map(narrow, value))
        if id(value) in originals:
            return originals[id(value)]
        return value.to(narrower.get(value.dtype, value.dtype)) if torch.is_tensor(value) else value

    return narrow(result)


def in_float(signature: Signature, function: Kernel) -> Kernel:
    """Operands of mixed types are left as they are, for the function to refuse."""

    def kernel(*args: Any, **kwargs: Any) -> Any:
        if args[0].dtype in WIDER:
            types = {each.dtype for each in _tensors(args) if each.is_floating_point()}
            if len(types) <= 1:
                return _call_wide(signature, function, args, kwargs)
        return function(*args, **kwargs)

    return kernel


def as_on_gpu(signature: Signature) -> Kernel:
    """The CPU's kernel, with the 16-bit types that a GPU has."""
    function = signature.overload._op
    if _ALWAYS_WIDE.fullmatch(signature.stem):
        return in_float(signature, function)
    if _NEVER_WIDE.fullmatch(signature.stem):
        return function

    def kernel(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except RuntimeError as error:
            if not _LACKS_TYPE.search(str(error)):
                raise
        return _call_wide(signature, function, args, kwargs)

    return kernel

"""The kernels of this folder, by operator. A name without an overload stands for all of them.

@on_host("mm.dtype")      a function of CPU tensors, which is one operation in the stream
@drawing("uniform_")      the same, with a philox.Draws as its first argument
@on_device("copy_")       a function of the device's tensors, which calls other operators

Arguments are those of the schema, without the trailing ones that have their default. The function
never gets a lone `out`: its result is stored there. It may be a variant of the CPU's kernel:

@around("histc")          gets that kernel as its first argument, and `out` too

@above_autograd("gru.data") replaces a composite, whose parts autograd must see
"""

import functools
from collections.abc import Callable
from typing import Any

from softwarp.pytorch import precision
from softwarp.pytorch.operators import Operator
from softwarp.pytorch.philox import RandomOperator
from softwarp.pytorch.signatures import Kernel, Signature

# For shortcuts.py, where PyTorch has no `out=` form. Given a call's arguments, each gives one or
# None. A form raises for a later call that it cannot do, which differs only in its floats.
short_ways: dict[str, Callable[..., Kernel | None]] = {}
composites: dict[str, Kernel] = {}
_makers: dict[str, Callable[[Signature], Kernel]] = {}


def find(name: str) -> Callable[[Signature], Kernel] | None:
    return _makers.get(name) or _makers.get(name.partition(".")[0])


def _storing(signature: Signature, function: Kernel) -> Kernel:
    if [each.name for each in signature.parameters if each.is_out] != ["out"]:
        return function

    def kernel(*args: Any, out: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        if out.shape != result.shape:
            out.resize_(result.shape)
        return out.copy_(result)

    return kernel


def _decorator(
    make: Callable[[Signature, Kernel], Kernel],
) -> Callable[..., Callable[[Kernel], Kernel]]:
    def for_names(*names: str) -> Callable[[Kernel], Kernel]:
        def add(function: Kernel) -> Kernel:
            for name in names:
                _makers[f"aten::{name}"] = lambda signature: make(signature, function)
            return function

        return add

    return for_names


on_host = _decorator(lambda signature, function: Operator(signature, _storing(signature, function)))
drawing = _decorator(
    lambda signature, function: RandomOperator(signature, _storing(signature, function))
)
on_device = _decorator(lambda _, function: function)
around = _decorator(
    lambda signature, function: Operator(
        signature, functools.partial(function, precision.as_on_gpu(signature))
    )
)


def above_autograd(name: str) -> Callable[[Kernel], Kernel]:
    return lambda function: composites.setdefault(f"aten::{name}", function)

"""The short way through an operator that has an `out=` form, for calls like an earlier one.

Such an operator's checks and the layout of its results depend only on the layouts of its operands.
So the first call goes the long way and leaves a plan, by which later ones allocate the same results
and call the CPU's kernel at once. src/libraries/torch/shortcuts.cpp follows the plans.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

from softwarp.pytorch import stream, views
from softwarp.pytorch.operators import as_kernel, never_compiled
from softwarp.pytorch.signatures import Kernel

# A function of CPU tensors, with the names of its `out` arguments.
OutForm = tuple[Kernel, tuple[str, ...]]
# Those two, the layouts of the `out` arguments, further results that hold no data, and the methods
# that acquire and release the stream's lock. It is empty where there is no short way.
Plan = tuple[Any, ...]

_Make = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object)
_MOST_PLANS, _MOST_VIEWS = 1 << 12, 1 << 14
_views: dict[bytes, Tensor] = {}


@never_compiled
def _add_view(key: bytes, tensor: Tensor) -> Tensor:
    if tensor.numel() and not tensor.untyped_storage().nbytes():
        raise RuntimeError("the tensor has elements, but its storage has been freed")
    if len(_views) >= _MOST_VIEWS:
        _views.clear()
    return _views.setdefault(key, views.tight_view(tensor))


@functools.cache
def _loans() -> Any:
    """The structure Loans of shortcuts.cpp, which keeps its objects alive."""
    objects = [
        *(Tensor, Parameter, int, float, list, "_cdata"),
        *(torch._C._cuda_getDevice, torch._C._cuda_getCurrentRawStream, torch.get_default_dtype),
        *(torch._C._is_torch_function_mode_enabled, torch._C._dynamo.guards._empty_strided_cuda),
        *(_views, _add_view),
    ]
    library = ctypes.CDLL(torch._C.__file__)
    getters = [
        ctypes.cast(getattr(library, f"aoti_torch_get_{name}"), ctypes.c_void_p)
        for name in ("data_ptr", "dim", "sizes", "strides", "dtype", "device_index")
    ]
    loans = (ctypes.c_void_p * (len(objects) + len(getters)))(*map(id, objects), *getters)
    loans.kept = objects  # type: ignore[attr-defined]
    return loans


def _is_plain(value: Any, device: int) -> bool:
    """Whether its view is all that there is to it."""
    if isinstance(value, (list, tuple)):
        return all(_is_plain(each, device) for each in value)
    if not isinstance(value, Tensor):
        return True
    is_subclass = type(value) not in (Tensor, Parameter)
    return not (is_subclass or value.is_complex()) and value.get_device() == device


def _holds_data(result: Any) -> bool:
    return isinstance(result, Tensor) and result.is_cuda and result.numel() > 0


def _make_plan(find_form: Callable[[Any], OutForm | None], args: Any, result: Any) -> Plan:
    queue = stream.current(torch._C._cuda_getDevice())
    if queue.is_observed or (form := find_form(args)) is None:
        return ()
    function, names = form
    results = result if isinstance(result, tuple) else (result,)
    outs, rest = results[: len(names)], results[len(names) :]
    if any(map(_holds_data, rest)) or not all(map(_holds_data, outs)):
        return ()
    if not _is_plain([args, outs], queue.index):
        return ()
    layouts = tuple((tuple(each.shape), each.stride(), each.dtype) for each in outs)
    return function, names, layouts, rest, queue.lock.acquire, queue.lock.release


def with_shortcut(long_way: Kernel, find_form: Callable[[Any], OutForm | None]) -> Kernel:
    """`find_form` is given a call's positional arguments."""
    plans: dict[bytes, Plan] = {}

    @never_compiled
    def learn(key: bytes, args: Any, kwargs: dict[str, Any]) -> Any:
        result = long_way(*args, **kwargs)
        if key not in plans and not torch._C._is_torch_function_mode_enabled():
            if len(plans) >= _MOST_PLANS:
                plans.clear()
            plans[key] = as_kernel(_make_plan, find_form, args, result)
        return result

    make = _Make(("softwarp_torch_shortcut", stream.library()))
    return make(_loans(), (plans, learn, _loans()))

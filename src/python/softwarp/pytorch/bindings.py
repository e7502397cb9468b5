"""The few of PyTorch's functions that matter to us and are no operators."""

import contextlib
import functools
import weakref
from collections.abc import Callable
from typing import Any

import torch

from softwarp.pytorch import philox, stream
from softwarp.pytorch.signatures import Kernel

# Of each graph: its device, and its calls of random operators.
_graphs: weakref.WeakKeyDictionary[Any, tuple[int, list[philox.Draws]]] = (
    weakref.WeakKeyDictionary()
)


def _capture_end(original: Kernel, graph: Any) -> None:
    device = torch.cuda.current_device()
    _graphs[graph] = device, philox.captured.pop(device, [])
    original(graph)


def _replay(original: Kernel, graph: Any) -> None:
    """It waits, since the nodes need Python's lock: the caller might hold that in a later wait."""
    device, calls = _graphs.get(graph, (torch.cuda.current_device(), []))
    for draws in calls:
        draws.reserve(draws.used)
    original(graph)
    with contextlib.suppress(RuntimeError):  # a fault is for the next call to report
        stream.current(device).take_turn()


def _share(original: Kernel, storage: Any, *args: Any) -> Any:
    """Sharing moves pages, so no operator may be writing to them."""
    with contextlib.ExitStack() as locks:
        for queue in list(stream.streams.values()):
            locks.enter_context(queue.lock)
        return original(storage, *args)


def _sleep(cycles: int) -> None:
    kilohertz = torch.cuda.get_device_properties().clock_rate
    stream.current(torch.cuda.current_device()).sleep(cycles / kilohertz / 1000)


def _accept_cudnn() -> None:
    """It is never called, so its version must not rule out an old GPU."""
    if torch.backends.cudnn.is_available():
        major, minor, patch = torch._C._cudnn.getCompileVersion()
        version = major * 10000 + minor * 100 + patch
        torch.backends.cudnn._init.__globals__["__cudnn_version"] = version


def _wrap(owner: type, name: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def method(*args: Any) -> Any:
        return wrapper(original, *args)

    setattr(owner, name, method)


def adapt() -> None:
    _wrap(torch.cuda.CUDAGraph, "capture_end", _capture_end)
    _wrap(torch.cuda.CUDAGraph, "replay", _replay)
    _wrap(torch.UntypedStorage, "_share_cuda_", _share)
    torch._C._cuda_sleep = _sleep
    _accept_cudnn()

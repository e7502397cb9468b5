"""The few of PyTorch's functions that reach the device without an operator."""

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
    with philox.locks[device]:
        for draws in calls:
            draws.begin()
            draws.end()
    original(graph)
    with contextlib.suppress(RuntimeError):  # a fault is for the next call to report
        stream.current(device).take_turn()


def _share(original: Kernel, storage: Any, *args: Any) -> Any:
    """Sharing moves pages, so no operator may be writing to them."""
    with contextlib.ExitStack() as locks:
        for queue in list(stream.streams.values()):
            locks.enter_context(queue.lock)
        return original(storage, *args)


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

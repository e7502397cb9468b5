"""Operators as work in a stream. src/libraries/torch/operators.cpp is the other side."""

import ctypes
import functools
import threading
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_double, c_int, c_size_t, c_uint8, c_uint64, c_void_p

import torch

from softwarp import native

_IS_CAPTURING = -1


class Region(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        *[(field, c_uint64) for field in ("address", "width", "height", "pitch")],
        *[(field, c_uint64) for field in ("depth", "slice_pitch", "element_size")],
        ("role", c_uint8),
        ("part", c_uint8),
    ]


class Declaration(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("regions", POINTER(Region)),
        ("count", c_uint64),
        ("operations", c_double),
        ("unit", c_uint8),
    ]


# Gives the message of an assertion that has failed.
Body = Callable[[], str | None]
_Replay = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_size_t)
_bodies: dict[int, Body] = {}


@_Replay
def _replay(key: int, failure: int, size: int) -> None:
    if message := _bodies[key]():
        text = message.encode()[: size - 1]
        ctypes.memmove(failure, text, len(text))


@functools.cache
def library() -> ctypes.CDLL:
    found = native.library("libsoftwarp_torch.so")
    found.softwarp_torch_host_view.argtypes = [c_void_p]
    found.softwarp_torch_host_view.restype = c_uint64
    found.softwarp_torch_take_turn.argtypes = [c_int, c_void_p, POINTER(Declaration), c_char_p]
    found.softwarp_torch_capture.argtypes = [
        c_int,
        c_void_p,
        POINTER(Declaration),
        _Replay,
        c_void_p,
    ]
    found.softwarp_torch_sleep.argtypes = [c_int, c_void_p, c_double]
    found.softwarp_torch_take_released.restype = c_void_p
    return found


class Stream:
    def __init__(self, device: int, handle: int) -> None:
        self.device = torch.device("cuda", device)
        self.index, self.handle = device, handle
        self.is_observed = bool(library().softwarp_torch_is_observed())
        # Held for an operator's turn, since threads may share a stream.
        self.lock = threading.RLock()
        self._take_turn = library().softwarp_torch_take_turn

    def take_turn(self, declaration: Declaration | None = None, failure: str = "") -> bool:
        """Waits for the earlier work, unseen by observers. False while it is being captured."""
        status = self._take_turn(self.index, self.handle, declaration, failure.encode() or None)
        if status > 0:
            self._raise(status)
        return status != _IS_CAPTURING

    def capture(self, declaration: Declaration, body: Body) -> None:
        while released := library().softwarp_torch_take_released():
            del _bodies[released]
        _bodies[id(body)] = body
        capture = library().softwarp_torch_capture
        if status := capture(self.index, self.handle, declaration, _replay, id(body)):
            self._raise(status)

    def sleep(self, seconds: float) -> None:
        if status := library().softwarp_torch_sleep(self.index, self.handle, seconds):
            self._raise(status)

    def synchronize(self) -> None:
        torch.cuda.current_stream(self.index).synchronize()

    def _raise(self, status: int) -> None:
        self.synchronize()  # which meets the same error, and raises it in PyTorch's own words
        torch.cuda.check_error(status)


streams: dict[tuple[int, int], Stream] = {}


def current(device: int) -> Stream:
    key = device, torch._C._cuda_getCurrentRawStream(device)
    return streams.get(key) or streams.setdefault(key, Stream(*key))

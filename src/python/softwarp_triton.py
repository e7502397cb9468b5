"""Lets Triton launch kernels without PyTorch.

    import softwarp_triton
    softwarp_triton.activate()
    x = softwarp_triton.Tensor.from_numpy(array)
    kernel[grid](x, ...)
    result = x.numpy()

It uses only the driver API, so it works on a real GPU too.
"""

import ctypes
import time
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import triton
from triton.backends.nvidia.driver import CudaDriver, CudaLauncher, CudaUtils

_cuda = ctypes.CDLL("libcuda.so.1")


def _call(name: str, *arguments: object) -> None:
    if result := getattr(_cuda, name)(*arguments):
        text = ctypes.c_char_p()
        _cuda.cuGetErrorName(result, ctypes.byref(text))
        raise RuntimeError(f"{name}: {(text.value or b'unknown error').decode()}")


class Tensor:
    """A contiguous array in device memory, with what Triton and its users ask of a tensor."""

    def __init__(self, shape: int | Sequence[int], dtype: npt.DTypeLike) -> None:
        self.shape = (shape,) if isinstance(shape, int) else tuple(shape)
        self._dtype = np.dtype(dtype)
        self.dtype = self._dtype.name
        self._size = ctypes.c_size_t(self.numel() * self._dtype.itemsize)
        self._address = ctypes.c_uint64()
        if self._size.value:
            _call("cuMemAlloc_v2", ctypes.byref(self._address), self._size)
            weakref.finalize(self, _cuda.cuMemFree_v2, self._address)

    @classmethod
    def from_numpy(cls, array: npt.ArrayLike) -> "Tensor":
        source = np.ascontiguousarray(array)
        tensor = cls(source.shape, source.dtype)
        _call("cuMemcpyHtoD_v2", tensor._address, source.ctypes, tensor._size)
        return tensor

    def numpy(self) -> npt.NDArray[Any]:
        """A copy, made when earlier kernels are done."""
        result = np.empty(self.shape, self._dtype)
        _call("cuMemcpyDtoH_v2", result.ctypes, self._address, self._size)
        return result

    def zero_(self) -> None:
        _call("cuMemsetD8_v2", self._address, 0, self._size)

    def data_ptr(self) -> int:
        return self._address.value

    def numel(self) -> int:
        return int(np.prod(self.shape))

    def stride(self, axis: int) -> int:
        return int(np.prod(self.shape[axis:][1:]))


def _time_once(call: Callable[[], object], quantiles: Sequence[float], **_: object) -> list[float]:
    """For the autotuner. A CPU's times say nothing of a GPU's, so one run is enough."""
    start = time.perf_counter()
    call()
    _call("cuCtxSynchronize")
    return [(time.perf_counter() - start) * 1e3] * len(quantiles)


class Driver(CudaDriver):
    """Triton's CUDA driver, with the questions that it puts to PyTorch put to libcuda."""

    def __init__(self, device: int) -> None:  # The base class's constructor imports torch.
        _call("cuInit", 0)
        self.set_current_device(device)
        self.utils = CudaUtils()
        self.launcher_cls = CudaLauncher

    def set_current_device(self, device: int) -> None:
        context = ctypes.c_void_p()
        _call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
        _call("cuCtxSetCurrent", context)
        self._device = device

    def get_current_device(self) -> int:
        return self._device

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_device_capability(self, device: int) -> tuple[int, int]:
        major, minor = ctypes.c_int(), ctypes.c_int()
        _call("cuDeviceComputeCapability", ctypes.byref(major), ctypes.byref(minor), device)
        return major.value, minor.value

    def get_benchmarker(self) -> Callable[..., list[float]]:
        return _time_once


def activate(device: int = 0) -> None:
    """Makes Triton launch on this device, in its primary context and default stream."""
    triton.runtime.driver.set_active(Driver(device))
    triton.set_allocator(lambda size, alignment, stream: Tensor(size, np.int8))

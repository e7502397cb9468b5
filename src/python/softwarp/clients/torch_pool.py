"""Under `check`, each block of PyTorch's caching allocator is an allocation of its own."""

import ctypes
import os
import warnings

import torch

from softwarp import native


def install() -> None:
    if not native.is_checking() or not torch.version.cuda:
        return
    core = native.library("libsoftwarp_core.so")
    watch = native.library("libsoftwarp_shim.so").softwarp_watch_torch_pool
    watch.restype = ctypes.c_bool
    allocator = ctypes.c_void_p(ctypes.CDLL("libc10_cuda.so", os.RTLD_NOLOAD)._handle)
    if not watch(allocator, core.softwarp_pool_take, core.softwarp_pool_give_back):
        warnings.warn(
            f"softwarp check cannot follow the pool of PyTorch {torch.__version__}, which may hide "
            "overruns. Set PYTORCH_NO_CUDA_MEMORY_CACHING=1.",
            stacklevel=1,
        )

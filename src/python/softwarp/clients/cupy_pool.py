"""Under `check`, each block of CuPy's pools is an allocation of its own."""

import ctypes
import threading

from cupy.cuda import MemoryHook

from softwarp import native


class Hook(MemoryHook):
    name = "softwarp"

    def __init__(self) -> None:
        self._core = native.library("libsoftwarp_core.so")

    def malloc_postprocess(self, *, mem_ptr: int, size: int, **_: int) -> None:
        if mem_ptr:
            self._core.softwarp_pool_take(ctypes.c_void_p(mem_ptr), ctypes.c_size_t(size))

    def free_preprocess(self, *, mem_ptr: int, **_: int) -> None:
        self._core.softwarp_pool_give_back(ctypes.c_void_p(mem_ptr))


def install() -> None:
    if not native.is_checking():
        return
    hook = Hook()
    hook.__enter__()
    # A hook serves one thread.
    start = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    def start_with_hook(thread: threading.Thread) -> None:
        with hook:
            start(thread)

    threading.Thread._bootstrap_inner = start_with_hook  # type: ignore[attr-defined]

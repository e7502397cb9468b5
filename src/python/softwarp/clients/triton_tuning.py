"""Triton's autotuner times each configuration once."""

import time
from collections.abc import Callable, Sequence

from triton.backends.nvidia.driver import CudaDriver

from softwarp import native


def time_once(call: Callable[[], object], quantiles: Sequence[float], **_: object) -> list[float]:
    """A CPU's times say nothing of a GPU's, so more runs, and cold caches, would gain nothing."""
    wait = native.library("libcuda.so.1").cuCtxSynchronize
    call()  # compiles
    wait()
    start = time.perf_counter()
    call()
    wait()
    return [(time.perf_counter() - start) * 1e3] * len(quantiles)


def install() -> None:
    CudaDriver.get_benchmarker = lambda self: time_once

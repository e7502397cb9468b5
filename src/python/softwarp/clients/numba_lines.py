"""Numba's kernels get their lines without `lineinfo=True`, which leaves their code as it is."""

import functools
from typing import Any

from numba.cuda.dispatcher import CUDADispatcher


def install() -> None:
    initialize = CUDADispatcher.__init__

    @functools.wraps(initialize)
    def initialize_with_lines(self: Any, *arguments: Any, **options: Any) -> None:
        initialize(self, *arguments, **options)
        if not self.targetoptions.get("debug"):
            self.targetoptions["lineinfo"] = True

    CUDADispatcher.__init__ = initialize_with_lines

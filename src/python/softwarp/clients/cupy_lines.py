"""Under `check` and `profile`, CuPy's kernels get the lines of the Python that holds them."""

import functools
import os
from pathlib import Path
from typing import Any

from cupy.cuda import compiler

from softwarp import native
from softwarp.clients import source_lines


def install() -> None:
    if not native.is_observed():
        return
    compile_module = compiler._compile_module_with_cache

    @functools.wraps(compile_module)
    def compile_with_origins(source: str, *arguments: Any, **options: Any) -> Any:
        folder = Path(os.environ.get("CUPY_CACHE_DIR", "~/.cupy/kernel_cache")).expanduser()
        return compile_module(source_lines.with_origins(source, folder), *arguments, **options)

    compiler._compile_module_with_cache = compile_with_origins

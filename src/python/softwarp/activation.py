"""Does from within a running process what `softwarp run` does before one starts."""

import ctypes
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence

from softwarp import TooLateError, imports, native

_FIX = "Restart Python and activate Softwarp first, or start Python with `softwarp run`."
_NOT_INITIALIZED = 3


def flags_of(options: Mapping[str, object]) -> list[str]:
    """The command's options for {"other_ptx": True, "gpus": 2, "gpu": None}."""
    return [
        "--" + name.replace("_", "-") + ("" if value is True else f"={value}")
        for name, value in options.items()
        if value is not None and value is not False
    ]


def _variables_of(command: Sequence[str]) -> dict[str, str]:
    """Those that the command would change for its program."""
    done = subprocess.run(
        [native.COMMAND, *command, "--", "/usr/bin/env", "-0"], capture_output=True
    )
    if done.returncode != 0:
        raise ValueError(os.fsdecode(done.stderr).strip().removeprefix("softwarp: "))
    pairs = (entry.partition("=") for entry in os.fsdecode(done.stdout).split("\0") if entry)
    return {name: value for name, _, value in pairs if os.environ.get(name) != value}


def _if_loaded(soname: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(soname, os.RTLD_NOLOAD)
    except OSError:
        return None


def _refuse_if_late(variables: Mapping[str, str]) -> None:
    if core := _if_loaded("libsoftwarp_core.so"):
        changed = ", ".join(name for name in variables if name.startswith("SOFTWARP_"))
        if changed and core.softwarp_has_been_called():
            raise TooLateError(f"The virtual GPU is in use, so {changed} cannot change. {_FIX}")
        return
    driver = _if_loaded("libcuda.so.1")
    if driver and driver.cuCtxGetCurrent(ctypes.byref(ctypes.c_void_p())) != _NOT_INITIALIZED:
        raise TooLateError(f"This process has already used NVIDIA's driver. {_FIX}")


def _load_libraries() -> None:
    shim = ctypes.CDLL(str(native.LIBRARIES / "libsoftwarp_shim.so"), os.RTLD_GLOBAL)
    # Whoever asks for one of these by its name is given the copy that is loaded.
    for path in sorted(native.LIBRARIES.glob("lib*.so.*")):
        native.library(path.name)
    shim.softwarp_adopt_process()


def _refuse_if_given_up() -> None:
    """Some packages look for a GPU only once, and may have found none."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return
    torch = sys.modules.get("torch")
    if torch and torch.version.cuda and torch._C._cuda_getDeviceCount() == 0:
        raise TooLateError(f"PyTorch has already looked for a GPU, and will not look again. {_FIX}")
    numba = sys.modules.get("numba.cuda.cudadrv.driver")
    if numba and numba.driver.initialization_error is not None:
        raise TooLateError(f"Numba has already looked for a GPU, and will not look again. {_FIX}")


def activate(command: Sequence[str], more_variables: Mapping[str, str] | None = None) -> None:
    """`command` is `run` or `check`, with its options."""
    variables = {**_variables_of(command), **(more_variables or {})}
    _refuse_if_late(variables)
    os.environ.update(variables)
    if not hasattr(ctypes.CDLL(None), "softwarp_adopt_process"):
        _load_libraries()
        _refuse_if_given_up()
    imports.watch()

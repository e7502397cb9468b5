"""Softwarp runs CUDA programs on the CPU, as a virtual NVIDIA GPU.

    import softwarp
    softwarp.activate(gpu="a100")

PYTEST_DONT_REWRITE: under `softwarp run` this module is imported before pytest is.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from IPython import InteractiveShell


class TooLateError(RuntimeError):
    """This process has already used CUDA, so Softwarp cannot take its place or change."""


def activate(gpu: str | None = None, **options: object) -> None:
    """Puts this interpreter, and the processes that it starts, on a virtual GPU.

    The options are those of `softwarp run`: gpus=2, timeout=10, memory_limit="2G". PyTorch, CuPy
    and the like may have been imported, but not yet used CUDA.
    """
    from softwarp import activation

    activation.activate(["run", *activation.flags_of({"gpu": gpu, **options})])


def load_ipython_extension(shell: InteractiveShell) -> None:
    from softwarp import notebook

    shell.register_magic_function(notebook.softwarp, "cell")

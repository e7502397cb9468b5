"""Fits other packages to the virtual GPU, as each is imported.

Every Python under `softwarp run` loads this module, so it imports nothing that is slow.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

# The modules of ours whose install() is called when a package has been imported.
FITTINGS = {
    "cupy": ["softwarp.clients.cupy_lines", "softwarp.clients.cupy_pool"],
    "numba.cuda.dispatcher": ["softwarp.clients.numba_lines"],
    "torch": ["softwarp.pytorch", "softwarp.clients.torch_pool"],
    "torchaudio": ["softwarp.pytorch.companions"],
    "torchvision": ["softwarp.pytorch.companions"],
    "triton.backends.nvidia.driver": ["softwarp.clients.triton_tuning"],
}


def prepare(package: str) -> None:
    """Runs just before a package of FITTINGS does."""


def fit(package: str) -> None:
    for name in FITTINGS.pop(package, []):
        __import__(name)
        sys.modules[name].install()


class Finder:
    """Finds what the other finders would, and has its loader call fit()."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in FITTINGS:
            return None
        later = [
            f for f in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(f, "find_spec")
        ]
        spec = next(filter(None, (each.find_spec(name, path, target) for each in later)), None)
        if spec is None or spec.loader is None or spec.origin is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_fit(module: ModuleType) -> None:
            prepare(module.__name__)
            execute(module)
            fit(module.__name__)

        spec.loader.exec_module = execute_and_fit  # type: ignore[method-assign]
        return spec


def watch() -> None:
    """Fits the packages that have been imported, and from now on the others."""
    if not any(isinstance(finder, Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, Finder())
    for package in [package for package in FITTINGS if package in sys.modules]:
        fit(package)

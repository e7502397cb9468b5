"""torchvision's and torchaudio's own operators, which are built as PyTorch's are."""

import sys

from softwarp import pytorch

_done: set[str] = set()


def install() -> None:
    """Called when either has been imported."""
    if pytorch.install():
        from softwarp.pytorch import registry, stream

        for package in {"torchvision", "torchaudio"} & sys.modules.keys() - _done:
            _done.add(package)
            stream.library().softwarp_torch_disregard(f"/{package}/".encode())
            registry.register_spaces(package)

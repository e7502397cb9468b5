"""Runs PyTorch's operators for `cuda` as its own CPU kernels, on the device's memory.

registry.py gives each operator its kernel. Most get one of operators.py, which takes a turn in the
current stream (stream.py) and calls the CPU's kernel on views of the device's tensors (views.py).
kernels/ has those that the CPU lacks, or does differently.
"""

import functools
import os
import sys


@functools.cache
def install() -> bool:
    """Called when torch has been imported. Says whether its operators now run on the CPU."""
    import torch

    choice = os.environ.get("SOFTWARP_TORCH") or "cpu"
    if choice not in ("cpu", "kernels"):
        raise ValueError(f"softwarp: SOFTWARP_TORCH is 'cpu' or 'kernels', not '{choice}'")
    if torch.version.cuda is None:
        print(
            f"softwarp: PyTorch {torch.__version__} was built without CUDA, so it finds no GPU. "
            "Install a build for CUDA 12 or 13.",
            file=sys.stderr,
        )
    if torch.version.cuda is None or choice != "cpu":
        return False
    from softwarp.pytorch import bindings, registry, stream

    # Their kernels never run, so their PTX must not decide which GPU this is.
    for libraries in (b"/libtorch", b"/libmagma"):
        stream.library().softwarp_torch_disregard(libraries)
    registry.register_all()
    bindings.adapt()
    return True

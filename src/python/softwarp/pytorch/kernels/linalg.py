"""The options of torch.linalg that only a GPU has, or lacks."""

from typing import Any

import torch
from torch import Tensor

from softwarp.pytorch.kernels.table import around
from softwarp.pytorch.signatures import Kernel


@around("_linalg_svd.U")
def svd(
    kernel: Kernel, matrix: Tensor, *args: Any, driver: str | None = None, **outs: Tensor
) -> Any:
    if driver not in (None, "gesvd", "gesvdj", "gesvda"):
        raise RuntimeError(
            f"torch.linalg.svd: unknown svd driver {driver} in svd_cusolver computation."
        )
    return kernel(matrix, *args, **outs)


@around("linalg_lstsq.out")
def least_squares(kernel: Kernel, *args: Any, driver: str | None = None, **outs: Tensor) -> Any:
    if (driver or "gels").lower() != "gels":
        raise RuntimeError(
            "torch.linalg.lstsq: `driver` other than `gels` is not supported on CUDA"
        )
    return kernel(*args, driver="gels", **outs)


def _eliminate(matrix: Tensor) -> Tensor:
    """L and U in one matrix, without pivoting."""
    factors = matrix.clone()
    for k in range(min(matrix.shape[-2:])):
        column, row = factors[..., k + 1 :, k : k + 1], factors[..., k : k + 1, k + 1 :]
        column /= factors[..., k : k + 1, k : k + 1]
        factors[..., k + 1 :, k + 1 :] -= column * row
    return factors


@around("linalg_lu_factor_ex.out")
def lu_factor(kernel: Kernel, matrix: Tensor, pivot: bool = True, **kwargs: Any) -> Any:
    if pivot:
        return kernel(matrix, **kwargs)
    unpivoted = _eliminate(matrix)
    factors, pivots, info = kernel(matrix, **kwargs)  # for the checks and the shapes
    places = torch.arange(1, pivots.shape[-1] + 1)
    if pivots.numel():
        is_zero = unpivoted.diagonal(0, -2, -1) == 0
        info.copy_(torch.where(is_zero.any(-1), is_zero.int().argmax(-1) + 1, 0))
    return factors.copy_(unpivoted), pivots.copy_(places), info


@around("linalg_lu.out")
def lu(kernel: Kernel, matrix: Tensor, pivot: bool = True, **outs: Tensor) -> Any:
    if pivot:
        return kernel(matrix, **outs)
    factors, size = _eliminate(matrix), min(matrix.shape[-2:])
    lower = factors[..., :size].tril(-1) + torch.eye(matrix.shape[-2], size, dtype=matrix.dtype)
    results = {"P": matrix.new_empty(0), "L": lower, "U": factors[..., :size, :].triu()}
    for name, result in results.items():
        if outs[name].shape != result.shape:
            outs[name].resize_(result.shape)
    return tuple(outs[name].copy_(result) for name, result in results.items())

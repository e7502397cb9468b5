"""Matrix products whose result has another type than their factors, with cuBLAS's conditions."""

from typing import Any

import torch
from torch import Tensor

from softwarp.pytorch.kernels.table import around, on_host
from softwarp.pytorch.precision import widen
from softwarp.pytorch.signatures import Kernel


def _require(condition: object, message: str) -> None:
    if not condition:
        raise RuntimeError(message)


def _add_out_dtype(name: str) -> None:
    @on_host(f"{name}.dtype", f"{name}.dtype_out")
    def product(*args: Any, **scalars: Any) -> Tensor:
        *tensors, dtype = args
        _require(tensors[-2].dtype == tensors[-1].dtype, "input dtypes must be the same")
        _require(
            dtype in (tensors[-1].dtype, widen(tensors[-1].dtype)),
            "out_dtype must be the same as input dtype or fp32 for fp16/bf16 inputs",
        )
        return getattr(torch, name)(*widen(tensors), **scalars).to(dtype)


for _name in ("mm", "bmm", "addmm", "baddbmm"):
    _add_out_dtype(_name)


@around("_int_mm")
def int_mm(kernel: Kernel, left: Tensor, right: Tensor, **out: Tensor) -> Any:
    if left.dim() == right.dim() == 2:
        _require(len(left) > 16, f"self.size(0) needs to be greater than 16, but got {len(left)}")
        for name, size in (("self", left.shape[1]), ("mat2", right.shape[1])):
            _require(
                size > 0 and size % 8 == 0,
                f"{name}.size(1) needs to be greater than 0 and a multiple of 8, but got {size}",
            )
    return kernel(left, right, **out)


def _scaled(matrix: Tensor, scale: Tensor) -> Tensor:
    """A scale is for the whole matrix, for each row, or for blocks of 1 x 128 or 128 x 128."""
    rows, depth = matrix.shape
    blocks = -(-depth // 128)
    if scale.dtype == torch.float and (scale.numel() == 1 or scale.shape == (rows, 1)):
        return matrix.float() * scale.reshape(-1, 1)
    if scale.dtype == torch.float and scale.shape in ((rows, blocks), (-(-rows // 128), blocks)):
        scale = scale if len(scale) == rows else scale.repeat_interleave(128, 0)[:rows]
        return matrix.float() * scale.repeat_interleave(128, 1)[:, :depth]
    if scale.dtype == torch.float8_e8m0fnu and matrix.element_size() == 1:
        return matrix.float() * _unswizzle(scale, rows, depth // 32).repeat_interleave(32, 1)
    raise RuntimeError(
        f"Invalid scaling configuration: a {tuple(scale.shape)} scale of {scale.dtype} for "
        f"{rows} vectors of {depth} elements"
    )


def _unswizzle(scale: Tensor, rows: int, columns: int) -> Tensor:
    """From cuBLAS's tiles of 128 x 4, in which rows that are 32 apart lie together."""
    tiles = scale.float().reshape(-(-rows // 128), -(-columns // 4), 32, 4, 4)
    return tiles.permute(0, 3, 2, 1, 4).flatten(3).flatten(0, 2)[:rows, :columns]


@on_host("_scaled_mm")
def scaled_mm(
    left: Tensor,
    right: Tensor,
    left_scale: Tensor,
    right_scale: Tensor,
    bias: Tensor | None = None,
    result_scale: Tensor | None = None,  # which a GPU ignores too
    dtype: torch.dtype | None = None,
    is_fast: bool = False,
) -> Tensor:
    _require(
        torch.cuda.get_device_capability(0) >= (8, 9),
        "torch._scaled_mm is only supported on CUDA devices with compute capability >= 9.0 or 8.9",
    )
    _require(left.dim() == right.dim() == 2, "mat1 and mat2 must be matrices")
    (rows, depth), (inner, columns) = left.shape, right.shape
    _require(
        depth == inner,
        f"mat1 and mat2 shapes cannot be multiplied ({rows}x{depth} and {inner}x{columns})",
    )
    _require(
        depth % 16 == 0,
        f"Expected trailing dimension of mat1 to be divisible by 16 but got {depth}",
    )
    _require(columns % 16 == 0, f"mat2 shape ({inner}x{columns}) must be divisible by 16")
    for name, each in (("mat1", left), ("mat2", right)):
        _require(
            "float8" in str(each.dtype), f"Expected {name} to be Float8 matrix got {each.dtype}"
        )
    _require(
        not left.dtype == right.dtype == torch.float8_e5m2,
        "Multiplication of two Float8_e5m2 matrices is not supported",
    )
    _require(
        left.stride(1) == right.stride(0) == 1,
        "Only multiplication of row-major and column-major matrices is supported by cuBLASLt",
    )
    dtype = dtype or left.dtype
    _require(
        bias is None or dtype != torch.float,
        "Bias is not supported when out_dtype is set to Float32",
    )
    result = _scaled(left, left_scale) @ _scaled(right.T, right_scale.t()).T
    if bias is not None:
        result += bias
    if dtype.itemsize == 1:
        limit = torch.finfo(dtype).max
        result = result.clamp_(-limit, limit)
    return result.to(dtype)


@on_host("_scaled_mm_v2")
def scaled_mm_by_recipe(left: Tensor, right: Tensor, *args: Any) -> Tensor:
    """The scales' shapes tell what the recipes do."""
    left_scales, _, _, right_scales, _, _, bias, dtype, *_ = args
    if len(left_scales) != 1 or len(right_scales) != 1:
        raise NotImplementedError(
            "softwarp: scaled_mm with two levels of scales is not implemented"
        )
    return scaled_mm(left, right, left_scales[0], right_scales[0], bias, None, dtype)

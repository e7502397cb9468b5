"""CPU tensors on the bytes of the device's. They own nothing, and cannot grow."""

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from softwarp.pytorch import stream

CPU = torch.device("cpu")


# Views share a storage where their tensors do, which is how PyTorch finds operands that overlap.
@functools.lru_cache(1 << 14)
def _storage(address: int, size: int) -> torch.UntypedStorage:
    host = stream.library().softwarp_torch_host_view(address)
    return torch._C._construct_storage_from_data_pointer(host, CPU, size)


def _make(
    address: int,
    size: int,
    dtype: torch.dtype,
    offset: int,
    shape: Sequence[int],
    strides: Sequence[int],
) -> Tensor:
    return torch.empty(0, dtype=dtype, device=CPU).set_(
        _storage(address, size), offset, shape, strides
    )


# PyTorch's allocator gives a loop the same addresses in each round.
_remembered = functools.lru_cache(1 << 13)(_make)


def tight_view(tensor: Tensor) -> Tensor:
    """One with a storage of its own, which serves any tensor with this address and layout."""
    shape, strides = tensor.shape, tensor.stride()
    last = sum((count - 1) * stride for count, stride in zip(shape, strides, strict=True))
    size = (last + 1) * tensor.element_size() if tensor.numel() else 0
    with torch.inference_mode(False):
        return _make(tensor.data_ptr(), size, tensor.dtype, 0, shape, strides)


def is_dense(tensor: Tensor) -> bool:
    return tensor.layout is torch.strided and not (tensor.is_nested or tensor.is_quantized)


def view(tensor: Tensor, may_reshape: bool = False) -> Tensor:
    """Others get the same object, unless the caller `may_reshape` it."""
    if not is_dense(tensor):
        return rebuild(tensor, view)
    storage = tensor.untyped_storage()
    made = (_make if may_reshape else _remembered)(
        storage.data_ptr(),
        storage.nbytes(),
        tensor.dtype,
        tensor.storage_offset(),
        tensor.shape,
        tensor.stride(),
    )
    if tensor.is_conj():
        made = made.conj()
    return torch._neg_view(made) if tensor.is_neg() else made


def stand_in(value: int, tensor: Tensor, may_reshape: bool = False) -> Tensor:
    """A CPU tensor of the same layout, with this in all its elements."""
    if not is_dense(tensor):
        return rebuild(tensor, functools.partial(stand_in, 0))
    made = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype)
    made.untyped_storage().fill_(0)
    return made.fill_(value) if value else made


def rebuild(tensor: Tensor, convert: Callable[[Tensor], Tensor]) -> Tensor:
    """A sparse, nested or quantised tensor, made of its dense parts after `convert`."""
    if tensor.is_nested:
        layout = tensor._nested_tensor_size(), tensor._nested_tensor_strides()
        offsets = tensor._nested_tensor_storage_offsets()
        return torch._nested_view_from_buffer(convert(tensor.values()), *layout, offsets)
    if tensor.is_quantized:
        return _rebuild_quantized(tensor, convert)
    if tensor.is_sparse:
        indices, values = convert(tensor._indices()), convert(tensor._values())
        return torch.ops.aten._sparse_coo_tensor_with_dims_and_tensors(
            *(tensor.sparse_dim(), tensor.dense_dim(), tensor.shape, indices, values),
            is_coalesced=tensor.is_coalesced(),
            **_options(tensor, values),
        )
    if tensor.layout in (torch.sparse_csr, torch.sparse_bsr):
        parts = tensor.crow_indices(), tensor.col_indices(), tensor.values()
    else:
        parts = tensor.ccol_indices(), tensor.row_indices(), tensor.values()
    *indices, values = map(convert, parts)
    make = torch.ops.aten._sparse_compressed_tensor_unsafe
    return make(*indices, values, tensor.shape, **_options(tensor, values))


def _options(sparse: Tensor, values: Tensor) -> dict[str, object]:
    return {"dtype": sparse.dtype, "layout": sparse.layout, "device": values.device}


def _rebuild_quantized(tensor: Tensor, convert: Callable[[Tensor], Tensor]) -> Tensor:
    layout = tensor.storage_offset(), tensor.shape, tensor.stride()
    integer = {torch.qint8: torch.int8, torch.qint32: torch.int32}.get(tensor.dtype, torch.uint8)
    integers = torch.empty(0, dtype=integer, device=tensor.device)
    integers = convert(integers.set_(tensor.untyped_storage(), *layout))
    options = {"dtype": tensor.dtype, "device": integers.device}
    if tensor.qscheme() == torch.per_tensor_affine:
        options |= {"scale": tensor.q_scale(), "zero_point": tensor.q_zero_point()}
        made = torch._empty_affine_quantized(tensor.shape, **options)
    else:
        made = torch._empty_per_channel_affine_quantized(
            tensor.shape,
            scales=convert(tensor.q_per_channel_scales()),
            zero_points=convert(tensor.q_per_channel_zero_points()),
            axis=tensor.q_per_channel_axis(),
            **options,
        )
    layout = integers.storage_offset(), integers.shape, integers.stride()
    return made.set_(integers.untyped_storage(), *layout)

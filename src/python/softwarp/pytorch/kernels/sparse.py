"""Validating sparse tensors, in which PyTorch's code for all devices launches a kernel."""

from typing import Any

import torch
from torch import Tensor

from softwarp.pytorch.kernels.table import above_autograd

aten = torch.ops.aten
_COMPOSITE = torch.DispatchKey.CompositeImplicitAutograd


@above_autograd("_validate_sparse_coo_tensor_args")
def validate(indices: Tensor, values: Tensor, *args: Any) -> None:
    aten._validate_sparse_coo_tensor_args(indices.cpu(), values.detach().cpu(), *args)


@above_autograd("sparse_coo_tensor.indices_size")
def construct(indices: Tensor, values: Tensor, shape: list[int], **options: Any) -> Any:
    if options.get("is_coalesced") and torch.sparse.check_sparse_tensor_invariants.is_enabled():
        validate(indices, values, shape, True)
        return aten._sparse_coo_tensor_unsafe(indices, values, shape, **options)
    return aten.sparse_coo_tensor.indices_size._op_dk(_COMPOSITE, indices, values, shape, **options)

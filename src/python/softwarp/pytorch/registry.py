"""Gives each of PyTorch's operators its kernel for `cuda`."""

import functools
import re
import warnings
from collections.abc import Callable
from typing import Any

import torch

from softwarp.pytorch import kernels, precision
from softwarp.pytorch.kernels import recurrent, table
from softwarp.pytorch.operators import Operator, as_kernel
from softwarp.pytorch.signatures import Kernel, Signature

_SPACES = ("aten", "fsdp", "quantization", "quantized")
# These launch nothing, or only through other operators.
_KEPT = re.compile(
    r"empty.*|resize_|set_|as_strided|view.*|unfold|_reshape_alias|record_stream|is_set_to"
    r"|_local_scalar_dense|_efficientzerotensor|_fused_sdp_choice|_scaled_dot_product_.*|.*miopen.*"
    r"|_nested_(view_from_buffer|compute_contiguous_strides_offsets|tensor_from_mask.*)"
)
# Most kernels for other layouts work through the dense parts. These do not.
_SPARSE = re.compile(
    r"(add|sub|mul)_?|(add|h?sp|sspadd|b)?mm|(add)?mv|_coalesce|_to_(dense|sparse.*)|index_select"
    r"|_sparse_(.*softmax.*|mask_projection|sparse_matmul|sum_backward|csr_.*)|triangular_solve"
    r"|sparse_(mask|sampled_addmm)"
)
_NESTED = re.compile(
    r"(add|sub|mul)_?|bmm|.*softmax.*|native_layer_norm.*|to_padded_tensor"
    r"|_native_multi_head_attention|_transform.*"
)
_QUANTIZED = re.compile(
    r"_adaptive_avg_pool2d|_index_put_impl_|clone|dequantize|(masked_)?fill_|flip|gelu|index_select"
    r"|int_repr|max|min|quantized_max_pool2d|relu_?"
)
_LAYOUTS = {
    "SparseCUDA": _SPARSE,
    "SparseCsrCUDA": _SPARSE,
    "NestedTensorCUDA": _NESTED,
    "QuantizedCUDA": _QUANTIZED,
}

_has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
_has_any_kernel = torch._C._dispatch_has_computed_kernel_for_dispatch_key
_libraries: dict[str, Any] = {}


class Lazy:
    """A kernel that is made at its first call: a program uses few of the 1,500."""

    def __init__(self, make: Callable[[Signature], Kernel], name: str) -> None:
        self.make, self.name = make, name

    @functools.cached_property
    def kernel(self) -> Kernel:
        return self.make(Signature(self.name))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return as_kernel(self.kernel, *args, **kwargs)


def _on_cpu(signature: Signature) -> Kernel:
    return Operator(signature, precision.as_on_gpu(signature))


def _through_out(signature: Signature) -> Kernel:
    """PyTorch's own code checks the arguments, allocates the results and calls the `out=` form."""
    key = torch.DispatchKey.CompositeExplicitAutogradNonFunctional
    call = signature.overload._op_dk
    return lambda *args, **kwargs: call(key, *signature.restore_numbers(args), **kwargs)


def _for_each(signature: Signature) -> Kernel:
    """The lists may span devices, and are then taken a tensor at a time."""
    together = _on_cpu(signature)

    def kernel(*args: Any, **kwargs: Any) -> Any:
        lists = [each for each in args if isinstance(each, list)]
        places = {each.device for items in lists for each in items if torch.is_tensor(each)}
        if len(places) == 1 and not any(torch.is_tensor(each) and each.dim() for each in args):
            return together(*args, **kwargs)
        key = torch.DispatchKey.CompositeExplicitAutograd
        return signature.overload._op_dk(key, *args, **kwargs)

    return kernel


def _missing(signature: Signature) -> Kernel:
    def refuse(*args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            f"softwarp: {signature.name} has no kernel for the CPU, and Softwarp has none in its "
            "place. docs/pytorch.md lists what is missing."
        )

    return refuse


def _choose(name: str, stem: str) -> Callable[[Signature], Kernel] | None:
    if make := table.find(name):
        return make
    if _KEPT.fullmatch(stem):
        return None
    if _has_kernel(name, "CompositeExplicitAutogradNonFunctional"):
        return _through_out
    if not _has_any_kernel(name, "CPU"):
        return _missing
    return _for_each if stem.startswith("_foreach_") else _on_cpu


def _register(name: str, key: str, kernel: Kernel) -> None:
    space = name.partition("::")[0]
    if space not in _libraries:
        _libraries[space] = torch._C._dispatch_library("IMPL", space, "", __file__, 0)
    _libraries[space].impl(name, key, kernel, False)


def _registered(key: str, spaces: tuple[str, ...]) -> list[tuple[str, str]]:
    """The names of the operators with a kernel for the key, in full and bare."""
    names = torch._C._dispatch_get_registrations_for_dispatch_key(key)
    parts = [(name, *name.partition(".")[0].split("::")) for name in names]
    return [(name, stem) for name, space, stem in parts if space in spaces]


def register_all() -> None:
    kernels.load()
    _hide_from_dynamo(Lazy.__call__, recurrent.without_cudnn)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Warning only once for all operators")
        for name, stem in [*_registered("CUDA", _SPACES), ("aten::copy_", "copy_")]:
            if make := _choose(name, stem):
                _register(name, "CUDA", Lazy(make, name))
        for key, pattern in _LAYOUTS.items():
            for name, stem in _registered(key, ("aten",)):
                if pattern.fullmatch(stem) and _has_kernel(name, key.replace("CUDA", "CPU")):
                    _register(name, key, Lazy(_on_cpu, name))
        for name in recurrent.NETWORKS:
            for key in ("AutogradCUDA", "CUDA"):
                _register(name, key, functools.partial(recurrent.without_cudnn, name))


def _hide_from_dynamo(*functions: Kernel) -> None:
    """Or torch.compile would take a kernel that runs between two graphs for the user's code."""
    frames = torch._C._dynamo.eval_frame
    never = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
    for function in functions:
        frames.set_code_exec_strategy(function.__code__, never)

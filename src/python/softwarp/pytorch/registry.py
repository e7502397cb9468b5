"""Gives each of PyTorch's operators its kernel for `cuda`."""

import functools
import re
import warnings
from typing import Any

import torch

from softwarp.pytorch import kernels, precision, refusals
from softwarp.pytorch.kernels import table
from softwarp.pytorch.operators import Operator, as_kernel, never_compiled
from softwarp.pytorch.shortcuts import OutForm, with_shortcut
from softwarp.pytorch.signatures import Kernel, Maker, Signature, signature

# These launch nothing, or only through other operators.
_KEPT = re.compile(
    r"empty.*|resize_|set_|as_strided|view.*|unfold|_reshape_alias|record_stream|is_set_to"
    r"|_local_scalar_dense|_efficientzerotensor|_fused_sdp_choice|_scaled_dot_product_.*|.*miopen.*"
    r"|_nested_(view_from_buffer|compute_contiguous_strides_offsets|tensor_from_mask.*)"
)
# These have one kernel for all devices, which may launch without another operator.
_LAUNCHING_COMPOSITES = [
    *("copy_", "ldexp.Tensor", "ldexp.out", "ldexp_"),
    *("kaiser_window", "kaiser_window.periodic", "kaiser_window.beta"),
]
# In-place forms allocate nothing, and these losses allocate a result that they then shrink.
_NOT_THROUGH_OUT = re.compile(r".*_|mse_loss|smooth_l1_loss")
# Common operators that allocate their own results, whose shapes do not depend on values.
_OF_FIXED_SHAPE = {f"aten::{name}" for name in ("native_layer_norm", "index_select", "where.self")}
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


def _lazy(make: Maker, name: str) -> Kernel:
    """A kernel that is made at its first call: a program uses few of the 1,500."""
    made = None

    def kernel(*args: Any, **kwargs: Any) -> Any:
        nonlocal made
        if made is None:
            made = make(signature(name))
        return as_kernel(made, *args, **kwargs)

    return never_compiled(kernel)


@functools.cache
def _out_form(name: str) -> Signature | None:
    is_fixed = torch.Tag.dynamic_output_shape not in signature(name).overload.tags
    return signature(name).out_form() if is_fixed else None


def _short_way(name: str, args: tuple[Any, ...]) -> OutForm | None:
    """The function that gives an operator's results for such arguments, on the CPU."""
    if name in table.short_ways:
        function = table.short_ways[name](*args)
        return function and (never_compiled(function), ("out",))
    if (form := _out_form(name)) is None or refusals.is_unordered(form):
        return None
    outs = tuple(each.name for each in form.parameters if each.is_out)
    restore = signature(name).restore_numbers
    is_narrow = any(getattr(each, "dtype", None) in precision.WIDER for each in args)
    is_plain = not is_narrow and restore(args) is args
    if name in _OF_FIXED_SHAPE:
        return (form.overload._op, outs) if is_plain else None
    if is_plain and not table.find(form.name):
        return form.overload._op, outs
    operator = (_choose(form.name, form.stem) or _missing)(form)
    if not isinstance(operator, Operator):
        return None
    return never_compiled(lambda *args, **kwargs: operator.function(*restore(args), **kwargs)), outs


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
            result = together(*args, **kwargs)
        else:
            key = torch.DispatchKey.CompositeExplicitAutograd
            result = signature.overload._op_dk(key, *args, **kwargs)
        if signature.stem.endswith("_"):  # for lists, autograd leaves this to the kernel
            torch._C._increment_version(args[0])
        return result

    return kernel


def _missing(signature: Signature) -> Kernel:
    def refuse(*args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            f"softwarp: {signature.name} has no kernel for the CPU, and Softwarp has none in its "
            "place. docs/pytorch.md lists what is missing."
        )

    return refuse


def _choose(name: str, stem: str) -> Maker | None:
    if make := table.find(name):
        return make
    if _KEPT.fullmatch(stem):
        return None
    is_structured = _has_kernel(name, "CompositeExplicitAutogradNonFunctional")
    if is_structured and not _NOT_THROUGH_OUT.fullmatch(stem):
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


def _register_dense(name: str, stem: str) -> None:
    if make := _choose(name, stem):
        kernel = _lazy(make, name)
        if make is _through_out or name in _OF_FIXED_SHAPE or name in table.short_ways:
            kernel = with_shortcut(kernel, functools.partial(_short_way, name))
        _register(name, "CUDA", kernel)


def register_spaces(*spaces: str) -> None:
    for name, stem in _registered("CUDA", spaces):
        _register_dense(name, stem)


def register_all() -> None:
    kernels.load()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Warning only once for all operators")
        register_spaces("aten", "fsdp", "quantization", "quantized")
    for name in _LAUNCHING_COMPOSITES:
        if _has_kernel(f"aten::{name}", "CompositeExplicitAutograd"):
            _register_dense(f"aten::{name}", name.partition(".")[0])
    for key, pattern in _LAYOUTS.items():
        for name, stem in _registered(key, ("aten",)):
            if pattern.fullmatch(stem) and _has_kernel(name, key.replace("CUDA", "CPU")):
                _register(name, key, _lazy(_on_cpu, name))
    for name, kernel in table.composites.items():
        for key in ("AutogradCUDA", "CUDA", "SparseCUDA"):
            _register(name, key, never_compiled(kernel))

"""Recurrent networks. They take PyTorch's path for a GPU without cuDNN, a fused cell at a time."""

import threading
from typing import Any

import torch
from torch import Tensor

from softwarp.pytorch.kernels.table import above_autograd, on_device, on_host
from softwarp.pytorch.precision import widen
from softwarp.pytorch.signatures import Kernel, signature

_switch = threading.RLock()


def _without_cudnn(name: str) -> Kernel:
    """PyTorch calls cuDNN before it reaches an operator, so the switch is the only way round."""

    def kernel(*args: Any) -> Any:
        with _switch, torch._C.DisableTorchFunction():
            was_enabled = torch._C._get_cudnn_enabled()
            torch._C._set_cudnn_enabled(False)
            try:
                key = torch.DispatchKey.CompositeImplicitAutograd
                results = signature(name).overload._op_dk(key, *args)
            finally:
                torch._C._set_cudnn_enabled(was_enabled)
        if not signature(name).find("train", args, {}) and torch.cudnn_is_acceptable(args[0]):
            for result in results:
                if result.grad_fn is not None:
                    result.grad_fn.register_prehook(_refuse_backward)
        return results

    return kernel


def _refuse_backward(_: Any) -> None:
    raise RuntimeError("cudnn RNN backward can only be called in training mode")


for _network in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
    for _name in (f"{_network}.input", f"{_network}.data"):
        above_autograd(_name)(_without_cudnn(f"aten::{_name}"))


@on_device("_cudnn_rnn_flatten_weight")
def flatten_weights(weights: list[Tensor], *_: Any) -> Tensor:
    """They become parts of one buffer: the matrices, and then the biases."""
    weights = sorted(weights, key=lambda each: -each.dim())
    buffer = torch.cat([each.flatten() for each in weights])
    for weight, part in zip(weights, buffer.split([each.numel() for each in weights]), strict=True):
        weight.set_(part.view(weight.shape))
    return buffer


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return widen(gates) if bias is None else widen(gates) + bias


@on_host("_thnn_fused_lstm_cell")
def lstm_cell(
    of_input: Tensor,
    of_hidden: Tensor,
    cell: Tensor,
    input_bias: Any = None,
    hidden_bias: Any = None,
) -> Any:
    gates = _biased(of_input, input_bias) + _biased(of_hidden, hidden_bias)
    admit, forget, candidate, emit = gates.chunk(4, 1)
    cell = forget.sigmoid_() * cell + admit.sigmoid_() * candidate.tanh_()
    return tuple(each.to(of_input.dtype) for each in (emit.sigmoid_() * cell.tanh(), cell, gates))


@on_host("_thnn_fused_lstm_cell_backward_impl")
def lstm_cell_backward(
    of_hidden: Any, of_cell: Any, before: Tensor, after: Tensor, gates: Tensor, has_bias: bool
) -> Any:
    if of_hidden is None and of_cell is None:
        return None, None, None
    of_hidden, of_cell = (0 if each is None else widen(each) for each in (of_hidden, of_cell))
    admit, forget, candidate, emit = widen(gates).chunk(4, 1)
    shown = widen(after).tanh()
    of_cell = of_cell + of_hidden * emit * (1 - shown**2)
    parts = (
        of_cell * candidate * admit * (1 - admit),
        of_cell * before * forget * (1 - forget),
        of_cell * admit * (1 - candidate**2),
        of_hidden * shown * emit * (1 - emit),
    )
    of_gates = torch.cat(parts, 1).to(gates.dtype)
    return of_gates, (of_cell * forget).to(gates.dtype), of_gates.sum(0) if has_bias else None


@on_host("_thnn_fused_gru_cell")
def gru_cell(
    of_input: Tensor,
    of_hidden: Tensor,
    hidden: Tensor,
    input_bias: Any = None,
    hidden_bias: Any = None,
) -> Any:
    new, old = (
        _biased(of_input, input_bias).chunk(3, 1),
        _biased(of_hidden, hidden_bias).chunk(3, 1),
    )
    reset, update = (new[0] + old[0]).sigmoid(), (new[1] + old[1]).sigmoid()
    candidate = (new[2] + reset * old[2]).tanh()
    saved = torch.cat([reset, update, candidate, hidden, old[2]], 1)
    return (candidate + update * (hidden - candidate)).to(of_input.dtype), saved.to(of_input.dtype)


@on_host("_thnn_fused_gru_cell_backward")
def gru_cell_backward(grad: Tensor, saved: Tensor, has_bias: bool) -> Any:
    reset, update, candidate, hidden, recalled = widen(saved).chunk(5, 1)
    of_candidate = grad * (1 - update) * (1 - candidate**2)
    of_reset = of_candidate * recalled * reset * (1 - reset)
    of_update = grad * (hidden - candidate) * update * (1 - update)
    gates = [
        torch.cat([of_reset, of_update, last], 1).to(saved.dtype)
        for last in (of_candidate, of_candidate * reset)
    ]
    return (
        *gates,
        (grad * update).to(saved.dtype),
        *(each.sum(0) if has_bias else None for each in gates),
    )

"""The flash, memory-efficient and cuDNN back ends of attention.

PyTorch's own code chooses among them, and calls the operators here. They differ in their layouts
and in their dropout. Each turns its arguments into `Problem`s: one for a batch, or one for each
sequence of a packed batch.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from softwarp.pytorch.kernels.table import drawing, on_host, short_ways
from softwarp.pytorch.operators import OnHost
from softwarp.pytorch.philox import Draws, Seed, Variate

aten = torch.ops.aten
_NO_STATE = [OnHost(torch.zeros((), dtype=torch.int64, device="cpu"))] * 2
# Gives the weights that dropout keeps, for the shape of a problem's scores and its number.
Keep = Callable[[torch.Size, int], Tensor]


@dataclass
class Options:
    scale: float | None
    dropout: float
    keep: Keep
    bias: Tensor | None = None
    # How far a query sees on each side of its own place, if not to the end.
    left: int | None = None
    right: int | None = None
    aligns_ends: bool = False  # the last query's place is the last key's
    query_starts: Tensor | None = None  # of packed sequences
    key_starts: Tensor | None = None
    key_counts: Tensor | None = None

    def parts(self) -> Iterator[tuple[Any, Any]]:
        """For each problem, the index of its queries and that of its keys."""
        everything = slice(None)
        if self.query_starts is None or self.key_starts is None:
            if self.key_counts is None:
                yield ..., ...
                return
            for batch, count in enumerate(self.key_counts.tolist()):
                yield slice(batch, batch + 1), (slice(batch, batch + 1), everything, slice(count))
        else:
            queries, keys = self.query_starts.tolist(), self.key_starts.tolist()
            counts = self.key_starts.diff() if self.key_counts is None else self.key_counts
            for i, count in enumerate(counts.tolist()):
                rows = slice(queries[i], queries[i + 1]), slice(keys[i], keys[i] + count)
                yield (everything, everything, rows[0]), (everything, everything, rows[1])


class Problem:
    """Tensors are float32, by batch, head, position and feature."""

    def __init__(
        self, options: Options, number: int, query: Tensor, key: Tensor, value: Tensor
    ) -> None:
        self.group = query.shape[1] // key.shape[1]
        self.query, self.key, self.value = query.float(), self._repeat(key), self._repeat(value)
        self.scale = query.shape[-1] ** -0.5 if options.scale is None else options.scale
        shape = torch.Size([*query.shape[:3], key.shape[2]])
        self.factor = None
        if options.dropout > 0:
            self.factor = options.keep(shape, number) / (1 - options.dropout)
        self.bias = None if options.bias is None else options.bias.float()
        self.is_fused = self.factor is None and query.shape[3] == value.shape[3] and all(shape)
        shift = shape[3] - shape[2] if options.aligns_ends else 0
        window = options.left, options.right
        self.is_causal = self.is_fused and self.bias is None and (*window, shift) == (None, 0, 0)
        if window != (None, None) and not self.is_causal:
            distance = torch.arange(shape[3]) - torch.arange(shape[2])[:, None] - shift
            left, right = (math.inf if each is None else each for each in window)
            mask = torch.where((distance >= -left) & (distance <= right), 0, -math.inf).float()
            self.bias = mask if self.bias is None else self.bias + mask

    def _repeat(self, tensor: Tensor) -> Tensor:
        return (tensor if self.group == 1 else tensor.repeat_interleave(self.group, 1)).float()

    def _scores(self) -> Tensor:
        scores = (self.query @ self.key.mT).mul_(self.scale)
        return scores if self.bias is None else scores.add_(self.bias)

    def forward(self) -> tuple[Tensor, Tensor]:
        """The result, and the logarithm of each softmax's sum: 0 where all is masked."""
        if self.is_fused:
            return torch._scaled_dot_product_flash_attention_for_cpu(
                self.query,
                self.key,
                self.value,
                0,
                self.is_causal,
                attn_mask=self.bias,
                scale=self.scale,
            )
        scores = self._scores()
        sums = scores.logsumexp(-1).nan_to_num_(math.nan, math.inf, 0)
        weights = scores.sub_(sums[..., None]).exp_()
        return (weights if self.factor is None else weights.mul_(self.factor)) @ self.value, sums

    def backward(self, grad: Tensor, out: Tensor, sums: Tensor, of_bias: bool) -> list[Any]:
        """The gradients of query, key, value and bias."""
        grad, out, scores = grad.float(), out.float(), None
        if self.is_fused and not of_bias:
            query, key, value = aten._scaled_dot_product_flash_attention_for_cpu_backward(
                *(grad, self.query, self.key, self.value, out, sums, 0, self.is_causal),
                attn_mask=self.bias,
                scale=self.scale,
            )
        else:
            factor = 1 if self.factor is None else self.factor
            weights = self._scores().sub_(sums[..., None]).exp_()
            value = (weights * factor).mT @ grad
            scores = weights * (grad @ self.value.mT * factor - (grad * out).sum(-1, keepdim=True))
            query, key = scores @ self.key * self.scale, scores.mT @ self.query * self.scale
        if self.group > 1:
            key, value = (each.unflatten(1, (-1, self.group)).sum(2) for each in (key, value))
        return [query, key, value, scores]


def _forward(options: Options, query: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
    """The result, in float32, and the sums."""
    if options.query_starts is None and options.key_counts is None:
        return Problem(options, 0, query, key, value).forward()
    sums = torch.zeros(query.shape[:3], dtype=torch.float)
    out = sums.new_zeros(*query.shape[:3], value.shape[3])
    for number, (rows, columns) in enumerate(options.parts()):
        problem = Problem(options, number, query[rows], key[columns], value[columns])
        out[rows], sums[rows] = problem.forward()
    return out, sums


def _backward(
    options: Options,
    inputs: list[Tensor],
    grad: Tensor,
    out: Tensor,
    sums: Tensor,
    of_bias: bool = False,
) -> list[Any]:
    query, key, value = inputs
    grads: list[Any] = [*map(torch.zeros_like, inputs), None]
    for number, (rows, columns) in enumerate(options.parts()):
        problem = Problem(options, number, query[rows], key[columns], value[columns])
        parts = problem.backward(grad[rows], out[rows], sums[rows], of_bias)
        grads[0][rows], grads[1][columns], grads[2][columns], grads[3] = parts
    return grads


def _by_head(tensor: Tensor) -> Tensor:
    """From (batch, position, head, feature), where packed sequences may lack the batch."""
    return (tensor if tensor.dim() == 4 else tensor[None]).transpose(1, 2)


def _like(query: Tensor, result: Tensor) -> Tensor:
    """The result with the query's type, and its dimensions in the query's order."""
    if result.shape == query.shape and result.stride() == query.stride():
        return result.to(query.dtype)
    order = sorted(range(query.dim()), key=lambda axis: -query.stride(axis))
    return torch.empty_permuted(result.shape, order, dtype=query.dtype).copy_(result)


def _by_position(tensor: Tensor, dimensions: int) -> Tensor:
    """The way back from _by_head."""
    return tensor.transpose(1, 2) if dimensions == 4 else tensor[0].transpose(0, 1)


def _state(seed: Seed) -> Tensor:
    return torch.tensor([seed.seed, seed.offset], dtype=torch.uint64)


def _seed_of(seed: Tensor, offset: Tensor) -> Seed:
    return Seed(seed.item(), offset.item())


def _keep_by_element(seed: Seed, dropout: float) -> Keep:
    """One thread's sequence has a number for each score."""

    def keep(shape: torch.Size, number: int) -> Tensor:
        start = Seed(seed.seed, seed.offset + number * shape.numel())
        return start.fill(torch.empty(shape, dtype=torch.float), Variate.UNIFORM, 1) > dropout

    return keep


def _keep_by_tile(seed: Seed, dropout: float) -> Keep:
    """A warp has a tile of 16 x 32 scores, and each lane a byte for each of its 16."""

    def keep(shape: torch.Size, number: int) -> Tensor:
        heads, rows, columns = shape[0] * shape[1], -(-shape[2] // 16), -(-shape[3] // 32)
        pairs = torch.empty(heads, rows, columns, 32, 2, dtype=torch.int64)
        pairs[..., 0] = (torch.arange(rows)[:, None] + (torch.arange(columns) << 32))[..., None]
        lanes = torch.arange(heads * 32).view(heads, 1, 1, 32)
        pairs[..., 1] = lanes + seed.offset + number * heads * 32
        values = seed.apply("flash_blocks", pairs, count=pairs.numel() // 2).view(torch.uint8)
        # A lane is a row and a pair of columns; its bytes go by eights of columns, then of rows.
        values = values.view(heads, rows, columns, 8, 4, 4, 2, 2).permute(0, 1, 6, 3, 2, 5, 4, 7)
        values = values.reshape(*shape[:2], rows * 16, columns * 32)[..., : shape[2], : shape[3]]
        return values <= math.floor((1 - dropout) * 255)

    return keep


def _refuse(**arguments: Any) -> None:
    for name, value in arguments.items():
        if value is not None and value is not False:
            raise NotImplementedError(f"softwarp: attention with {name} is not implemented")


def _flash_options(
    seed: Seed,
    starts: tuple[Tensor | None, Tensor | None],
    dropout: float,
    is_causal: bool,
    scale: float | None = None,
    window_size_left: int | None = None,
    window_size_right: int | None = None,
    seqused_k: Tensor | None = None,
    num_splits: int | None = None,
    **others: Any,
) -> Options:
    _refuse(**others)
    left, right = (None if each == -1 else each for each in (window_size_left, window_size_right))
    keep = _keep_by_tile(seed, dropout)
    return Options(
        scale, dropout, keep, None, left, 0 if is_causal else right, True, *starts, seqused_k
    )


@drawing("_flash_attention_forward")
def flash(
    draws: Draws, query: Tensor, key: Tensor, value: Tensor, *args: Any, **kwargs: Any
) -> Any:
    query_starts, key_starts, _, _, dropout, is_causal, return_debug_mask = args
    if query.dtype not in (torch.half, torch.bfloat16):
        raise RuntimeError("FlashAttention only support fp16 and bf16 data type")
    _refuse(return_debug_mask=return_debug_mask)
    batches = len(query) if query_starts is None else len(query_starts) - 1
    seed = draws.launch(batches * query.shape[-2] * 32 if dropout > 0 else 0)
    options = _flash_options(seed, (query_starts, key_starts), dropout, is_causal, **kwargs)
    out, sums = _forward(options, *map(_by_head, (query, key, value)))
    out, sums = _like(query, _by_position(out, query.dim())), sums.contiguous()
    unused = torch.zeros((), dtype=torch.uint64)
    return out, sums if query.dim() == 4 else sums[0], _state(seed), unused, query.new_empty(0)


@on_host("_flash_attention_backward")
def flash_backward(
    grad: Tensor, query: Tensor, key: Tensor, value: Tensor, *args: Any, **kwargs: Any
) -> Any:
    out, sums, query_starts, key_starts, _, _, dropout, is_causal, state, _ = args
    seed = _seed_of(*state) if dropout > 0 else Seed()
    options = _flash_options(seed, (query_starts, key_starts), dropout, is_causal, **kwargs)
    inputs = [_by_head(each) for each in (query, key, value)]
    grads = _backward(
        options, inputs, _by_head(grad), _by_head(out), sums.view(inputs[0].shape[:3])
    )
    return tuple(_by_position(each, query.dim()) for each in grads[:3])


def _efficient_options(
    seed: Seed,
    bias: Tensor | None,
    starts: Any,
    dropout: float,
    mask_type: int,
    kwargs: dict[str, Any],
) -> Options:
    window = kwargs.get("window_size")
    return Options(
        *(kwargs.get("scale"), dropout, _keep_by_element(seed, dropout), bias),
        *(window - 1 if window else None, 0 if mask_type else None, mask_type == 2),
        *(*starts, kwargs.get("seqlen_k")),
    )


@drawing("_efficient_attention_forward")
def efficient(
    draws: Draws, query: Tensor, key: Tensor, value: Tensor, *args: Any, **kwargs: Any
) -> Any:
    bias, query_starts, key_starts, most_queries, most_keys, dropout, mask_type, *wants_sums = args
    if query_starts is None:
        batches, most_queries, most_keys = len(query), query.shape[1], key.shape[1]
    else:
        batches, most_keys = len(query_starts) - 1, most_keys or 0
    scores = batches * query.shape[2] * query.shape[1] * key.shape[1]
    seed = draws.launch(scores if dropout > 0 else 0)
    options = _efficient_options(seed, bias, (query_starts, key_starts), dropout, mask_type, kwargs)
    out, sums = _forward(options, *map(_by_head, (query, key, value)))
    out = out.transpose(1, 2).contiguous().to(query.dtype)
    if any(wants_sums):
        width = -(-most_queries // 32) * 32
        rows = [sums] if query_starts is None else sums.tensor_split(query_starts[1:-1].long(), 2)
        sums = torch.cat([F.pad(each, (0, width - each.shape[2]), value=math.inf) for each in rows])
    else:
        sums = sums.new_empty(batches, query.shape[2], 0)
    state = _state(seed).view(torch.int64) if dropout > 0 else _NO_STATE
    return out, sums.contiguous(), *state, most_queries, most_keys


def _infer(
    query: Tensor, key: Tensor, value: Tensor, *args: Any, out: Tensor, scale: float | None = None
) -> None:
    bias, _, _, _, _, dropout, mask_type, *_ = args
    if dropout:
        raise RuntimeError("dropout takes the long way")
    inputs = query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2)
    fused = torch._scaled_dot_product_flash_attention_for_cpu
    out.copy_(fused(*inputs, 0, mask_type == 1, attn_mask=bias, scale=scale)[0].transpose(1, 2))


def _short_way(query: Tensor, key: Tensor, value: Tensor, *args: Any) -> Any:
    """Inference in float32, which is how models generate text unless they are told otherwise."""
    bias, query_starts, _, _, _, _, mask_type, *_ = args
    is_plain = query_starts is None and mask_type <= (bias is None) and key.numel() > 0
    is_even = query.shape[2:] == key.shape[2:] == value.shape[2:]
    return _infer if query.dtype == torch.float and is_plain and is_even else None


short_ways["aten::_efficient_attention_forward"] = _short_way


@on_host("_efficient_attention_backward")
def efficient_backward(
    grad: Tensor, query: Tensor, key: Tensor, value: Tensor, *args: Any, **kwargs: Any
) -> Any:
    bias, out, query_starts, key_starts, _, _, sums, dropout, *state, mask_type, of_bias = args
    seed = _seed_of(*state) if dropout > 0 else Seed()
    options = _efficient_options(seed, bias, (query_starts, key_starts), dropout, mask_type, kwargs)
    if query_starts is not None:
        counts = query_starts.diff().tolist()
        sums = torch.cat([each[:, :count] for each, count in zip(sums, counts, strict=True)], 1)[
            None
        ]
    inputs = [_by_head(each) for each in (query, key, value)]
    sums = sums[..., : query.shape[1]]
    *grads, scores = _backward(options, inputs, _by_head(grad), _by_head(out), sums, of_bias)
    return *(each.transpose(1, 2).contiguous() for each in grads), scores.to(
        bias.dtype
    ) if of_bias else None


def _cudnn_options(
    seed: Seed,
    bias: Tensor | None,
    starts: Any,
    dropout: float,
    is_causal: bool,
    scale: float | None,
) -> Options:
    keep = _keep_by_element(seed, dropout)
    return Options(scale, dropout, keep, bias, None, 0 if is_causal else None, False, *starts)


@drawing("_cudnn_attention_forward")
def cudnn(
    draws: Draws,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    query_starts: Tensor | None,
    key_starts: Tensor | None,
    most_queries: int,
    most_keys: int,
    wants_sums: bool,
    dropout: float = 0,
    is_causal: bool = False,
    return_debug_mask: bool = False,
    scale: float | None = None,
    **others: Any,
) -> Any:
    _refuse(**others)
    is_packed = query.dim() == 3
    scores = query.shape[:-1].numel() * (len(key) if is_packed else key.shape[2])
    seed = draws.launch(scores if dropout > 0 else 0)
    options = _cudnn_options(seed, bias, (query_starts, key_starts), dropout, is_causal, scale)
    out, sums = _forward(
        options, *[_by_head(each) if is_packed else each for each in (query, key, value)]
    )
    out, sums = _like(query, _by_position(out, 3) if is_packed else out), sums.contiguous()
    sums = (sums[0] if is_packed else sums[..., None]) if wants_sums else None
    state = _state(seed).view(torch.int64)
    return out, sums, query_starts, key_starts, most_queries, most_keys, *state, None


@on_host("_cudnn_attention_backward")
def cudnn_backward(*args: Any, scale: float | None = None) -> Any:
    *tensors, sums, seed, offset, bias, query_starts, key_starts, _, _, dropout, is_causal = args
    is_packed = tensors[0].dim() == 3
    grad, *inputs, out = [_by_head(each) if is_packed else each for each in tensors]
    seed = _seed_of(seed, offset) if dropout > 0 else Seed()
    options = _cudnn_options(seed, bias, (query_starts, key_starts), dropout, is_causal, scale)
    grads = _backward(options, inputs, grad, out, sums.reshape(out.shape[:3]))[:3]
    return tuple(_by_position(each, 3) if is_packed else each for each in grads)

"""Random choices and masks, with a GPU's values for the same seed."""

import math

import torch
from torch import Tensor

from softwarp.pytorch.kernels import distributions
from softwarp.pytorch.kernels.table import drawing
from softwarp.pytorch.philox import UNLIMITED, Draws, Variate
from softwarp.pytorch.precision import widen
from softwarp.pytorch.refusals import DeviceAssertion


@drawing("randperm.generator_out")
def permutation(draws: Draws, count: int) -> Tensor:
    """Sorts by random keys, of so many bits that nine times in ten no two are equal."""
    if count < 0:
        raise RuntimeError(f"n must be non-negative, got{count}")
    if count == 0:
        return torch.empty(0, dtype=torch.int64)
    bits = min(64, math.ceil(math.log2(count - (6 * count * count + 1) / (12 * math.log(0.9)))))
    width = 32 if bits <= 32 else 64
    keys = distributions.integers(draws, count, -(2 ** (width - 1)), 2**width - 1, is_long=True)
    # Keys are signed, which counts only if all their bits do.
    keys, order = (keys if bits == width else keys & (2**bits - 1)).sort(stable=True)
    return draws.launch(count).apply("shuffle_ties", order, keys)


@drawing("multinomial")
def multinomial(draws: Draws, weights: Tensor, count: int, replacement: bool = False) -> Tensor:
    torch.multinomial(torch.ones_like(weights), count, replacement, generator=torch.Generator())
    if not (weights.isfinite() & (weights >= 0)).all():
        raise DeviceAssertion("probability tensor contains either `inf`, `nan` or element < 0")
    if not weights.any(-1).all():
        raise DeviceAssertion("invalid multinomial distribution (sum of probabilities <= 0)")
    if count == 1 or not replacement:
        scores = weights / distributions.exponential(draws, torch.empty_like(weights))
        return scores.argmax(-1, keepdim=True) if count == 1 else scores.topk(count).indices
    # A row has whole blocks of 128 threads, and each of those makes one choice.
    values = torch.empty(*weights.shape[:-1], -(-count // 128) * 128, dtype=torch.float)
    values = draws.launch(4).fill(values, Variate.UNIFORM, UNLIMITED)[..., :count]
    sums = (weights / weights.sum(-1, keepdim=True)).cumsum(-1)
    choices = torch.searchsorted(sums.contiguous(), values.to(sums.dtype).contiguous())
    possible = torch.arange(weights.shape[-1]) * (weights > 0)
    return choices.minimum(possible.amax(-1, keepdim=True))


def _vector_width(tensor: Tensor) -> int:
    """How many elements the dropout kernel loads at once."""
    if not distributions.in_memory_order(tensor).is_contiguous():
        return 1
    size = tensor.element_size()
    return math.gcd(16 // size, tensor.data_ptr() // size, tensor.numel())


def _drop(draws: Draws, tensor: Tensor, keep: float) -> tuple[Tensor, Tensor]:
    if not tensor.is_floating_point():
        raise NotImplementedError(f"\"fused_dropout\" not implemented for '{tensor.dtype}'")
    seed, threads = draws.launch_grid(tensor.numel())
    width = _vector_width(tensor)
    variate = Variate.UNIFORM_PAIR if width == 2 else Variate.UNIFORM
    mask = seed.fill(torch.empty(tensor.shape, dtype=torch.float), variate, threads, width) < keep
    if width > 1 and not tensor.is_contiguous():
        mask = distributions.store(torch.empty_like(tensor, dtype=torch.bool), mask)
    wide = widen(tensor)
    scale = torch.tensor(keep, dtype=wide.dtype).reciprocal()
    return (wide * mask).mul_(scale).to(tensor.dtype), mask


@drawing("native_dropout")
def dropout(draws: Draws, tensor: Tensor, chance: float, train: bool | None) -> tuple[Tensor, ...]:
    if train is False:
        return tensor.clone(), torch.ones_like(tensor, dtype=torch.bool)
    if chance == 1:
        return torch.zeros_like(tensor), torch.zeros_like(tensor, dtype=torch.bool)
    return _drop(draws, tensor, 1 - chance)


@drawing("_fused_dropout")
def fused_dropout(draws: Draws, tensor: Tensor, keep: float) -> tuple[Tensor, ...]:
    result, mask = _drop(draws, tensor, keep)
    return result, mask.byte()


@drawing("rrelu_with_noise")
def rrelu(
    draws: Draws,
    tensor: Tensor,
    noise: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
) -> Tensor:
    if not training:
        return torch.nn.functional.leaky_relu(tensor, (lower + upper) / 2)
    values = draws.make(tensor.numel(), distributions.uniform_for(tensor)).view(tensor.shape)
    noise.copy_(
        torch.where(tensor <= 0, values.to(tensor.dtype).double() * (upper - lower) + lower, 1)
    )
    return tensor * noise


@drawing("rrelu_with_noise_")
def rrelu_in_place(draws: Draws, tensor: Tensor, *args: object) -> Tensor:
    return tensor.copy_(rrelu(draws, tensor, *args))

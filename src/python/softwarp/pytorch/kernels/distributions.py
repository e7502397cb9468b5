"""Random fills, with a GPU's values for the same seed."""

import functools
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from softwarp.pytorch.kernels.table import drawing
from softwarp.pytorch.philox import UNLIMITED, Draws, Variate
from softwarp.pytorch.refusals import DeviceAssertion

_spare = torch.Generator()


def validate(method: Callable[..., Tensor], tensor: Tensor, *args: Any) -> None:
    """Lets the CPU's kernel refuse the type or the parameters."""
    dtype = torch.cfloat if tensor.dtype == torch.chalf else tensor.dtype
    method(torch.empty(min(1, tensor.numel()), dtype=dtype), *args, generator=_spare)


def in_memory_order(tensor: Tensor) -> Tensor:
    """Kernels number the elements so."""
    if tensor.is_contiguous():
        return tensor
    return tensor.permute(sorted(range(tensor.dim()), key=lambda axis: -tensor.stride(axis)))


def store(tensor: Tensor, values: Tensor) -> Tensor:
    ordered = in_memory_order(tensor)
    ordered.copy_(values.view(ordered.shape))
    return tensor


def _fill(draws: Draws, tensor: Tensor, variate: Variate, scale: float, shift: float) -> Tensor:
    ordered = in_memory_order(tensor)
    if tensor.dtype != variate.dtype or not ordered.is_contiguous():
        return store(tensor, draws.make(tensor.numel(), variate, scale, shift))
    draws.fill(ordered, variate, scale, shift)
    return tensor


def uniform_for(tensor: Tensor) -> Variate:
    return Variate.UNIFORM_DOUBLE if tensor.dtype == torch.double else Variate.UNIFORM


def _normal_for(tensor: Tensor) -> Variate:
    return Variate.NORMAL_DOUBLE if tensor.dtype == torch.double else Variate.NORMAL


@drawing("uniform_")
def uniform(draws: Draws, tensor: Tensor, low: float = 0, high: float = 1) -> Tensor:
    validate(Tensor.uniform_, tensor, low, high)
    real = torch.view_as_real(tensor) if tensor.is_complex() else tensor
    ends = torch.tensor([low, high], dtype=real.dtype)
    low, high = ends.tolist()
    _fill(draws, real, uniform_for(real), (ends[1] - ends[0]).item(), low)
    real.masked_fill_(real == high, low)  # cuRAND's interval is closed at the other end
    return tensor


@drawing("normal_")
def normal(draws: Draws, tensor: Tensor, mean: float = 0, std: float = 1) -> Tensor:
    validate(Tensor.normal_, tensor, mean, std)
    if tensor.is_complex():
        normal(draws, torch.view_as_real(tensor), mean, std / math.sqrt(2))
        return tensor
    return _fill(draws, tensor, _normal_for(tensor), std, mean)


@drawing("normal")
def normal_of_tensors(draws: Draws, mean: Any, std: Any) -> Tensor:
    if not isinstance(std, Tensor):
        return normal(draws, torch.empty(mean.shape, dtype=mean.dtype), 0, std).add_(mean)
    result = torch.normal(mean, std, generator=_spare)  # for its checks and its shape
    return normal(draws, result).mul_(std).add_(mean)


@drawing("log_normal_")
def log_normal(draws: Draws, tensor: Tensor, mean: float = 1, std: float = 2) -> Tensor:
    validate(Tensor.log_normal_, tensor, mean, std)
    return store(tensor, draws.make(tensor.numel(), _normal_for(tensor), std, mean).exp_())


@functools.cache
def _inverts_complement() -> bool:
    """Whether float exponentials are -log(1 - u), or else -log(u). The kernel is in a header."""
    for root in (Path(torch.__file__).parent, Path(sys.prefix)):  # a wheel's, and conda's
        if (header := root / "include/ATen/native/cuda/DistributionTemplates.h").exists():
            return b"standard_exponential" in header.read_bytes()
    return bool(torch.__version__ >= "2.16")


@drawing("exponential_")
def exponential(draws: Draws, tensor: Tensor, rate: float = 1) -> Tensor:
    validate(Tensor.exponential_, tensor, rate)
    if tensor.dtype != torch.double and _inverts_complement():
        words = draws.make(tensor.numel(), Variate.WORD).double()
        values = words.add_(0.5).mul_(-(2.0**-32)).log1p_().neg_().float()
        if tensor.dtype == torch.half:
            values.clamp_(min=2.0**-24)
    else:
        values = draws.make(tensor.numel(), uniform_for(tensor))
        values.log_().neg_().clamp_(min=torch.finfo(values.dtype).eps / 2)
    return store(tensor, values.mul_(1 / rate))


@drawing("cauchy_")
def cauchy(draws: Draws, tensor: Tensor, median: float = 0, sigma: float = 1) -> Tensor:
    validate(Tensor.cauchy_, tensor, median, sigma)
    values = draws.make(tensor.numel(), uniform_for(tensor))
    if values.dtype == torch.float:
        values.clamp_(2.0**-23, 1 - 2.0**-23)
    return store(tensor, values.sub_(0.5).mul_(math.pi).tan_().mul_(sigma).add_(median))


@drawing("geometric_")
def geometric(draws: Draws, tensor: Tensor, chance: float) -> Tensor:
    validate(Tensor.geometric_, tensor, chance)
    values = draws.make(tensor.numel(), uniform_for(tensor))
    return store(tensor, values.log_().div_(math.log1p(-chance)).ceil_())


@drawing("bernoulli_.float")
def bernoulli(draws: Draws, tensor: Tensor, chance: float = 0.5) -> Tensor:
    validate(Tensor.bernoulli_, tensor, chance)
    return store(tensor, draws.make(tensor.numel(), uniform_for(tensor)) < chance)


@drawing("bernoulli_.Tensor")
def bernoulli_of_tensor(draws: Draws, tensor: Tensor, chances: Tensor) -> Tensor:
    if not chances.is_floating_point():
        raise RuntimeError(
            f"expected probabilities tensor to have floating type, got {chances.dtype}"
        )
    chances = chances.to(uniform_for(tensor).dtype).expand_as(tensor)
    seed = draws.launch(10 if tensor.numel() else 0)
    if not ((chances >= 0) & (chances <= 1)).all():
        raise DeviceAssertion("0 <= p && p <= 1")
    values = seed.fill(torch.empty(tensor.shape, dtype=torch.float), Variate.UNIFORM, UNLIMITED, 4)
    if tensor.stride() == chances.stride():
        values = store(torch.empty_like(tensor, dtype=torch.float), values)
    return tensor.copy_(values <= chances)


@drawing("bernoulli.out")
def bernoulli_like(draws: Draws, chances: Tensor) -> Tensor:
    return bernoulli_of_tensor(draws, torch.empty(chances.shape, dtype=chances.dtype), chances)


def integers(draws: Draws, count: int, low: int, span: int, is_long: bool) -> Tensor:
    """low + word % span, all modulo 2 ** 64."""

    def signed(number: int) -> int:
        return (number + 2**63) % 2**64 - 2**63

    if not is_long:
        return draws.make(count, Variate.WORD).long().remainder_(span).add_(low)
    words = draws.make(count, Variate.LONG_WORD)
    if span < 2**64:
        # Without unsigned division: the upper 63 bits are reduced first, and then doubled.
        half = (words >> 1) & (2**63 - 1)
        words = (half % span if span < 2**63 else half) * 2 + (words & 1)
        is_over = (words ^ -(2**63)) >= span - 2**63
        words = torch.where(is_over, words - signed(span), words)
    return words.add_(signed(low))


def _digits(dtype: torch.dtype) -> int:
    return 1 - round(math.log2(torch.finfo(dtype).eps))


def _largest_exact(dtype: torch.dtype) -> int:
    if dtype == torch.bool:
        return 1
    return int(2 ** _digits(dtype) if dtype.is_floating_point else torch.iinfo(dtype).max)


@drawing("random_")
def random(draws: Draws, tensor: Tensor, *ends: int | None) -> Tensor:
    """The ends are none, an upper one, or both, of which the upper may be None."""
    validate(Tensor.random_, tensor, *ends)
    low, high = (0, 0, *ends)[-2:] if ends else (0, None)
    assert low is not None
    if high is None:
        high = 2**63 if low == -(2**63) else _largest_exact(tensor.dtype) + 1
    if low == -(2**63) and high == 2**63:
        low, high = 0, 2**64
    is_long = high - low >= 2**28 if ends else tensor.dtype in (torch.double, torch.int64)
    return store(tensor, integers(draws, tensor.numel(), low, high - low, is_long))


def _sample(draws: Draws, name: str, words: int, parameters: Tensor, *others: Tensor) -> Tensor:
    if not parameters.is_floating_point():
        raise NotImplementedError(f"\"{name}_cuda\" not implemented for '{parameters.dtype}'")
    values = torch.empty(parameters.shape, dtype=torch.double).copy_(parameters)
    return draws.launch(words).apply(name, values, *others).to(parameters.dtype)


@drawing("poisson")
def poisson(draws: Draws, means: Tensor) -> Tensor:
    if not (means >= 0).all():
        raise DeviceAssertion("invalid Poisson rate, expected rate to be non-negative")
    return _sample(draws, "poisson", 20, means)


@drawing("_standard_gamma")
def gamma(draws: Draws, shapes: Tensor) -> Tensor:
    return _sample(draws, "gamma", 10, shapes).clamp_(min=torch.finfo(shapes.dtype).tiny)


@drawing("_sample_dirichlet")
def dirichlet(draws: Draws, shapes: Tensor) -> Tensor:
    values, limits = gamma(draws, shapes), torch.finfo(shapes.dtype)
    return (values / values.sum(-1, keepdim=True)).clamp_(limits.tiny, 1 - limits.eps)


@drawing("binomial")
def binomial(draws: Draws, counts: Tensor, chances: Tensor) -> Tensor:
    counts, chances = torch.broadcast_tensors(counts, chances)
    return _sample(draws, "binomial", 42, counts, chances.double().contiguous())

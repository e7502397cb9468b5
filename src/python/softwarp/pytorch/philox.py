"""A generator's numbers as a GPU's kernels draw them. src/libraries/torch is the other side."""

import collections
import ctypes
import enum
import functools
import threading
from ctypes import c_double, c_int32, c_int64, c_uint64, c_void_p
from typing import Any

import torch
from torch import Tensor

from softwarp.pytorch import stream
from softwarp.pytorch.operators import Operator

BLOCK = 256
UNLIMITED = 1 << 40  # threads, for a kernel that has one for each run of elements


class Variate(enum.IntEnum):
    WORD, LONG_WORD, UNIFORM, UNIFORM_PAIR, UNIFORM_DOUBLE, NORMAL, NORMAL_DOUBLE = range(7)

    @property
    def dtype(self) -> torch.dtype:
        if self in (Variate.WORD, Variate.LONG_WORD):
            return torch.uint32 if self == Variate.WORD else torch.int64
        return torch.double if self.name.endswith("DOUBLE") else torch.float


class Seed(ctypes.Structure):
    """A generator's state at one launch."""

    _fields_ = [("seed", c_uint64), ("offset", c_uint64)]

    def fill(
        self,
        out: Tensor,
        variate: Variate,
        threads: int,
        run: int = 1,
        scale: float = 1,
        shift: float = 0,
    ) -> Tensor:
        """The threads take turns at runs of elements of `out`, which is contiguous."""
        if count := out.numel():
            filling = _Filling(self, threads, run, scale, shift, variate)
            fill = stream.library().softwarp_torch_fill
            fill(ctypes.byref(filling), c_void_p(out.data_ptr()), c_uint64(count))
        return out

    def apply(self, name: str, values: Tensor, *others: Tensor, count: int | None = None) -> Tensor:
        """Has one of the library's functions update `values`. All tensors are contiguous."""
        getattr(stream.library(), f"softwarp_torch_{name}")(
            ctypes.byref(self),
            c_void_p(values.data_ptr()),
            c_int64(values.numel() if count is None else count),
            *[c_void_p(each.data_ptr()) for each in others],
        )
        return values


class _Filling(ctypes.Structure):
    _fields_ = [
        ("seed", Seed),
        ("threads", c_uint64),
        ("run", c_uint64),
        ("scale", c_double),
        ("shift", c_double),
        ("variate", c_int32),
    ]


@functools.cache
def _most_threads(device: int) -> int:
    gpu = torch.cuda.get_device_properties(device)
    return int(gpu.multi_processor_count * (gpu.max_threads_per_multi_processor // BLOCK) * BLOCK)


class Draws:
    """One call's use of a generator. In a graph, each replay first reserves all that it takes."""

    def __init__(self, generator: torch.Generator | None, device: int) -> None:
        self.generator = generator or torch.cuda.default_generators[device]
        self.device = device
        self.is_captured = False
        self.seed = self.offset = self.used = 0

    def reserve(self, words: int) -> Seed:
        with _generator_lock:
            self.seed, self.offset = self.generator.initial_seed(), self.generator.get_offset()
            self.generator.set_offset(self.offset + words)
        return Seed(self.seed, self.offset)

    def launch(self, words: int) -> Seed:
        """For a kernel whose threads each take up to that many words."""
        words = -(-words // 4) * 4
        if words == 0:
            return Seed()
        if not self.is_captured:
            if not torch.cuda.is_current_stream_capturing():
                return self.reserve(words)
            self.generator, self.is_captured = self.generator.graphsafe_get_state(), True
            captured[self.device].append(self)
        self.used += words
        return Seed(self.seed, self.offset + self.used - words)

    def launch_grid(self, count: int, per_block: int = 4) -> tuple[Seed, int]:
        """For a kernel that strides over `count` elements. Also gives its number of threads."""
        threads = max(BLOCK, min(-(-count // BLOCK) * BLOCK, _most_threads(self.device)))
        return self.launch(-(-count // (threads * per_block)) * 4), threads

    def fill(self, out: Tensor, variate: Variate, scale: float = 1, shift: float = 0) -> Tensor:
        seed, threads = self.launch_grid(out.numel(), 16 // out.element_size())
        return seed.fill(out, variate, threads, 1, scale, shift)

    def make(self, count: int, variate: Variate, scale: float = 1, shift: float = 0) -> Tensor:
        return self.fill(torch.empty(count, dtype=variate.dtype), variate, scale, shift)


# By device. A graph takes them when its capture ends, and advances the generators at each replay.
captured: dict[int, list[Draws]] = collections.defaultdict(list)
_generator_lock = threading.Lock()


class RandomOperator(Operator):
    """Its function takes a Draws first, and no generator."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        generator = self.signature.find("generator", args, kwargs)
        kwargs.pop("generator", None)
        if generator is not None and generator.device.type != "cuda":
            raise RuntimeError(
                f"Expected a 'cuda' device type for generator but found '{generator.device.type}'"
            )
        if args and isinstance(args[-1], torch.Generator):
            args = args[:-1]
        tensors = (each for each in (*args, *kwargs.values()) if isinstance(each, Tensor))
        draws = Draws(generator, next(each for each in tensors if each.is_cuda).get_device())

        def function(*args: Any, **kwargs: Any) -> Any:
            draws.used = 0
            return self.function(draws, *args, **kwargs)

        return self.launch(function, args, kwargs)

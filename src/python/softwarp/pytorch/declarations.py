"""What `check` and `profile` are told of an operator: the bytes that it touches, and its cost."""

import enum
import functools
import itertools
import math
from collections.abc import Iterator

import torch
from torch import Tensor

from softwarp.pytorch import views
from softwarp.pytorch.signatures import Parameter, Signature
from softwarp.pytorch.stream import Declaration, Region

Operand = tuple[Parameter, Tensor]


# These three are those of src/device/stream.
class Role(enum.IntEnum):
    READ, WRITE, UPDATE = range(3)


class Part(enum.IntEnum):
    ALL, SOME = 0, 5


class Unit(enum.IntEnum):
    INTEGER, FP32, FP64, FP16_TENSOR, TF32_TENSOR, FP64_TENSOR, INT8_TENSOR = range(7)


_MOST_BOXES = 4096
_PRODUCTS = {"mm", "bmm", "addmm", "baddbmm", "addbmm", "_int_mm", "_scaled_mm", "_scaled_mm_v2"}
# Operands of which only the shape may matter: that of addmm does not count if beta is 0.
_UNREAD = {
    *[(stem, "self") for stem in ("addmm", "addmv", "addbmm", "baddbmm", "addr")],
    ("_efficient_attention_backward", "logsumexp"),
    ("_flash_attention_backward", "unused"),
}


@functools.cache
def _lasting(text: str) -> bytes:
    return text.encode()


def declare(signature: Signature, operands: list[Operand]) -> Declaration:
    regions: list[Region] = []
    for parameter, whole in operands:
        if not parameter.is_written and (signature.stem, parameter.name) in _UNREAD:
            continue
        use = _use(signature, parameter)
        for tensor in _dense_parts(whole):
            regions += [Region(_lasting(parameter.name), *box, *use) for box in _boxes(tensor)]
    array = (Region * len(regions))(*regions)
    return Declaration(_lasting(signature.label), array, len(regions), *_cost(signature, operands))


def _use(signature: Signature, parameter: Parameter) -> tuple[Role, Part]:
    """Gathers and scatters touch only some elements, and a copy may pass on unwritten ones."""
    tags = signature.overload.tags
    reads_all = signature.stem in _PRODUCTS or (
        (torch.Tag.pointwise in tags or torch.Tag.reduction in tags)
        and not signature.stem.startswith(("where", "masked_fill", "clone"))
    )
    if not parameter.is_written:
        return Role.READ, Part.ALL if reads_all else Part.SOME
    reads_all &= not (parameter.is_out or signature.stem.startswith(("fill", "zero", "copy")))
    return Role.UPDATE if reads_all else Role.WRITE, Part.ALL


def _dense_parts(tensor: Tensor) -> list[Tensor]:
    if views.is_dense(tensor):
        return [tensor]
    parts: list[Tensor] = []

    def note(part: Tensor) -> Tensor:
        parts.append(part)
        return part

    views.rebuild(tensor, note)
    return parts


def _boxes(tensor: Tensor) -> Iterator[tuple[int, ...]]:
    """As Region has them. A box has three dimensions, of which the first is dense."""
    if tensor.numel() == 0:
        return
    size = tensor.element_size()
    levels = [(1, size)]  # counts and pitches, from the inside
    for stride, count in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        inner, pitch = levels[-1]
        if stride == 0 or count == 1:
            continue
        if stride * size <= inner * pitch and stride * size % pitch == 0:
            levels[-1] = inner + (count - 1) * stride * size // pitch, pitch
        else:
            levels.append((count, stride * size))
    while math.prod(count for count, _ in levels[3:]) > _MOST_BOXES:
        (inner, _), (count, pitch) = levels[:2]
        levels[:2] = [(inner + (count - 1) * pitch // size, size)]  # with the gaps
    (width, _), rows, slices = (levels + [(1, 0)] * 2)[:3]
    starts = [range(0, count * pitch, pitch) for count, pitch in levels[3:]]
    for offsets in itertools.product(*starts):
        yield tensor.data_ptr() + sum(offsets), width * size, *rows, *slices, size


def _cost(signature: Signature, operands: list[Operand]) -> tuple[float, Unit]:
    """The arithmetic of products. The time of all else is that of its traffic."""
    inputs = {each.name: tensor for each, tensor in operands if not each.is_written}
    outputs = [tensor for each, tensor in operands if each.is_written]
    if not (outputs and all(map(views.is_dense, inputs.values()))):
        return 0, Unit.FP32
    stem = signature.stem
    if stem in _PRODUCTS:
        factor = inputs["batch2" if "batch2" in inputs else "mat2"]
        terms = outputs[0].numel() * factor.shape[-2]
    elif "conv" in stem and "weight" in inputs:
        factor = inputs["weight"]
        image = inputs.get("grad_output", inputs["self"] if "transpose" in stem else outputs[0])
        terms = image.numel() * factor.shape[1:].numel() * (2 if "backward" in stem else 1)
    elif "attention" in stem and "query" in inputs and inputs["key"].dim() == 4:
        factor = inputs["query"]
        keys = inputs["key"].shape[2 if "cudnn" in stem else 1]
        terms = factor.numel() * keys * (5 if "backward" in stem else 2)
    else:
        return 0, Unit.FP32
    units = {1: Unit.INT8_TENSOR, 2: Unit.FP16_TENSOR, 4: Unit.FP32}
    return 2 * terms, units.get(factor.element_size(), Unit.FP64)

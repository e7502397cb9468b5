#!/usr/bin/env python3
"""A B300's conversions and tensor copies, against the text of PTX ISA 9.1 and no recording."""

import bisect
import ctypes
import functools
import math
import random
import struct
import unittest
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from blackwell import half, lanes_of, nearest_code, single
from form import Form, Registers
from inputs import MIXTURES

from check import Device, DriverError

# Exponent bits, fraction bits and the largest code.
NARROW = {
    "e2m1": (2, 1, 7),
    "e2m3": (2, 3, 31),
    "e3m2": (3, 2, 31),
    "e4m3": (4, 3, 126),
    "e5m2": (5, 2, 123),
}
U8, U32, U4, PADDED_U4, PADDED_U6 = 0, 2, 13, 14, 15
SWIZZLE_128 = 3
LOADS = "shared::cluster.global.mbarrier::complete_tx::bytes"
STORES = "global.shared::cta.bulk_group"
TILE_BYTES = 20480
UNTOUCHED = b"\xee"

device = Device()


def threads(code: str, inputs: int, outputs: int) -> Iterator[tuple[list[int], list[int]]]:
    """%a holds floats and %r random bits, which come last among a thread's inputs."""
    code = ".reg .b8 %byte; .reg .b16 %h, %g;" + code
    registers = [Registers("a", inputs, "f32"), Registers("r", 1, "b32")]
    form = Form(
        code, code, registers, Registers("d", outputs, "f32"), target="sm_103a", version="9.1"
    )
    for block, after in zip(range(len(MIXTURES)), device.run(form), strict=True):
        yield from zip(lanes_of(form.block_input(block)), lanes_of(after), strict=True)


@functools.cache
def magnitudes(type_: str) -> list[float]:
    """Of each finite code."""
    exponent_bits, fraction_bits, largest = NARROW[type_]
    least = 2 - (1 << exponent_bits - 1) - fraction_bits
    codes = (divmod(code, 1 << fraction_bits) for code in range(largest + 1))
    return [math.ldexp(f + ((e > 0) << fraction_bits), least + max(e - 1, 0)) for e, f in codes]


def stochastic_code(type_: str, value: float, noise: int) -> int:
    sign = 1 << sum(NARROW[type_][:2])
    if math.isnan(value):
        return sign - 1
    steps = magnitudes(type_)
    code = bisect.bisect_right(steps, abs(value)) - 1
    if code + 1 < len(steps):
        code += (abs(value) - steps[code]) / (steps[code + 1] - steps[code]) >= 1 - noise / 65536
    return code | sign * (math.copysign(1, value) < 0)


def scale_of(code: int) -> float:
    return math.nan if code == 255 else 2.0 ** (code - 127)


class Conversions(unittest.TestCase):
    def test_rounds_four_values_stochastically(self) -> None:
        for type_ in NARROW:
            bits, result = (4, "%h") if type_ == "e2m1" else (8, "%d{}")
            code = "".join(
                f"cvt.rs{relu}.satfinite.{type_}x4.f32 {result.format(i)}, "
                "{%a0, %a1, %a2, %a3}, %r0;" + (f"cvt.u32.u16 %d{i}, %h;" if bits == 4 else "")
                for i, relu in enumerate(["", ".relu"])
            )
            for a, d in threads(code, 4, 2):
                word = a[4].to_bytes(4, "big")
                halves = [word[0::2], word[1::2]] if bits == 4 else [word[:2], word[2:]]
                noises = [
                    int(f"{int.from_bytes(h, 'big'):016b}"[::step], 2)
                    for h in halves
                    for step in (-1, 1)
                ]
                codes = [
                    stochastic_code(type_, single(x), n) for x, n in zip(a, noises, strict=False)
                ]
                got = [[x >> i * bits & (1 << bits) - 1 for i in (3, 2, 1, 0)] for x in d]
                sign = 1 << sum(NARROW[type_][:2])
                self.assertEqual(got, [codes, [c if c < sign else 0 for c in codes]], type_)

    def test_stochastic_rounding_keeps_the_largest_numbers_finite(self) -> None:
        code = (
            "or.b32 %a0, %a0, 0x7f7fe000; and.b32 %a0, %a0, 0xff7fffff;"
            "cvt.rs.satfinite.bf16x2.f32 %d0, %a0, %a0, %r0;"
            "cvt.rs.satfinite.f16x2.f32 %d1, %a0, %a0, %r0;"
        )
        for a, d in threads(code, 1, 2):
            signs = (a[0] >> 31) * 0x80008000
            self.assertEqual(d, [0x7F7F7F7F | signs, 0x7BFF7BFF | signs])

    def test_narrows_pairs_of_16_bits(self) -> None:
        for type_, source in product(["e2m1", "e2m3", "e3m2"], ["f16", "bf16"]):
            pair, bits = ("%byte", 4) if type_ == "e2m1" else ("%h", 8)
            code = f"cvt.rn.satfinite.{type_}x2.{source}x2 {pair}, %a0;"
            code += f"cvt.u32.u{2 * bits} %d0, {pair};"
            for a, d in threads(code, 1, 1):
                parts = [a[0] >> 16, a[0] & 0xFFFF]
                high, low = (
                    nearest_code(type_, half(x) if source == "f16" else single(x << 16))
                    for x in parts
                )
                self.assertEqual(d[0], high << bits | low)
        code = (
            "cvt.rn.satfinite.e4m3x2.bf16x2 %h, %a0;"
            "and.b32 %a1, %a0, 0xffff0000; shl.b32 %a0, %a0, 16;"
            "cvt.rn.satfinite.e4m3x2.f32 %g, %a1, %a0; cvt.u32.u16 %d0, %h; cvt.u32.u16 %d1, %g;"
        )
        for _, d in threads(code, 2, 2):
            self.assertEqual(d[0], d[1])

    def test_converts_to_and_from_fixed_point(self) -> None:
        code = (
            "and.b32 %i, %r0, 0x0707; add.u32 %i, %i, 0x7c7c; cvt.u16.u32 %g, %i;"
            "cvt.rn.satfinite.scaled::n2::ue8m0.s2f6x2.f32 %h, %a0, %a1, %g; cvt.u32.u16 %d0, %h;"
            "cvt.rn.satfinite.relu.s2f6x2.f32 %h, %a0, %a1; cvt.u32.u16 %d1, %h;"
            "mov.b32 {%h, %g}, %r0; cvt.rn.scaled::n2::ue8m0.bf16x2.s2f6x2 %d2, %h, %g;"
        )

        def fixed(value: float, least: int) -> int:
            return 127 if math.isnan(value) else round(max(least, min(127, value * 64))) & 0xFF

        for a, d in threads(code, 2, 3):
            word = a[2].to_bytes(4, "little")
            for i in range(2):
                value = single(a[1 - i])
                self.assertEqual(
                    d[0] >> 8 * i & 0xFF, fixed(value / scale_of(124 + word[i] % 8), -128)
                )
                self.assertEqual(d[1] >> 8 * i & 0xFF, fixed(value, 0))
                wide = struct.unpack("b", word[i : i + 1])[0] / 64 * scale_of(word[2 + i])
                got = single(d[2] >> 16 * i << 16 & 0xFFFFFFFF)
                self.assertEqual(repr(got), repr(wide if wide != -(2.0**128) else -math.inf))

    def test_wmma_keeps_its_sums_finite_when_asked(self) -> None:
        a, c, d = Registers("a", 8, "f16"), Registers("c", 8, "f32", 2), Registers("d", 16, "f32")
        code = "".join(
            f"wmma.mma.sync.aligned.row.row.m16n16k16.f32.f32{option} "
            f"{{{', '.join(f'%d{first + i}' for i in range(8))}}}, {a}, {a}, {c};"
            for first, option in [(0, ""), (8, ".satfinite")]
        )
        outputs = device.run(Form(code, code, [a, c], d, target="sm_75", version="6.3"))
        pairs = {
            pair
            for block in outputs
            for lane in lanes_of(block)
            for pair in zip(lane, lane[8:], strict=False)
        }
        changed = {(0x7F800000, 0x7F7FFFFF), (0xFF800000, 0xFF7FFFFF), (0x7FFFFFFF, 0)}
        self.assertEqual({pair for pair in pairs if pair[0] != pair[1]}, changed)


@dataclass
class Outcome:
    tiles: list[bytes]  # of each block
    tensor: bytes


def numbers(kind: type[ctypes.c_uint32] | type[ctypes.c_uint64], values: Sequence[int]) -> object:
    return (kind * len(values))(*values)


class Tensor:
    """Random bytes and a map of them. One thread of each block runs the code that is given."""

    def __init__(self, type_: int, sizes: list[int], row_bytes: int) -> None:
        self.strides = [row_bytes * math.prod(sizes[1:d]) for d in range(1, len(sizes))]
        self.bytes = random.Random(1).randbytes(row_bytes * math.prod(sizes[1:]))
        self.map = ctypes.create_string_buffer(128)
        self.steps = [1] * len(sizes)
        self.common = [
            self.map,
            type_,
            len(sizes),
            device.input,
            numbers(ctypes.c_uint64, sizes),
            numbers(ctypes.c_uint64, self.strides),
        ]

    def tiled(self, box: list[int], swizzle: int = 0) -> "Tensor":
        lists = [numbers(ctypes.c_uint32, box), numbers(ctypes.c_uint32, self.steps)]
        device.call("cuTensorMapEncodeTiled", *self.common, *lists, 0, swizzle, 0, 0)
        return self

    def wide(self, corners: tuple[int, int], pixels: int | None, step: int = 1) -> "Tensor":
        self.steps[1] = step
        box = [*corners, 32, pixels or 0, numbers(ctypes.c_uint32, self.steps)]
        device.call(
            "cuTensorMapEncodeIm2colWide",
            *self.common,
            *box,
            0,
            int(pixels is None),
            SWIZZLE_128,
            0,
            0,
        )
        return self

    def run(
        self,
        code: str,
        due: Sequence[int] = (0,),
        tile: bytes = b"",
    ) -> Outcome:
        """A block's mbarrier must get just `due` bytes. %map is a copy of the map in memory."""
        blocks = len(due)
        text = f""".version 9.0
.target sm_103a
.address_size 64
.visible .entry form(.param .u64 out) .reqnctapercluster {blocks} {{
  .shared .align 1024 .b8 tile[{TILE_BYTES}];
  .shared .align 8 .b64 bar;
  .reg .b32 %rank, %i, %j, %word, %due; .reg .b64 %map, %own, %at; .reg .pred %p;
  ld.param.u64 %map, [out]; mov.u32 %rank, %cluster_ctarank;
  mad.wide.u32 %own, %rank, {TILE_BYTES}, %map; add.u64 %own, %own, 128;
  mov.u32 %i, tile; add.u32 %j, %i, {TILE_BYTES}; mov.u64 %at, %own;
fill: ld.global.u32 %word, [%at]; st.shared.u32 [%i], %word;
  add.u32 %i, %i, 4; add.u64 %at, %at, 4; setp.lt.u32 %p, %i, %j; @%p bra fill;
  {"".join(f"setp.eq.u32 %p, %rank, {i}; @%p mov.u32 %due, {n};" for i, n in enumerate(due))}
  mbarrier.init.shared.b64 [bar], 1; mbarrier.arrive.expect_tx.shared.b64 _, [bar], %due;
  fence.proxy.async; barrier.cluster.arrive; barrier.cluster.wait;
  {code}
  cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
  barrier.cluster.arrive; barrier.cluster.wait;
  mbarrier.test_wait.parity.shared.b64 %p, [bar], 0; @!%p trap;
  mov.u32 %i, tile;
drain: ld.shared.u32 %word, [%i]; st.global.u32 [%own], %word;
  add.u32 %i, %i, 4; add.u64 %own, %own, 4; setp.lt.u32 %p, %i, %j; @%p bra drain;
}}"""
        device.write(device.input, self.bytes)
        device.write(device.output, self.map.raw + tile.ljust(TILE_BYTES, UNTOUCHED) * blocks)
        device.launch(text, blocks, 1, device.output)
        tiles = device.read(device.output, 128 + blocks * TILE_BYTES)[128:]
        return Outcome(pieces(tiles, TILE_BYTES), device.read(device.input, len(self.bytes)))

    def load(
        self,
        form: str,
        operands: str,
        due: int,
        before: str = "",
    ) -> bytes:
        code = f"{before} cp.async.bulk.tensor.{form}.{LOADS} [tile], {operands};"
        return self.run(code, [due]).tiles[0].rstrip(UNTOUCHED)

    def store(self, form: str, coordinates: str, tile: bytes) -> bytes:
        code = f"cp.async.bulk.tensor.{form}.{STORES} [%map, {{{coordinates}}}], [tile];"
        return self.run(code, tile=tile).tensor

    def row(self, place: Sequence[int], start: int, size: int) -> bytes:
        first = sum(x * stride for x, stride in zip(place, self.strides, strict=True)) + start
        return self.bytes[first : first + size]


def pieces(data: bytes, size: int) -> list[bytes]:
    return [data[i : i + size] for i in range(0, len(data), size)]


def swizzled(data: bytes, lines: int = 8) -> bytes:
    chunks = pieces(data, 16)
    return b"".join(chunks[i ^ i // 8 % lines] for i in range(len(chunks)))


class TensorCopies(unittest.TestCase):
    def assert_loaded(self, got: bytes, wanted: bytes) -> None:
        self.assertEqual(got, wanted.rstrip(UNTOUCHED))

    def test_gathers_and_scatters_four_rows(self) -> None:
        tensor = Tensor(U32, [40, 10], 160).tiled([32, 1], SWIZZLE_128)
        rows = [
            tensor.row([y], 48, 112) + bytes(16) if y < 10 else bytes(128) for y in (5, 0, 10, 9)
        ]
        got = tensor.load("2d.tile::gather4", "[%map, {12, 5, 0, 10, 9}], [bar]", 512)
        self.assert_loaded(got, swizzled(b"".join(rows)))

        tile = random.Random(2).randbytes(512)
        wanted = bytearray(tensor.bytes)
        for y, row in zip((7, 2, 3), pieces(tile, 128), strict=False):
            wanted[160 * y + 16 : 160 * y + 144] = row
        self.assertEqual(
            tensor.store("2d.tile::scatter4", "4, 7, 2, 3, 99", swizzled(tile)), wanted
        )

    def test_copies_packed_4_bit_elements(self) -> None:
        tensor = Tensor(U4, [86, 3], 48).tiled([64, 2])
        rows = [tensor.row([y], 16, 27) + bytes(5) for y in (1, 2)]
        self.assert_loaded(tensor.load("2d", "[%map, {32, 1}], [bar]", 64), b"".join(rows))
        stored = tensor.store("2d", "0, 2", bytes(range(64)))
        self.assertEqual(stored, tensor.bytes[:96] + bytes(range(32)) + tensor.bytes[128:])

    def test_pads_narrow_elements_and_counts_only_their_bits(self) -> None:
        for type_, size in [(PADDED_U4, 8), (PADDED_U6, 12)]:
            tensor = Tensor(type_, [256, 8], 16 * size).tiled([128, 8], SWIZZLE_128)
            packed = b"".join(tensor.row([y], 8 * size, 8 * size) for y in range(8))
            padded = b"".join(unit.ljust(16, b"\0") for unit in pieces(packed, size))
            self.assert_loaded(
                tensor.load("2d", "[%map, {128, 0}], [bar]", len(packed)), swizzled(padded)
            )

    def test_packs_6_bit_elements_that_it_stores(self) -> None:
        tensor = Tensor(PADDED_U6, [128, 2], 96).tiled([128, 1])
        tile = random.Random(2).randbytes(128)
        packed = sum(byte % 64 << 6 * i for i, byte in enumerate(tile)).to_bytes(96, "little")
        self.assertEqual(tensor.store("2d", "0, 1", tile), tensor.bytes[:96] + packed)

    def test_refuses_maps_that_the_types_do_not_allow(self) -> None:
        for type_, sizes, row_bytes, box, swizzle in [
            (U4, [63, 2], 32, 32, 0),
            (U4, [64, 2], 32, 16, 0),
            (PADDED_U4, [192, 2], 96, 128, 0),
            (PADDED_U4, [128, 2], 80, 128, 0),
            (PADDED_U6, [128, 2], 96, 64, 0),
            (PADDED_U6, [128, 2], 96, 128, 2),
        ]:
            with self.assertRaisesRegex(DriverError, "error 1$"):
                Tensor(type_, sizes, row_bytes).tiled([box, 1], swizzle)

    def test_swizzles_rows_of_96_bytes(self) -> None:
        tensor = Tensor(U8, [96, 8], 96).tiled([96, 8])
        before = "tensormap.replace.tile.swizzle_mode.global.b1024.b32 [%map], 4;"
        got = tensor.load("2d", "[%map, {0, 0}], [bar]", 768, before)
        self.assert_loaded(got, swizzled(tensor.bytes, 2))

    def test_loads_along_the_width_with_a_halo(self) -> None:
        def walk(tensor: Tensor, start: int, step: int, offset: int, count: int) -> list[bytes]:
            """In line 2 of the images from 1 on, between the corners -1 and 0."""
            places = [(w, n) for n in range(1, 99) for w in range(start if n == 1 else -1, 9, step)]
            return [
                tensor.row([w + offset, 2, n], 128, 128)
                if 0 <= w + offset < 9 and n < 12
                else bytes(128)
                for w, n in places[:count]
            ]

        tensor = Tensor(U32, [64, 9, 3, 12], 256).wide((-1, 0), 20, 2)
        got = tensor.load("4d.im2col::w", "[%map, {32, -3, 2, 1}], [bar], {2, 1}", 22 * 128)
        self.assert_loaded(got, swizzled(b"".join(walk(tensor, -3, 2, 1, 22))))

        tensor = Tensor(U32, [64, 9, 3, 12], 256).wide((-1, 0), None)
        got = tensor.load("4d.im2col::w::128", "[%map, {32, 3, 2, 1}], [bar], {2, 0}", 136 * 128)
        pixels = walk(tensor, 3, 1, 0, 130)
        groups = [b"".join(pixels[first : first + 34]) for first in range(0, 128, 32)]
        self.assert_loaded(got, swizzled(b"".join(groups)))

    def test_a_pair_counts_its_bytes_in_one_block(self) -> None:
        tensor = Tensor(U8, [256], 256).tiled([64])
        copy = f"cp.async.bulk.tensor.1d.cta_group::2.{LOADS}"
        even = "mov.u32 %i, bar; and.b32 %i, %i, 0xfeffffff; mul.lo.u32 %word, %rank, 64;"
        tiles = tensor.run(
            f"{even} {copy} [tile], [%map, {{%word}}], [%i];", [128, 0, 128, 0]
        ).tiles
        self.assertEqual([tile[:64] for tile in tiles], pieces(tensor.bytes, 64))

        code = f"{even} setp.eq.u32 %p, %rank, 1;"
        code += f"@%p {copy}.multicast::cluster [tile], [%map, {{0}}], [%i], 0b1110;"
        tiles = tensor.run(code, [64, 0, 128, 0]).tiles
        self.assertEqual([tile[:64] for tile in tiles], [UNTOUCHED * 64] + [tensor.bytes[:64]] * 3)


if __name__ == "__main__":
    unittest.main()

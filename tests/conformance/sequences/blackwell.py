#!/usr/bin/env python3
"""Checks Blackwell's instructions against the formulas of the PTX ISA. No GPU has recorded these.

The products have small integer inputs, so that they do not depend on the rounding of the sum.
"""

import math
import struct
import unittest
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from form import Form, Registers, Tile
from inputs import MIXTURES

from check import Device

Lanes = list[list[int]]

# Exponent and fraction bits of the formats that have no infinity and no NaN.
MINIFLOATS = {"e2m1": (2, 1), "e2m3": (2, 3), "e3m2": (3, 2)}


def minifloat(type_: str, code: int) -> float:
    exponent_bits, fraction_bits = MINIFLOATS[type_]
    field, fraction = divmod(code % (1 << exponent_bits + fraction_bits), 1 << fraction_bits)
    exponent = max(field, 1) - (1 << exponent_bits - 1) + 1 - fraction_bits
    magnitude = math.ldexp(fraction + ((field > 0) << fraction_bits), exponent)
    return -magnitude if code >> exponent_bits + fraction_bits & 1 else magnitude


def nearest_code(type_: str, value: float) -> int:
    sign = 1 << sum(MINIFLOATS[type_])
    if math.isnan(value):
        return sign - 1
    magnitude = min(abs(value), minifloat(type_, sign - 1))
    code = min(range(sign), key=lambda c: (abs(minifloat(type_, c) - magnitude), c % 2))
    return code | sign * (math.copysign(1, value) < 0)


def single(bits: int) -> float:
    return float(struct.unpack("<f", struct.pack("<I", bits))[0])


def half(bits: int) -> float:
    return float(struct.unpack("<e", struct.pack("<H", bits & 0xFFFF))[0])


def lanes_of(data: bytes) -> Lanes:
    words = struct.unpack(f"<{len(data) // 4}I", data)
    return [list(words[lane::32]) for lane in range(32)]


class Blackwell(unittest.TestCase):
    device: Device

    @classmethod
    def setUpClass(cls) -> None:
        cls.device = Device()

    def blocks(self, form: Form) -> Iterator[tuple[bytes, bytes]]:
        form = replace(form, target="sm_120a")
        return zip(map(form.block_input, range(len(MIXTURES))), self.device.run(form), strict=True)

    def threads(
        self, code: str, inputs: int, outputs: int
    ) -> Iterator[tuple[list[int], list[int]]]:
        code = ".reg .b8 %byte; .reg .b16 %h, %g; .reg .b64 %x, %y;" + code
        form = Form(code, code, [Registers("a", inputs, "f32")], Registers("d", outputs, "f32"))
        for before, after in self.blocks(form):
            yield from zip(lanes_of(before), lanes_of(after), strict=True)

    def test_converts_to_and_from_fp4_and_fp6(self) -> None:
        for type_ in MINIFLOATS:
            pair, shift = ("%byte", 4) if type_ == "e2m1" else ("%h", 8)
            code = (
                f"cvt.rn.satfinite.{type_}x2.f32 {pair}, %a0, %a1;"
                f"cvt.u32.u{2 * shift} %d0, {pair}; cvt.rn.f16x2.{type_}x2 %d1, {pair};"
            )
            for a, d in self.threads(code, 2, 2):
                high, low = (nearest_code(type_, single(x)) for x in a)
                self.assertEqual(d[0], high << shift | low)
                self.assertEqual(half(d[1]), minifloat(type_, low))
                self.assertEqual(half(d[1] >> 16), minifloat(type_, high))

    def test_converts_to_and_from_scales(self) -> None:
        code = (
            "cvt.rz.satfinite.ue8m0x2.f32 %h, %a0, %a0; cvt.rn.bf16x2.ue8m0x2 %d0, %h;"
            "cvt.rp.satfinite.ue8m0x2.f32 %h, %a0, %a0; cvt.rn.bf16x2.ue8m0x2 %d1, %h;"
        )
        powers = [2.0**exponent for exponent in range(-127, 128)]
        for a, d in self.threads(code, 1, 2):
            if math.isnan(value := abs(single(a[0]))):
                self.assertEqual(d, [0x7FFF7FFF] * 2)
                continue
            below = max((p for p in powers if p <= value), default=powers[0])
            above = min((p for p in powers if p >= value), default=powers[-1])
            self.assertEqual([single(x & 0xFFFF0000) for x in d], [below, above])

    def test_agrees_with_the_older_instructions(self) -> None:
        pairs = "mov.b64 %x, {%a0, %a1}; mov.b64 %y, {%a2, %a3};"
        halves = "mov.b32 {%h, %g}, %a0; cvt.f32.bf16 %a2, %h; cvt.f32.bf16 %a3, %g;"
        codes = [
            f"{pairs} {op}.f32x2 %x, %x, %y; mov.b64 {{%d0, %d1}}, %x;"
            f"{op}.f32 %d2, %a0, %a2; {op}.f32 %d3, %a1, %a3;"
            for op in ["add.rn", "sub.rm", "mul.rz.ftz"]
        ]
        codes += [
            f"{pairs} fma.rp.f32x2 %x, %x, %y, %x; mov.b64 {{%d0, %d1}}, %x;"
            "fma.rp.f32 %d2, %a0, %a2, %a0; fma.rp.f32 %d3, %a1, %a3, %a1;",
            f"{halves} sub.rz.f32.bf16 %d0, %h, %a1; fma.rn.sat.f32.bf16 %d1, %h, %g, %a1;"
            "sub.rz.f32 %d2, %a2, %a1; fma.rn.sat.f32 %d3, %a2, %a3, %a1;",
            "min.f32 %d0, %a0, %a1, %a2; max.NaN.abs.f32 %d1, %a0, %a1, %a2;"
            "min.f32 %d2, %a0, %a1; min.f32 %d2, %d2, %a2; max.NaN.xorsign.abs.f32 %d3, %a0, %a1;"
            "max.NaN.xorsign.abs.f32 %d3, %d3, %a2; abs.f32 %d3, %d3;",
        ]
        for code in codes:
            for _, d in self.threads(code, 4, 4):
                self.assertEqual(d[:2], d[2:], code)

    def check_product(
        self, k: int, kind: str, types: tuple[str, str], scales: int = 0, stype: str = ""
    ) -> None:
        """C is zero. Scales are 1, 2 or 4, from the second byte pair and the second threads."""
        a, b, s = Registers("a", 4, "b32"), Registers("b", 2, "b32"), Registers("s", 2, "b32")
        d = Registers("d", 4, "f32")
        ones, step = (0x38383838, 8) if stype == ".ue4m3" else (0x7F7F7F7F, 1)
        first = 0 if scales == 4 else 2
        opcode = f"mma.sync.aligned.m16n8k{k}.row.col.{kind}.f32.{types[0]}.{types[1]}.f32"
        rest = f", %s0, {{{first}, 1}}, %s1, {{{first}, 3}}" if scales else ""
        code = "".join(
            f"and.b32 %s{i}, %s{i}, 0x01010101; mad.lo.u32 %s{i}, %s{i}, {step}, {ones};"
            for i in range(2)
        )
        code += f"mov.b32 %i, 0; {opcode}{stype} {d}, {a}, {b}, {{%i, %i, %i, %i}}{rest};"
        before, after = next(self.blocks(Form(opcode, code, [a, b, s], d, version="9.1")))
        lanes, bits = lanes_of(before), 256 // k

        def element(type_: str, line: int, register: int, index: int) -> float:
            code = lanes[line * 4 + index * bits // 32 % 4][register] >> index * bits % 32
            return minifloat(type_, code >> 2 if type_ == "e2m1" and bits == 8 else code)

        def scale(lane: int, register: int, index: int) -> int:
            byte = first + index * scales // k
            return 1 << (lanes[lane][register] >> 8 * byte & 1) if scales else 1

        for row, column in product(range(16), range(8)):
            want = sum(
                element(types[0], row % 8, row // 8 + i * 2 // k * 2, i)
                * element(types[1], column, 4 + i * 2 // k, i)
                * scale(row % 8 * 4 + 2 + row // 8, 6, i)
                * scale(column * 4 + 3, 7, i)
                for i in range(k)
            )
            got = lanes_of(after)[row % 8 * 4 + column // 2][row // 8 * 2 + column % 2]
            self.assertEqual(single(got), want, opcode)

    def test_multiplies_fp4_and_fp6(self) -> None:
        self.check_product(32, "kind::f8f6f4", ("e2m1", "e3m2"))
        self.check_product(32, "kind::mxf8f6f4.block_scale", ("e2m3", "e2m1"), 1, ".ue8m0")
        self.check_product(64, "kind::mxf4.block_scale", ("e2m1", "e2m1"), 2, ".ue8m0")
        kind = "kind::mxf4nvf4.block_scale.scale_vec::4X"
        for stype in (".ue4m3", ".ue8m0"):
            self.check_product(64, kind, ("e2m1", "e2m1"), 4, stype)

    def test_moves_matrices_of_bytes(self) -> None:
        tile, d = [Tile(256, "b32")], Registers("d", 2, "b32")
        rows = "and.b32 %i, %t, 15; mad.lo.u32 %i, %i, 16, %tile;"

        code = f"{rows} ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8 {d}, [%i];"
        before, after = next(self.blocks(Form(code, code, [], d, tile)))
        self.assertEqual(after, b"".join(before[column::16] for column in range(16)))

        for bits, name in [(4, "b4x16_p64"), (6, "b6x16_p32")]:
            code = f"{rows} ldmatrix.sync.aligned.m8n16.x2.shared.b8x16.{name} {d}, [%i];"
            before, after = next(self.blocks(Form(code, code, [], d, tile)))
            packed = [int.from_bytes(before[i : i + 16], "little") for i in range(0, 256, 16)]
            want = [(row >> i * bits) % (1 << bits) for row in packed for i in range(16)]
            self.assertEqual(list(after), want)

        code = f"{rows} stmatrix.sync.aligned.m16n8.x2.trans.shared.b8 [%i], {d};"
        before, after = next(self.blocks(Form(code, code, [d], None, tile)))
        for matrix, lane, byte in product(range(2), range(32), range(4)):
            row, column = lane // 4 + byte // 2 * 8, lane % 4 * 2 + byte % 2
            held = before[256 + matrix * 128 + lane * 4 + byte]
            self.assertEqual(after[matrix * 128 + column * 16 + row], held)


if __name__ == "__main__":
    unittest.main()

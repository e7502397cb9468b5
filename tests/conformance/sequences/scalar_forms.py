"""When the assembler fuses a mul and an add, and the per-thread forms that isa/ leaves out."""

from collections.abc import Iterator
from itertools import product

from form import Form, Registers

# T is the type. %p holds in odd lanes, and %n is 2, which the assembler cannot know.
PRODUCT = "mul.T %x, %a0, %b0;"
SECOND = "mul.T %y, %a1, %b1;"
BOTH = f"{PRODUCT} {SECOND}"
SUM = "add.T %d0, %x, %c0;"
LOOP = "sub.u32 %n, %n, 1; setp.ne.u32 %more, %n, 0; @%more bra again;"


def sums(count: int) -> str:
    return " ".join(f"add.T %d{i}, %x, %c{i};" for i in range(count))


ANY_TYPE = {
    "product + c": f"{PRODUCT} {SUM}",
    "c + product": f"{PRODUCT} add.T %d0, %c0, %x;",
    "product - c": f"{PRODUCT} sub.T %d0, %x, %c0;",
    "c - product": f"{PRODUCT} sub.T %d0, %c0, %x;",
    "mul.rn": f"mul.rn.T %x, %a0, %b0; {SUM}",
    "add.rn": f"{PRODUCT} add.rn.T %d0, %x, %c0;",
    "two sums": f"{PRODUCT} {sums(2)}",
    "product also stored": f"{PRODUCT} {SUM} mov.B %d1, %x;",
    "two products": f"{BOTH} add.T %d0, %x, %y;",
    "two products, swapped": f"{BOTH} add.T %d0, %y, %x;",
    "difference of products": f"{BOTH} sub.T %d0, %x, %y;",
    "through neg": f"{PRODUCT} neg.T %y, %x; add.T %d0, %y, %c0;",
    "through mov": f"{PRODUCT} mov.B %y, %x; add.T %d0, %y, %c0;",
}
SINGLE = {
    **{f"{count} sums": f"{PRODUCT} {sums(count)}" for count in [3, 4, 5, 6, 8]},
    "product also multiplied": f"{PRODUCT} {SUM} mul.T %d1, %x, %c1;",
    "product also in add.rn": f"{PRODUCT} {SUM} add.rn.T %d1, %x, %c1;",
    "product also in fma": f"{PRODUCT} {SUM} fma.rn.T %d1, %a1, %b1, %x;",
    "first of two also stored": f"{BOTH} add.T %d0, %x, %y; mov.B %d1, %x;",
    "second of two also stored": f"{BOTH} add.T %d0, %x, %y; mov.B %d1, %y;",
    "first of two summed again": f"{BOTH} add.T %d0, %x, %y; add.T %d1, %x, %c1;",
    "second of two summed again": f"{BOTH} add.T %d0, %x, %y; add.T %d1, %y, %c1;",
    "butterfly": f"{BOTH} add.T %d0, %x, %y; sub.T %d1, %x, %y;",
    "three products": f"{BOTH} mul.T %z, %a2, %b2; add.T %x, %x, %y; add.T %d0, %x, %z;",
    "product + itself": f"{PRODUCT} add.T %d0, %x, %x;",
    "product - itself": f"{PRODUCT} sub.T %d0, %x, %x;",
    "equal products": f"{PRODUCT} mul.T %y, %a0, %b0; {SUM} mov.B %d1, %y;",
    "square": f"mul.T %x, %a0, %a0; {SUM}",
    "chain of products": f"{PRODUCT} mul.T %x, %x, %a1; {SUM}",
    "through abs": f"{PRODUCT} abs.T %y, %x; add.T %d0, %y, %c0;",
    "constant factor": f"mul.T %x, %a0, 0.1; {SUM}",
    "constant factor, also stored": f"mul.T %x, %a0, 0.1; {SUM} mov.B %d1, %x;",
    "constant term": f"{PRODUCT} add.T %d0, %x, 0.1;",
    "both constant": "mul.T %x, %a0, 0.1; add.T %d0, %x, 0.3;",
    "both ftz": "mul.ftz.T %x, %a0, %b0; add.ftz.T %d0, %x, %c0;",
    "mul.ftz": f"mul.ftz.T %x, %a0, %b0; {SUM}",
    "add.ftz": f"{PRODUCT} add.ftz.T %d0, %x, %c0;",
    "mul.sat": f"mul.sat.T %x, %a0, %b0; {SUM}",
    "add.sat": f"{PRODUCT} add.sat.T %d0, %x, %c0;",
    "factor overwritten": f"{PRODUCT} add.T %a0, %a0, %a1; {SUM} mov.B %d1, %a0;",
    "register reused": f"{PRODUCT} {SUM} mul.T %x, %a1, %b1; add.T %d1, %x, %c1;",
    "in place": "mul.T %a0, %a0, %b0; add.T %a0, %a0, %c0; mov.B %d0, %a0;",
    "guarded add": f"{PRODUCT} @%p {SUM}",
    "guarded mul": f"mov.B %x, %a1; @%p {PRODUCT} {SUM}",
    "both guarded": f"@%p {PRODUCT} @%p {SUM}",
    "across a barrier": f"{PRODUCT} bar.sync 0; {SUM}",
    "across a store": f"{PRODUCT} st.volatile.global.u32 [%out], %t; bar.warp.sync -1; {SUM}",
    "across a guarded store": f"{PRODUCT} @%p st.volatile.global.u32 [%out+4], %t; {SUM}",
    "across an unused label": f"{PRODUCT} unused: {SUM}",
    "across a jump": f"{PRODUCT} bra.uni next; next: {SUM}",
    "neg, also stored": f"{PRODUCT} neg.T %d1, %x; {SUM}",
    "neg on both sides": f"{PRODUCT} neg.T %x, %x; {SECOND} sub.T %d0, %x, %y;",
    "butterfly, swapped": f"{BOTH} add.T %d0, %y, %x; sub.T %d1, %x, %y;",
    "butterfly, both swapped": f"{BOTH} add.T %d0, %y, %x; sub.T %d1, %y, %x;",
    "three sums and two": f"{BOTH} add.T %d0, %x, %y; sub.T %d1, %x, %y; add.T %d2, %x, %c2;",
    "two sums and three": f"{BOTH} add.T %d0, %x, %y; sub.T %d1, %x, %y; add.T %d2, %y, %c2;",
    "both summed again": f"{BOTH} add.T %d0, %x, %y; add.T %d1, %y, %c1; add.T %d2, %x, %c2;",
    "both summed before": f"{BOTH} add.T %d1, %y, %c1; add.T %d2, %x, %c2; add.T %d0, %x, %y;",
    "constant factor second": f"{PRODUCT} mul.T %y, %a1, 0.1; add.T %d0, %x, %y;",
    "constant factor first": f"{PRODUCT} mul.T %y, %a1, 0.1; add.T %d0, %y, %x;",
    "sum into a product": f"{PRODUCT} {SUM} mul.T %y, %d0, %b1; add.T %d1, %y, %x;",
    "add in a branch": f"{PRODUCT} @%p bra done; {SUM} done:",
    "add in a long branch": f"{PRODUCT} @%p bra done; {SUM} div.rn.T %d1, %a1, %b1; done:",
    "add after a branch": f"{PRODUCT} @%p bra done; div.rn.T %d1, %a1, %b1; done: {SUM}",
    "add after a loop": f"{PRODUCT} again: fma.rn.T %d1, %d1, %a1, %b1; {LOOP} {SUM}",
    "add in a loop": f"{PRODUCT} again: add.T %d0, %d0, %x; {LOOP}",
    "both in a loop": f"again: mul.T %x, %d0, %b0; {SUM} {LOOP}",
    "stored in a later block": f"{PRODUCT} {SUM} @%p bra done; div.rn.T %d1, %x, %b1; done:",
    "summed in a later block": (
        f"{PRODUCT} {SUM} @%p bra done; add.T %y, %x, %c1; div.rn.T %d1, %y, %b1; done:"
    ),
}


def contraction(name: str, type_: str, code: str) -> Form:
    element, width = type_.removesuffix("x2"), "b64" if type_ == "f64" else "b32"
    inputs = [Registers("a", 3, element), Registers("b", 3, element, 1)]
    inputs.append(Registers("c", 8, element, 2))
    prologue = (
        f".reg .{width} %x, %y, %z; .reg .b32 %n; .reg .pred %p;"
        "mov.u32 %n, %ntid.x; shr.u32 %n, %n, 4; and.b32 %i, %t, 1; setp.ne.u32 %p, %i, 0;"
        + "".join(f"mov.B %d{i}, %c{i};" for i in range(8))
    )
    code = (prologue + code).replace(".T ", f".{type_} ").replace(".B ", f".{width} ")
    return Form(f"contraction {type_}: {name}", code, inputs, Registers("d", 8, element))


def sweep(instruction: str, kept: int, forced: int) -> Form:
    """Folds the results for 200 inputs a thread. The masks gather them where rounding is hard."""
    draws = "".join(
        f"mad.lo.u32 %a0, %a0, 1664525, %a1; shr.u32 %i, %a0, 13; xor.b32 %a0, %a0, %i;"
        f"lop3.b32 {x}, %a0, {kept >> 32 * i & 0xFFFFFFFF}, {forced >> 32 * i & 0xFFFFFFFF}, 0xea;"
        for i, x in enumerate(["%x", "%y", "%z"])
    )
    code = (
        ".reg .b32 %x, %y, %z, %r, %n; .reg .b16 %h; mov.u32 %n, 200; mov.u32 %d0, 0;"
        f"again: {draws} {instruction}; mad.lo.u32 %d0, %d0, 0x01000193, %r; {LOOP}"
    )
    label = f"sweep {instruction} & {kept:x} | {forced:x}"
    return Form(label, code, [Registers("a", 2, "b32")], Registers("d", 1, "b32"), threads=256)


def sweeps() -> Iterator[Form]:
    """A mask has the bits of %z, %y and %x, from the left."""
    everything = (1 << 96) - 1
    for opcode in ["fma.rn.f16x2", "fma.rn.ftz.f16x2", "fma.rn.bf16x2"]:
        yield sweep(f"{opcode} %r, %x, %y, %z", everything, 0)
        yield sweep(f"{opcode} %r, %x, %y, %z", 0x83FF83FF_8FFF8FFF_BFFFBFFF, 0x3000_3000 << 32)
    yield sweep(
        "fma.rn.bf16x2 %r, %x, %y, %z", 0x87FF87FF_83FF83FF_83FF83FF, 0x38003800_3C003C00_3C003C00
    )
    for opcode in ["mul.rn.ftz.f16x2", "mul.rn.bf16x2", "add.rn.bf16x2"]:
        yield sweep(f"{opcode} %r, %x, %y", 0x8FFF8FFF_8FFF8FFF, 0x30003000 << 32)
    for rounding in ["rn", "rz", "rm", "rp"]:
        # Results within a few units of the least normal number.
        yield sweep(f"mul.{rounding}.ftz.f32 %r, %x, %y", 0x80000007_80000007, 0x3F7FFFF8_00800000)
        yield sweep(f"div.{rounding}.ftz.f32 %r, %x, %y", 0x80000007_80000007, 0x40000000_00FFFFF8)
        fma = f"fma.{rounding}.ftz.f32 %r, %x, %y, %z"
        yield sweep(fma, 0x80000001_81FFFFFF_80FFFFFF, 0x00800000_32000000_00800000)
    for type_ in ["e4m3x2", "e5m2x2"]:
        narrow = f"cvt.rn.satfinite.{type_}.f32 %h, %x, %y; cvt.u32.u16 %r, %h"
        yield sweep(narrow, 0x8FF80001_87F80001, 0x30000000_40000000)


def vector_atomics() -> Iterator[Form]:
    halves = "{" + ", ".join(f"%h{i}" for i in range(8)) + "}"
    split = "".join(f"mov.b32 {{%h{2 * i}, %h{2 * i + 1}}}, %b{i};" for i in range(4))
    for operation, type_ in product(["add", "min", "max"], ["f16", "bf16"]):
        a, b, d = Registers("a", 4, type_), Registers("b", 4, type_, 1), Registers("d", 4, type_)
        opcode = f"atom.global.{operation}.noftz.v8.{type_}"
        code = (
            f".reg .b16 %h<8>; {split} mad.wide.u32 %at, %t, 16, %out; st.global.v4.b32 [%at], {a};"
            f"{opcode} {halves}, [%at], {halves}; ld.global.v4.b32 {d}, [%at]; bar.sync 0;"
        )
        yield Form(opcode, code, [a, b], d)


def scalar_forms() -> Iterator[Form]:
    for type_ in ["f32", "f64", "f16x2", "bf16x2"]:
        yield from (contraction(name, type_, code) for name, code in ANY_TYPE.items())
    for type_ in ["f16", "bf16"]:
        code = (
            ".reg .b16 %h<4>; mov.b32 {%h0, %h1}, %a0; mov.b32 {%h2, %h3}, %c0;"
            f"mul.{type_} %h0, %h0, %h1; sub.{type_} %h2, %h2, %h0; mov.b32 %d0, {{%h2, %h3}};"
        )
        yield contraction("c - product, one element", f"{type_}x2", code)
    yield from (contraction(name, "f32", code) for name, code in SINGLE.items())
    for type_ in ["f16", "bf16"]:
        a, d = Registers("a", 3, "oob"), Registers("d", 1, type_)
        for opcode in [f"fma.rn.oob.{type_}x2", f"fma.rn.oob.relu.{type_}x2"]:
            yield Form(opcode, f"{opcode} %d0, %a0, %a1, %a2;", [a], d)
    yield from sweeps()
    yield from vector_atomics()

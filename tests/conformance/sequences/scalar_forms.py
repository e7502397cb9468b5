"""When the assembler fuses a mul and an add, and the per-thread forms that isa/ leaves out."""

from collections.abc import Iterator

from form import Form, Registers

# T is the type. %p holds in odd lanes, and %n is 2, which the assembler cannot know.
PRODUCT = "mul.T %x, %a0, %b0;"
SECOND = "mul.T %y, %a1, %b1;"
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
    "two products": f"{PRODUCT} {SECOND} add.T %d0, %x, %y;",
    "two products, swapped": f"{PRODUCT} {SECOND} add.T %d0, %y, %x;",
    "difference of products": f"{PRODUCT} {SECOND} sub.T %d0, %x, %y;",
    "through neg": f"{PRODUCT} neg.T %y, %x; add.T %d0, %y, %c0;",
    "through mov": f"{PRODUCT} mov.B %y, %x; add.T %d0, %y, %c0;",
}
SINGLE = {
    **{f"{count} sums": f"{PRODUCT} {sums(count)}" for count in [3, 4, 5, 6, 8]},
    "product also multiplied": f"{PRODUCT} {SUM} mul.T %d1, %x, %c1;",
    "product also in add.rn": f"{PRODUCT} {SUM} add.rn.T %d1, %x, %c1;",
    "product also in fma": f"{PRODUCT} {SUM} fma.rn.T %d1, %a1, %b1, %x;",
    "first of two also stored": f"{PRODUCT} {SECOND} add.T %d0, %x, %y; mov.B %d1, %x;",
    "second of two also stored": f"{PRODUCT} {SECOND} add.T %d0, %x, %y; mov.B %d1, %y;",
    "first of two summed again": f"{PRODUCT} {SECOND} add.T %d0, %x, %y; add.T %d1, %x, %c1;",
    "second of two summed again": f"{PRODUCT} {SECOND} add.T %d0, %x, %y; add.T %d1, %y, %c1;",
    "butterfly": f"{PRODUCT} {SECOND} add.T %d0, %x, %y; sub.T %d1, %x, %y;",
    "three products": f"{PRODUCT} {SECOND} mul.T %z, %a2, %b2; add.T %x, %x, %y; add.T %d0, %x, %z;",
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


def scalar_forms() -> Iterator[Form]:
    for type_ in ["f32", "f64", "f16x2", "bf16x2"]:
        yield from (contraction(name, type_, code) for name, code in ANY_TYPE.items())
    yield from (contraction(name, "f32", code) for name, code in SINGLE.items())
    for type_ in ["f16", "bf16"]:
        a, d = Registers("a", 3, "oob"), Registers("d", 1, type_)
        for opcode in [f"fma.rn.oob.{type_}x2", f"fma.rn.oob.relu.{type_}x2"]:
            yield Form(opcode, f"{opcode} %d0, %a0, %a1, %a2;", [a], d)

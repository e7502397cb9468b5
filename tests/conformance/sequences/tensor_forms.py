"""Every family of tensor-core instructions that an H100 runs."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from form import Form, Registers, Tile

Forms = Iterator[Form]
Shape = tuple[int, int, int]

FP8 = list(product(["e4m3", "e5m2"], repeat=2))
INT8 = [("s8", "s8"), ("u8", "s8"), ("u8", "u8")]
INT4 = [("s4", "s4"), ("s4", "u4")]
LAYOUTS = ["row", "col"]


def bits(type_: str) -> int:
    return 8 if type_[0] == "e" else int(type_.lstrip("bfstu"))


def fragment(name: str, elements: int, type_: str, threads: int = 32) -> Registers:
    count = elements * bits(type_) // threads // max(32, bits(type_))
    return Registers(name, count, type_, "abcd".index(name) if name != "d" else 2)


def shape_name(shape: Shape) -> str:
    return "m{}n{}k{}".format(*shape)


def dense_products() -> Iterator[tuple[Shape, str, str, str, str]]:
    """Shape, the types of A, B and C, and a modifier."""
    for k, (a, c) in product([8, 16], [("f16", "f32"), ("f16", "f16"), ("bf16", "f32")]):
        yield (16, 8, k), a, a, c, ""
    for k in [4, 8]:
        yield (16, 8, k), "tf32", "tf32", "f32", ""
    for k, (a, b), c in product([16, 32], FP8, ["f32", "f16"]):
        yield (16, 8, k), a, b, c, ""
    for shape in [(8, 8, 4), (16, 8, 4), (16, 8, 8), (16, 8, 16)]:
        yield shape, "f64", "f64", "f64", ""
    for rounding in [".rz", ".rm", ".rp"]:
        yield (8, 8, 4), "f64", "f64", "f64", rounding
        yield (16, 8, 8), "f64", "f64", "f64", rounding
    for (m, k), clamp in product([(8, 16), (16, 16), (16, 32)], ["", ".satfinite"]):
        yield from (((m, 8, k), a, b, "s32", clamp) for a, b in INT8)
        yield from (((m, 8, 2 * k), a, b, "s32", clamp) for a, b in INT4)
    for (m, k), logic in product([(8, 128), (16, 128), (16, 256)], [".and.popc", ".xor.popc"]):
        yield (m, 8, k), "b1", "b1", "s32", logic


def mma() -> Forms:
    for (m, n, k), ta, tb, tc, modifier in dense_products():
        a, b, c = fragment("a", m * k, ta), fragment("b", k * n, tb), fragment("c", m * n, tc)
        opcode = f"mma.sync.aligned.m{m}n{n}k{k}.row.col.{tc}.{ta}.{tb}.{tc}{modifier}"
        yield Form(opcode, f"{opcode} {c}, {a}, {b}, {c};", [a, b, c], c)
    accumulators = [("f32", "f32"), ("f16", "f16"), ("f32", "f16")]
    for la, lb, (td, tc) in product(LAYOUTS, LAYOUTS, accumulators):
        a, b = fragment("a", 128, "f16"), fragment("b", 128, "f16")
        c, d = fragment("c", 256, tc), fragment("d", 256, td)
        opcode = f"mma.sync.aligned.m8n8k4.{la}.{lb}.{td}.f16.f16.{tc}"
        yield Form(opcode, f"{opcode} {d}, {a}, {b}, {c};", [a, b, c], d)


def metadata(type_: str) -> Registers:
    return Registers("e", 1, "1:2" if type_ == "tf32" else "2:4")


def sparse_mma() -> Forms:
    floats = [("f16", "f16", "f32"), ("f16", "f16", "f16"), ("bf16", "bf16", "f32")]
    others = [("tf32", "tf32", "f32"), *((a, b, "s32") for a, b in [INT8[1], INT4[1]])]
    cases = [*product(floats + others, [256, 512]), *(((a, b, "f32"), 512) for a, b in FP8)]
    for (ta, tb, tc), row_bits in cases:
        k = row_bits // bits(ta)
        a, b, c = fragment("a", 8 * k, ta), fragment("b", 8 * k, tb), fragment("c", 128, tc)
        for selector in range((1024 if bits(ta) >= 16 else 512) // row_bits):
            kind = "sp" if selector % 2 else "sp::ordered_metadata"
            opcode = f"mma.{kind}.sync.aligned.m16n8k{k}.row.col.{tc}.{ta}.{tb}.{tc}"
            code = f"{opcode} {c}, {a}, {b}, {c}, %e0, {selector};"
            yield Form(f"{opcode} {selector}", code, [a, b, c, metadata(ta)], c)


def wmma_products() -> Iterator[tuple[Shape, str, list[str]]]:
    for shape in [(16, 16, 16), (32, 8, 16), (8, 32, 16)]:
        yield shape, "f16", ["f32", "f16"]
        yield shape, "bf16", ["f32"]
        yield shape, "s8", ["s32"]
    yield (16, 16, 8), "tf32", ["f32"]
    yield (8, 8, 4), "f64", ["f64"]
    yield (8, 8, 32), "u4", ["s32"]
    yield (8, 8, 128), "b1", ["s32"]


def wmma_moves(shape: Shape, matrix: Registers, layouts: list[str]) -> Forms:
    for layout, stride in product(layouts, ["", f", {max(32, 256 // bits(matrix.type))}"]):
        rest = f"sync.aligned.{layout}.{shape_name(shape)}.shared.{matrix.type}"
        opcode, tile = f"wmma.load.{matrix.name}.{rest}", [Tile(4096, "b32")]
        yield Form(opcode + stride, f"{opcode} {matrix}, [%tile]{stride};", [], matrix, tile)
        if matrix.name == "c":
            opcode = f"wmma.store.d.{rest}"
            code = f"{opcode} [%tile], {matrix}{stride};"
            yield Form(opcode + stride, code, [matrix], None, tile)


def wmma() -> Forms:
    for (m, n, k), t, accumulators in wmma_products():
        a, b = fragment("a", m * k, t), fragment("b", k * n, t)
        if t == "f16":
            a, b = fragment("a", 512, t), fragment("b", 512, t)
        a_layouts, b_layouts = (["row"], ["col"]) if bits(t) < 8 else (LAYOUTS, LAYOUTS)
        yield from wmma_moves((m, n, k), a, a_layouts)
        yield from wmma_moves((m, n, k), b, b_layouts)
        for tc in accumulators if t != "bf16" else []:
            yield from wmma_moves((m, n, k), fragment("c", m * n, tc), LAYOUTS)
        for la, lb, td, tc in product(a_layouts, b_layouts, accumulators, accumulators):
            c, d = fragment("c", m * n, tc), fragment("d", m * n, td)
            types = f"{td}.{tc}" if t == "f16" else f"{td}.{t}.{t}.{tc}"
            logic = ".xor.popc" if t == "b1" else ""
            clamp = ".satfinite" if t == "s8" and la == "col" else ""
            opcode = f"wmma.mma{logic}.sync.aligned.{la}.{lb}.m{m}n{n}k{k}.{types}{clamp}"
            yield Form(opcode, f"{opcode} {d}, {a}, {b}, {c};", [a, b, c], d)


A_BYTES, B_BYTES = 8192, 32768


def descriptor(start: int, swizzle: int, leading: int, stride: int, base: int = 0) -> int:
    mode = {16: 0, 128: 1, 64: 2, 32: 3}[swizzle]
    return start // 16 | leading // 16 << 16 | stride // 16 << 32 | base << 49 | mode << 62


def wgmma_form(
    n: int,
    types: tuple[str, str, str],
    *,
    in_registers: bool = False,
    selector: int | None = None,
    layout: tuple[int, int, int] = (128, 16, 1024),
    start: int = 0,
    base: int = 0,
    transposed: int = 0,
    scales: str = "1, 1, 1",
    modifier: str = "",
) -> Form:
    """`layout` is the swizzle, and the leading and stride offsets of both descriptors."""
    ta, tb, tc = types
    sparse = selector is not None
    k = (512 if sparse else 256) // bits(ta)
    a, c = Registers("a", 4, ta), fragment("c", 64 * n, tc, 128)
    opcode = f"wgmma.mma_async{'.sp' * sparse}.sync.aligned.m64n{n}k{k}.{tc}.{ta}.{tb}{modifier}"
    options = [f"%e0, {selector}"] * sparse + [scales if tc != "s32" else scales[0]]
    if bits(ta) == 16:
        options += [str(transposed)] * (1 if in_registers else 2)
    code = f"""
  .reg .b64 %da, %db;
  shr.u32 %i, %tile, 4; cvt.u64.u32 %at, %i;
  add.u64 %da, %at, {descriptor(start, *layout, base):#x};
  add.u64 %db, %at, {descriptor(A_BYTES + start, *layout, base):#x};
  wgmma.fence.sync.aligned;
  {opcode} {c}, {a if in_registers else "%da"}, %db, {", ".join(options)};
  wgmma.commit_group.sync.aligned;
  wgmma.wait_group.sync.aligned 0;"""
    source = "registers" if in_registers else "shared"
    label = f"{opcode} {source} {layout} +{start} base {base}: {', '.join(options)}"
    tiles = [Tile(A_BYTES, ta), Tile(B_BYTES if n > 64 else 2 * A_BYTES, tb, 1)]
    return Form(label, code, [a, c, metadata(ta)], c, tiles, 128)


def wgmma() -> Forms:
    half = ("f16", "f16", "f32")
    every = [half, ("f16", "f16", "f16"), ("bf16", "bf16", "f32"), ("tf32", "tf32", "f32")]
    every += [("e4m3", "e4m3", "f32"), ("e5m2", "e4m3", "f32"), ("e4m3", "e5m2", "f16")]
    every += [("s8", "s8", "s32"), ("u8", "s8", "s32")]
    for types, in_registers in product(every, [False, True]):
        yield wgmma_form(8, types, in_registers=in_registers)
        for selector in range(2 if bits(types[0]) >= 16 else 1):
            yield wgmma_form(16, types, in_registers=in_registers, selector=selector)
    for n, types in zip([24, 40, 72, 128, 136, 200, 256, 224, 256], every, strict=True):
        yield wgmma_form(n, types)
    yield wgmma_form(256, half, selector=1)
    yield wgmma_form(16, ("s8", "s8", "s32"), modifier=".satfinite")
    yield wgmma_form(16, ("b1", "b1", "s32"), modifier=".and.popc")
    for types, scales in product(
        [half, every[4]], ["0, 1, 1", "1, -1, 1", "1, 1, -1", "0, -1, -1"]
    ):
        yield wgmma_form(8, types, scales=scales)
    for sparse, transposed in product([None, 0], [0, 1]):
        for layout in [(16, 128, 512), (32, 2048, 256), (64, 2048, 512), (128, 4096, 1024)]:
            n = 128 if transposed else 32
            yield wgmma_form(n, half, selector=sparse, layout=layout, transposed=transposed)
    for start, base in [(32, 0), (128, 0), (128, 1), (416, 3)]:
        yield wgmma_form(16, half, in_registers=True, start=start, base=base)
    # Libraries let one warp release the operands once its own wait has ended.
    form = wgmma_form(8, half)
    release = f"""
  setp.lt.u32 %more, %t, 32; mad.lo.u32 %i, %t, 16, %tile;
  @%more st.shared.v4.b32 [%i+{A_BYTES}], {{%t, %t, %t, %t}};"""
    yield replace(form, label="wgmma, then warp 0 overwrites B", code=form.code + release)


def tensor_forms() -> Forms:
    yield from mma()
    yield from sparse_mma()
    yield from wmma()
    yield from wgmma()

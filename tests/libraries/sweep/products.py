"""cuBLASLt's products: types, operations, orders, epilogues, scales, and what it refuses."""

import ctypes
import itertools

from arrays import TYPES, Array, eighths, pack
from routines import COMPUTE_TYPES

ELEMENTS = 2400
EPILOGUES = [1, 2, 130, 4, 6, 134, 136, 152, 32, 160, 36, 164, 192, 208, 256, 512, 3]
SCALES = {"sa": (17, 2), "sb": (18, 0.25), "sc": (19, 4), "sd": (20, 0.5), "sx": (23, 2)}
SCALES |= {"amax": (21, -1), "xmax": (24, -1)}
PLAIN = {"m": 32, "n": 16, "k": 16, "ta": 1, "tb": 0, "compute": 68, "scale": "f32", "beta": 1}


def word(value):
    return ctypes.c_int64(value)


class Product:
    def __init__(self, library, handle, arena):
        self.library, self.handle, self.arena = library, handle, arena
        self.results = {}

    def make(self, kind, *arguments):
        made = ctypes.c_void_p()
        status = getattr(self.library, f"cublasLt{kind}Create")(ctypes.byref(made), *arguments)
        if status != 0:
            raise LookupError(f"create:{status}")
        return made

    def set(self, kind, target, attribute, value, size=4):
        function = getattr(self.library, f"cublasLt{kind}SetAttribute")
        if status := function(target, attribute, ctypes.byref(word(value)), word(size)):
            raise LookupError(f"set{attribute}:{status}")

    def array(self, name, kind, data=None):
        data = data or eighths(kind, ELEMENTS, sum(name.encode()) % 64)
        self.results[name] = Array(kind, data, self.arena)
        return self.results[name].address

    def operand(self, name, rows, columns, case):
        kind, order = case[name], case.get(f"order{name}", case.get("order", 0))
        lead = [rows, columns, 32 * rows, 32 * -(-rows // 8) * 8, 32 * -(-rows // 32) * 32][order]
        lead += case.get(f"pad{name}", 0)
        layout = self.make("MatrixLayout", TYPES[kind][0], word(rows), word(columns), word(lead))
        self.set("MatrixLayout", layout, 1, order)
        address = self.array(name, kind) + case.get(f"shift{name}", 0)
        if batch := case.get(f"batch{name}", case.get("batch")):
            self.set("MatrixLayout", layout, 5, batch)
            self.set("MatrixLayout", layout, 6, 1024, 8)
        if case.get("pointers"):
            self.set("MatrixLayout", layout, 8, 1)
            second = address + len(self.results[name].start) // ELEMENTS * 1024
            address = Array("i64", pack("i64", [second, address]), self.arena).address
        return word(address), layout

    def factor(self, name, value, case, on_device, is_vector):
        kind = case["scale"]
        values = [value + (i % 3 if is_vector else 0) for i in range(256)]
        self.results[name] = Array(kind, pack(kind, values), self.arena if on_device else None)
        return word(self.results[name].address)

    def describe(self, case):
        desc = self.make("MatmulDesc", case["compute"], TYPES[case["scale"]][0])
        options = {
            3: "ta",
            4: "tb",
            5: "tc",
            2: "mode",
            6: "fill",
            7: "epilogue",
            31: "ma",
            32: "mb",
        }
        for attribute, name in options.items():
            if name in case:
                self.set("MatmulDesc", desc, attribute, case[name])
        for attribute, name in {26: "bias", 22: "aux"}.items():
            if name in case:
                self.set("MatmulDesc", desc, attribute, TYPES[case[name]][0])
        for name, (attribute, value) in SCALES.items():
            if case.get(name):
                data = pack("f32", [value * (1 + i % 3) for i in range(512)])
                self.set("MatmulDesc", desc, attribute, self.array(name, "f32", data), 8)
        epilogue = case.get("epilogue", 1)
        usual = {"i8": "f32", "e4m3": case["C"], "e5m2": case["C"]}.get(case["D"], case["D"])
        if epilogue & (4 | 16 | 256 | 512) and not case.get("nobias"):
            kind = "bf16" if case["A"].startswith("e") and usual == "f32" else usual
            self.set("MatmulDesc", desc, 8, self.array("bias", case.get("bias", kind)), 8)
            self.set("MatmulDesc", desc, 10, case.get("biasstride", 0), 8)
        if epilogue & 128 and not case.get("noaux"):
            is_mask = epilogue & (2 | 8)
            data = bytes(i * 37 % 256 for i in range(1024)) if is_mask else None
            address = self.array("aux", "u8" if is_mask else case.get("aux", usual), data)
            self.set("MatmulDesc", desc, 11, address, 8)
            self.set("MatmulDesc", desc, 12, case.get("auxld", 128 if is_mask else 40), 8)
            self.set("MatmulDesc", desc, 13, (2048 if is_mask else 1024) * ("batch" in case), 8)
        return desc

    def multiply(self, case):
        m, n, k = case["m"], case["n"], case["k"]
        desc = self.describe(case)
        a, la = self.operand("A", *((k, m) if case["ta"] else (m, k)), case)
        b, lb = self.operand("B", *((n, k) if case["tb"] else (k, n)), case)
        c, lc = self.operand("C", m, n, case)
        d, ld = (c, lc) if case.get("inplace") else self.operand("D", m, n, case)
        mode = case.get("mode", 0)
        alpha = self.factor("alpha", 1 if "i" in case["A"] else 0.5, case, mode > 0, mode > 1)
        beta = self.factor("beta", case["beta"], case, mode in (1, 2), mode == 2)
        wishes = self.make("MatmulPreference")
        self.set("MatmulPreference", wishes, 1, 1 << 25, 8)
        best, found = ctypes.create_string_buffer(96), ctypes.c_int()
        search = self.library.cublasLtMatmulAlgoGetHeuristic
        status = search(self.handle, desc, la, lb, lc, ld, wishes, 1, best, ctypes.byref(found))
        if status != 0 and case.get("quiet"):
            return str(status)
        c = None if case.get("noc") else c
        work = word(self.arena.take(1 << 25)), word(1 << 25)
        operands = alpha, a, la, b, lb, beta, c, lc, d, ld
        algorithm = best if found.value and not case.get("noalgo") else None
        done = self.library.cublasLtMatmul(self.handle, desc, *operands, algorithm, *work, None)
        return f"{status} {found.value} {done}"

    def transform(self, case):
        m, n = case["m"], case["n"]
        desc = self.make("MatrixTransformDesc", TYPES[case["scale"]][0])
        self.set("MatrixTransformDesc", desc, 2, case["ta"])
        self.set("MatrixTransformDesc", desc, 3, case["tb"])
        a, la = self.operand("A", *((n, m) if case["ta"] else (m, n)), case)
        b, lb = self.operand("B", *((n, m) if case["tb"] else (m, n)), case)
        c, lc = self.operand("C", m, n, case)
        alpha = self.factor("alpha", 2, case, False, False)
        beta = self.factor("beta", case["beta"], case, False, False)
        operands = alpha, a, la, beta, *((b, lb) if case["beta"] else (None, None)), c, lc
        return str(self.library.cublasLtMatrixTransform(self.handle, desc, *operands, None))

    def report(self, case, finish):
        self.arena.used = 0
        try:
            words = [self.transform(case) if case.get("transform") else self.multiply(case)]
        except LookupError as error:
            return str(error)
        finish()
        for name, array in self.results.items():
            if digest := array.digest():
                words += [name, digest]
        return " ".join(words)


def typed(a, b=None, c=None, d=None, **more):
    return {"A": a, "B": b or a, "C": c or a, "D": d or c or a} | more


FAMILIES = {
    "f32": typed("f32"),
    "f16": typed("f16"),
    "bf16": typed("bf16"),
    "f16>f32": typed("f16", c="f32"),
    "half": typed("f16", compute=64, scale="f16"),
    "f64": typed("f64", compute=70, scale="f64"),
    "c32": typed("c32", scale="c32"),
    "i8>i32": typed("i8", c="i32", compute=72, scale="i32"),
    "i8": typed("i8", compute=72),
    "e4m3>bf16": typed("e4m3", c="bf16"),
    "e4m3>f32": typed("e4m3", c="f32"),
    "e4m3": typed("e4m3", c="f16", d="e4m3"),
}


def changes():
    yield from ({"ta": a, "tb": b} for a, b in [(1, 0), (0, 0), (0, 1), (1, 1), (2, 2), (9, 0)])
    yield from ({"epilogue": epilogue, "beta": 0} for epilogue in EPILOGUES)
    yield from ({"epilogue": epilogue, "ta": 0, "tb": 1} for epilogue in (256, 512))
    yield from ({"epilogue": epilogue} for epilogue in (6, 164, 152, 208))
    yield from ({"epilogue": e, "batch": 2, "biasstride": 32} for e in (134, 164, 208))
    yield from ({"epilogue": 4, "bias": kind} for kind in ("f32", "f16", "bf16"))
    yield from ({"epilogue": 160, "aux": kind} for kind in ("f32", "f16", "e4m3"))
    yield from ({"epilogue": e, "auxld": ld} for e, ld in [(130, 64), (160, 36), (160, 16)])
    yield from ({"epilogue": e, "order": 1} for e in (1, 2, 4))
    yield {"epilogue": 160, "aux": "e4m3", "sx": 1, "xmax": 1}
    yield from ({"mode": mode} for mode in (1, 2, 3, 4, 9))
    yield from ({f"order{name}": 1} for name in "ABCD")
    yield {"orderC": 1, "orderD": 1}
    yield {"ta": 0, "tb": 1, "orderA": 2, "orderB": 3, "orderC": 2, "orderD": 2}
    yield {"ta": 0, "tb": 1, "orderA": 2, "orderB": 4, "orderC": 2, "orderD": 2}
    yield from ({size: value} for size in "mnk" for value in (0, 7, 12, 24))
    yield from ({f"pad{name}": pad} for name in "ABD" for pad in (-1, 1, 4, 8))
    yield from ({name: 1} for name in ("sa", "sb", "sc", "sd", "amax", "inplace", "noalgo", "tc"))
    yield {"sa": 1, "sb": 1, "sd": 1, "amax": 1, "epilogue": 6}
    yield from ({"sa": 1, "sb": 1, "ma": a, "mb": b} for a, b in [(3, 3), (3, 0), (2, 2), (9, 9)])
    yield from ({"batch": 2} | more for more in ({}, {"batchA": 1}, {"pointers": 1}))
    yield from ({"noc": 1, "beta": 0}, {"fill": 0, "m": 16})
    yield from ({"epilogue": 4, "nobias": 1, "quiet": 1}, {"epilogue": 160, "noaux": 1, "quiet": 1})


def calls():
    """(the line's name, the call's label, the case)"""
    kinds = ["f16", "bf16", "f32", "f64", "c32", "c64", "i8", "i32", "e4m3", "e5m2"]
    inputs = [*zip(kinds, kinds, strict=True), ("e4m3", "e5m2"), ("e5m2", "e4m3"), ("f16", "f32")]
    outputs = [*zip(kinds, kinds, strict=True), ("f16", "f32"), ("f32", "f16"), ("bf16", "f16")]
    outputs += itertools.product(["f16", "bf16", "f32"], ["e4m3", "e5m2"])
    for (a, b), (c, d), compute in itertools.product(inputs, outputs, COMPUTE_TYPES):
        usual = COMPUTE_TYPES[compute]
        if compute in (65, 71, 73, 78, 79) and a != c:
            continue
        scale = usual.replace("f", "c") if c in ("c32", "c64") and usual != "i32" else usual
        for kind in sorted({scale, "f32"}):
            case = PLAIN | typed(a, b, c, d, compute=compute, scale=kind, quiet=1)
            yield f"cublasLtMatmul/{a}/{b}", f"{c}/{d}/{compute}/{kind}", case
    for (family, types), change in itertools.product(FAMILIES.items(), [*changes()]):
        label = ",".join(f"{name}={value}" for name, value in change.items())
        yield f"cublasLtMatmul/{family}", label, PLAIN | types | change
    for a, c, scale in itertools.product(kinds[:8], kinds[:8], ["f32", "f16", "f64", "c32", "i32"]):
        case = PLAIN | typed(a, c=c, scale=scale, transform=1)
        yield "cublasLtMatrixTransform/types", f"{a}/{c}/{scale}", case
    for source, target, beta in itertools.product(range(5), range(5), (0, 1)):
        case = PLAIN | typed("i8", transform=1, m=37, n=35, beta=beta, ta=beta)
        case |= {"orderA": source, "orderC": target, "n": 5 if 4 in (source, target) else 27}
        yield "cublasLtMatrixTransform/orders", f"{source}>{target}+{beta}", case

"""Calls every routine that the toolkit's header of cuBLAS or cuSOLVER declares.

Arguments follow from the parameters' names and types. Each routine gets a few good calls, and one
call for each way in which one number or option can be wrong.
"""

import ctypes
import itertools
import re
import struct
import zlib

from arrays import TYPES, Array, eighths, mix, pack, unpack

ELEMENTS = 160
C_TYPES = {
    "float": "f32",
    "double": "f64",
    "cuComplex": "c32",
    "cuFloatComplex": "c32",
    "cuDoubleComplex": "c64",
    "__half": "f16",
    "__nv_bfloat16": "bf16",
    "int": "i32",
    "cusolver_int_t": "i32",
    "cublasOperation_t": "i32",
    "int64_t": "i64",
    "size_t": "i64",
}
# The good values of an option, and then the wrong ones.
OPTIONS = {
    "cublasOperation_t": ([0, 1, 2], [1, 2, 3, 9]),
    "cublasFillMode_t": ([0, 1], [2, 9]),
    "cublasDiagType_t": ([0, 1], [9]),
    "cublasSideMode_t": ([0, 1], [1, 9]),
    "cublasGemmAlgo_t": ([-1, 99], [0, 5, 50, 100, 999, -5]),
    "cusolverEigMode_t": ([1, 0], [0, 9]),
    "cusolverEigRange_t": ([1002, 1003, 1001], [9]),
    "cusolverEigType_t": ([1, 2, 3], [9]),
    "cusolverDirectMode_t": ([0, 1], [1, 9]),
    "cusolverStorevMode_t": ([0], [1, 9]),
    "signed char": ([*b"SAN"], [*b"AONs?"]),
}
SIZES: dict[str, float] = {"m": 6, "n": 4, "k": 3, "nrhs": 2, "kl": 1, "ku": 2}
SIZES |= {"k1": 1, "k2": 4, "il": 2, "iu": 3}
SIZES |= {"rank": 3, "p": 1, "niters": 2, "batchCount": 2, "batchSize": 2, "group_count": 2}
SIZES |= {"group_size": 1, "vl": 8.5, "vu": 10.6}
COMPUTE_TYPES = {64: "f16", 65: "f16", 68: "f32", 69: "f32", 70: "f64", 71: "f64", 72: "i32"}
COMPUTE_TYPES |= {73: "i32", 74: "f32", 75: "f32", 77: "f32", 78: "f32", 79: "f64"}
REAL = {"c32": "f32", "c64": "f64"}

ON_HOST = r"alpha|beta|result|[abcs]|param|d[12]|[xy]1|.*_array|group_size|meig.*|h_.*|iter|v[lu]"
WORK = r"work|Work|Workspace|dWorkspace|d_work|bufferOn.*"
WORK_SIZE = r"[lL]work.*|workspaceInBytes.*"
SPECTRAL = r"ev|gv|svd"


def declarations(header):
    """Each function's name, and its parameters' (name, type, depth of pointers)."""
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", header.read_text(), flags=re.DOTALL)
    found = {}
    for name, inside in re.findall(r"API\s+(\w+)\s*\(([^(){};]*)\)\s*;", text):
        parameters = []
        for parameter in inside.split(","):
            words = [word for word in re.findall(r"\w+", parameter) if word != "const"]
            depth = parameter.count("*") + parameter.count("[")
            parameters.append((words[-1] if words else "", " ".join(words[:-1]), depth))
        names = {name for name, _, _ in parameters}
        is_routine = "handle" in names and names & {"n", "n_array", "a", "d1"}
        if is_routine and not re.search("IRS|Uint8", name):
            found[name] = parameters
    return found


def is_type(kind):
    return kind.startswith("cudaDataType")


class Routine:
    def __init__(self, name, table, library, objects):
        self.name, self.table, self.library, self.objects = name, table, library, objects
        self.parameters = table[name]
        self.is_solver = name.startswith("cusolver")
        self.type_names = [name for name, kind, _ in self.parameters if is_type(kind)]

    def good_values(self, variant):
        values = {}
        for name, kind, depth in self.parameters:
            plain = name.removesuffix("_array")
            choice = variant and mix(zlib.crc32(f"{self.name}{name}{variant}".encode()))
            if kind in OPTIONS:
                good = OPTIONS[kind][0]
                values[name] = good[choice % len(good)]
            elif kind == "cublasComputeType_t":
                values[name] = 68
            elif is_type(kind):
                values[name] = self.usual_type(name, variant)
            elif plain in SIZES:
                values[name] = SIZES[plain]
            elif plain.startswith("ld"):
                values[name] = 8
            elif depth == 0 and name.startswith("inc"):
                values[name] = 1 if self.is_solver else [1, 2, -2, -1][choice % 4]
            elif name.startswith("stride"):
                values[name] = 64
            elif name == "econ":
                values[name] = choice % 2
        if re.search(r"(or|un)gbr", self.name) and values["side"] == 1:
            values |= {"m": 4, "n": 6}
        return values

    def usual_type(self, name, variant):
        if not self.is_solver:
            return "c32" if self.name.startswith("cublasC") and "Copy" not in self.name else "f32"
        kind = ["f32", "c32", "f64", "c64"][variant % 4]
        is_real = re.fullmatch("dataType(S|Srand|W)", name) and "geev" not in self.name
        return REAL.get(kind, kind) if is_real else kind

    def type_of(self, name, values):
        """The element type of a void pointer."""
        name = {"vl": "W", "vu": "W", "c": "cs", "s": "cs", "a": "ab", "b": "ab"}.get(name, name)
        name = name.removesuffix("array").removesuffix("_")
        for other in self.type_names:
            if other.lower() in (f"{name}type".lower(), f"datatype{name}".lower()):
                return values[other]
        scale = COMPUTE_TYPES.get(values["computeType"], "f32")
        return scale.replace("f", "c") if values["Ctype"] in REAL and scale != "i32" else scale

    def array(self, name, kind, values, arena):
        element = C_TYPES.get(kind) or self.type_of(name, values)
        width = TYPES[element][2]
        if name in values:
            return Array(element, pack(element, [values[name]] * 2))
        if name == "param":
            return Array(element, pack(element, [values.get("flag", -1), 0.5, 2, -1, 0.25] * width))
        if re.fullmatch(ON_HOST, name) and element not in ("i32", "i64"):
            value = {"beta": -0.5, "a": -3, "b": 4, "c": 0.5, "s": -0.75, "d2": 3}.get(name, 2)
            return Array(element, pack(element, [value, 0.5][:width] * 2))
        if re.fullmatch("P|.*[iI]piv", name):
            swaps = [1, 2, 3, 4] if "sytr" in self.name else [3, 2, 4, 4]
            is_result = re.search("trf|gesv", self.name)
            return Array(element, pack(element, [-9] * 8 if is_result else swaps * 2), arena)
        if re.search("[iI]nfo|meig|iter", name) or re.fullmatch(ON_HOST, name):
            host_info = name == "info" and re.match("cublas.(getrs|geqrf|gels)", self.name)
            on_host = host_info or re.fullmatch(ON_HOST, name)
            start = 1 if name.startswith(("alpha", "beta")) else -99
            return Array(element, pack(element, [start] * 2), None if on_host else arena)
        is_matrix = re.fullmatch("A|Aarray|d_?A", name) or (name == "B" and "gv" in self.name)
        diagonal = 8 if is_matrix and not re.search("ge(mm|mv|am|r)", self.name) else 0
        data = eighths(element, ELEMENTS, zlib.crc32(name.encode()) % 64, diagonal)
        if re.search("t[bp]sv", self.name) and name.startswith("A"):
            data = pack(element, [1 + mix(i) % 8 / 8 for i in range(ELEMENTS * width)])
        return Array(element, data, arena)

    def work_sizes(self, values, arena):
        query = self.name + "_bufferSize"
        if query not in self.table:
            return {}
        _, arrays = Routine(query, self.table, self.library, self.objects).call(values, arena)
        sizes = {name: array for name, array in arrays.items() if re.fullmatch(WORK_SIZE, name)}
        return {name.lower(): struct.unpack_from("i", a.read())[0] for name, a in sizes.items()}

    def call(self, values, arena, sizes=None):
        arguments, arrays, kept = [], {}, []
        for name, kind, depth in self.parameters:
            if kind in self.objects:
                word = values.get(name, self.objects[kind])
            elif depth == 0 and re.fullmatch(WORK_SIZE, name):
                word = values.get(name, sizes.get(name.lower(), 0))
            elif depth == 0:
                word = TYPES[values[name]][0] if is_type(kind) else values.get(name, 0)
            elif re.fullmatch(WORK_SIZE, name):
                arrays[name] = Array("i64", bytes(8))
                word = arrays[name].address
            elif name == "bufferOnHost":
                kept.append(ctypes.create_string_buffer(max([64, *sizes.values()])))
                word = ctypes.addressof(kept[-1])
            elif re.fullmatch(WORK, name):
                word = arena.take(16 * max([4096, *(sizes or {}).values()]) % (arena.SIZE // 2))
            elif values.get(name, 0) is None:
                word = 0
            else:
                arrays[name] = array = self.array(name, kind, values, arena)
                word = array.address
                if depth == 2:
                    second = word + 64 * len(array.start) // ELEMENTS
                    word = Array("i64", pack("i64", [word, second]), arena).address
            floats = {"float": ctypes.c_float, "double": ctypes.c_double} if depth == 0 else {}
            arguments.append(floats.get(kind, ctypes.c_int64)(word))
        return getattr(self.library, self.name)(*arguments), arrays

    def defined_elements(self, name, values, results):
        """How many of an array's first elements the manual defines after the call; None for all."""
        if not self.is_solver:
            return None
        if re.search("[iI]nfo", name):
            return 1 if results[name] else None
        has_failed = any(value for other, value in results.items() if re.search("[iI]nfo", other))
        if has_failed or self.name.endswith("_bufferSize") or name in ("iter", "dA", "rwork"):
            return 0
        name = name.removeprefix("d_")
        if values.get("jobz") == 0 and name in ("A", "U", "V", "h_R_nrmF"):
            return 0
        if "svd" in self.name:
            is_result = ord("O") in (values.get("jobu"), values.get("jobvt"))
            return {"A": 32 * is_result, "U": 32, "V": 32}.get(name)
        found = results.get("meig", results.get("meig64"))
        return None if found is None else {"A": 8 * found, "W": found}.get(name)

    def report(self, values, arena, finish, good=None):
        arena.used = 0
        status, arrays = self.call(values, arena, self.work_sizes(good or values, arena))
        finish()
        words = [str(status)]
        results = {name: unpack(a.kind, a.read())[0] for name, a in arrays.items()}
        for name, array in arrays.items():
            count = self.defined_elements(name, values, results)
            if digest := array.digest(re.search(SPECTRAL, self.name) is not None, count):
                words += [name, digest]
        return " ".join(words)

    def changes(self, good):
        """Each way to spoil one argument, or to leave out one that is optional."""
        for name, kind, depth in self.parameters:
            if depth == 0 and kind in OPTIONS:
                wrong = OPTIONS[kind][1]
            elif depth == 0 and name.startswith("ld"):
                wrong = [0, 1, 2, 3, 5]
            elif depth == 0 and (re.fullmatch(WORK_SIZE, name) or name.startswith("stride")):
                wrong = [] if name in ("strideC", "stridey") or "svda" in self.name else [0]
            elif name in ("incx", "incy"):
                wrong = (
                    [0, -1] if self.table[self.name][1][0] != "n" or "dot" in self.name else [-1]
                )
            elif re.fullmatch("P|.*[iI]piv", name) and re.search("getr|sytrf", self.name):
                wrong = [None]
            elif depth == 0 and name in SIZES and name not in ("vl", "vu"):
                wrong = [-1, 0, 7] if name in ("n", "k", "iu", "rank") else [-1, 0]
            else:
                wrong = {"param": [], "handle": [0] if "gemm" in self.name else []}.get(name, [])
            yield from ({name: value} for value in wrong if value != good.get(name, ""))

    def type_choices(self):
        groups = {}
        for name in self.type_names:
            group = {"yType": "xType", "Btype": "Atype"}.get(name, name)
            groups.setdefault("x" if re.fullmatch("[dxy][12]Type", name) else group, []).append(
                name
            )
        is_product = "Atype" in groups
        kinds = ["f16", "bf16", "f32", "f64", "c32", "c64"]
        kinds += ["i8", "i32", "ci8", "e4m3"] if is_product else ["c16"]
        choices = [[dict.fromkeys(names, kind) for kind in kinds] for names in groups.values()]
        if any(name == "computeType" for name, _, _ in self.parameters):
            choices.append([{"computeType": compute} for compute in COMPUTE_TYPES])
        for parts in itertools.product(*choices):
            yield {name: value for part in parts for name, value in part.items()}

    def calls(self):
        """(label, values, the good values that size the work space)"""
        has_options = any(
            kind in OPTIONS or name.startswith("inc") for name, kind, _ in self.parameters
        )
        count = 4 if self.is_solver and self.type_names else 3 if has_options else 1
        if self.name.endswith("_bufferSize"):
            count = 1
        for variant in range(count):
            yield f"#{variant}", self.good_values(variant), None
        good = self.good_values(0)
        if re.search(
            r"_64$|^cublas(D(?!ot)|Z|I[dz])|Dn[DZ]|Dn[SC][A-Z]{1,2}(?<![SC])ge", self.name
        ):
            return
        if re.search("rotm(Ex|_v2)", self.name):
            yield from ((f"flag={flag}", good | {"flag": flag}, None) for flag in (-2, 0, 1))
        for change in self.changes(good):
            label = ",".join(f"{name}={value}" for name, value in change.items())
            yield label, good | change, good
        if self.type_names and not self.is_solver:
            for change in self.type_choices():
                yield "/".join(map(str, change.values())), good | change, good

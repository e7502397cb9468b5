"""Calls each routine of cuBLAS, cuBLASLt or cuSOLVER, well and badly, and compares with a GPU.

    sweep.py LIBRARY INCLUDE_FOLDER [--record]

LIBRARY.expected has a line for each routine, with each call's status and a digest of each array
that it changed. A call that is not there gave "not supported". An H200 recorded them.
"""

import ctypes
import math
import re
import sys
from pathlib import Path

import arrays
import products
import routines

NOT_SUPPORTED = "15"

# Patterns of "ROUTINE CALL" for which the GPU is no judge.
LEFT_OUT = [
    # It faults or aborts, or reads pivots that are none.
    r"getr[is]Batched n=7|getrf [mn]=-1|laswp (k1=|lda=[0-3])|gebrd [mn]=0|auxld=36|padD=1$",
    # Its result is left to chance, or comes from memory that is not the argument's.
    r"gemv\w* (incy=0|trans=[39])|(or|un)gtr (#|n=7|l(da=5|work))",
    r"rk(3m)?Ex \w+/|rk3mEx k=0|larft (direct=9|ld|k=-1)|(potri|trtri) lda=5",
    r"/(?P<in>f32/f32|c32/c32) (?!(?P=in)/)\S+/7[4578]/|/i8 epilogue=(152|192|208|1,order)",
    r"/c32/c32 c32/c32/7[4578]/f32",
    # It also writes outside its result.
    r"svd jobvt=79|vdx lda=5|svdp (#[01]|n=7|ldv=5|work)",
    r"[SDCZ]potrfBatched #[12]|trtri #3|sytrf ipiv=None",
    # It succeeds and does nothing, or leaves INFO to chance.
    r"sytri |potrfBatched n=0|(svdjBatched|svdp|XsyevBatched) (m|n|batchSize)=0|svdp [mn]=-1",
    # Its result is approximate.
    r"gesvdr (n=7|p=0)|[DZ]gesvdaStridedBatched ",
    # The queries for work space, and geev with left vectors, check other things than the routines.
    r"(svd\w*|evjBatched|geev)_bufferSize \w+=|geev (n=-1|ld)",
]


def create(library, function):
    handle = ctypes.c_void_p()
    assert getattr(library, function)(ctypes.byref(handle)) == 0
    return handle


def finish():
    assert arrays.runtime.cudaDeviceSynchronize() == 0


def calls_of(name, headers):
    """(routine, label, a function that makes the call and describes what it did)"""
    arena = arrays.Arena()
    if name == "cublasLt":
        library = ctypes.CDLL("libcublasLt.so.13")
        handle = create(library, "cublasLtCreate")
        for routine, label, case in products.calls():
            product = products.Product(library, handle, arena)
            yield routine, label, lambda p=product, c=case: p.report(c, finish)
        return
    if name == "cublas":
        library, header = ctypes.CDLL("libcublas.so.13"), "cublas_api.h"
        makers = {"cublasHandle_t": "cublasCreate_v2"}
    else:
        library, header = ctypes.CDLL("libcusolver.so.12"), "cusolverDn.h"
        makers = {"cusolverDnHandle_t": "", "cusolverDnParams_t": "Params"}
        makers |= {"syevjInfo_t": "SyevjInfo", "gesvdjInfo_t": "GesvdjInfo"}
        makers = {kind: "cusolverDnCreate" + rest for kind, rest in makers.items()}
    objects = {kind: create(library, maker).value for kind, maker in makers.items()}
    table = routines.declarations(headers / header)
    for routine in (routines.Routine(name, table, library, objects) for name in table):
        for label, values, good in routine.calls():
            yield (
                routine.name,
                label,
                lambda r=routine, v=values, g=good: r.report(v, arena, finish, g),
            )


def same_word(got, wanted):
    if got.startswith("~") and wanted.startswith("~"):
        return got == wanted or math.isclose(float(got[1:]), float(wanted[1:]), rel_tol=2e-3)
    return got == wanted


def main():
    name, headers = sys.argv[1], Path(sys.argv[2])
    path = Path(__file__).with_name(f"{name}.expected")
    left_out = re.compile("|".join(LEFT_OUT))
    calls = (call for call in calls_of(name, headers) if not left_out.search(" ".join(call[:2])))
    if "--record" in sys.argv:
        lines = {}
        for routine, label, call in calls:
            results = lines.setdefault(routine, [])
            if (result := call()) != NOT_SUPPORTED:
                results.append(f"{label}: {result}")
        path.write_text("".join("; ".join([r, *results]) + "\n" for r, results in lines.items()))
        return 0

    rows = (line.split("; ") for line in path.read_text().splitlines())
    expected = {routine: dict(call.split(": ") for call in rest) for routine, *rest in rows}
    count = failures = 0
    # A newer toolkit declares routines that were not recorded.
    for routine, label, call in (call for call in calls if call[0] in expected):
        got, wanted = call().split(), expected[routine].get(label, NOT_SUPPORTED).split()
        count += 1
        if len(got) != len(wanted) or not all(map(same_word, got, wanted)):
            failures += 1
            print(f"{routine} {label}: got {' '.join(got)}, want {' '.join(wanted)}")
    print(f"{count - failures} of {count} calls agree")
    return 1 if failures or count == 0 else 0


if __name__ == "__main__":
    sys.exit(main())

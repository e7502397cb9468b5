"""Programs that nvcc built: managed variables, several GPUs, either toolkit, and dlclose."""

import os
import unittest
from pathlib import Path

from harness import NVCC, SOFTWARP, Case

SOURCE = Path(__file__).with_name("variables.cu")
NVCC_12 = os.environ.get("SOFTWARP_TEST_NVCC_12", "")
OUTPUT = """\
device 0: cudaSuccess, total 122, copy 122
device 1: cudaSuccess, total 143, copy 143
too large: {}
at exit: cudaErrorCudartUnloading
"""


class Programs(Case):
    def expect(self, refusal: str, *options: str) -> None:
        for engine in ["interp", "jit"]:
            done = self.call(SOFTWARP, "run", "--gpus=2", f"--engine={engine}", *options, "./a.out")
            self.assertEqual(done.stdout + done.stderr, OUTPUT.format(refusal))

    def test_cuda_13(self) -> None:
        self.call(NVCC, "-gencode", "arch=compute_75,code=[sm_90,compute_75]", SOURCE)
        self.expect("cudaErrorInvalidValue")
        self.expect("cudaErrorInvalidValue", "--gpu=t4")

    def test_forcing_ptx_ignores_cubins(self) -> None:
        self.call(NVCC, "-lineinfo", "-gencode", "arch=compute_90,code=sm_90", SOURCE)
        self.expect("cudaErrorInvalidValue")
        done = self.call(SOFTWARP, "run", "./a.out", status=1, CUDA_FORCE_PTX_JIT="1")
        self.assertIn("no PTX for sm_90", done.stderr)

    def test_ptxas_counts_the_registers_of_ptx(self) -> None:
        case = SOURCE.parents[1] / "conformance/api/register_limit.cu"
        self.call(NVCC, "-arch=compute_75", case)
        path = f"{NVCC.parent}:{os.environ['PATH']}"
        for _ in ["asking", "from the cache"]:
            done = self.call(SOFTWARP, "run", "--engine=interp", "./a.out", status=0, PATH=path)
            self.assertEqual(done.stdout + done.stderr, case.with_suffix(".expected").read_text())

    def test_a_library_works_while_it_is_opened_and_closed(self) -> None:
        plugin = SOURCE.with_name("plugin.cu")
        self.call(NVCC, "-arch=sm_90", "-shared", "-Xcompiler=-fPIC", plugin, "-o", "plugin.so")
        self.call(NVCC, "-DPROGRAM", "-x", "c++", "-include", "cuda_runtime.h", plugin)
        for engine in ["interp", "jit"]:
            done = self.call(SOFTWARP, "run", f"--engine={engine}", "./a.out")
            self.assertEqual(done.stdout + done.stderr, 2 * "closed 1, cudaSuccess, sum 110\n")

    @unittest.skipUnless(NVCC_12, "SOFTWARP_TEST_NVCC_12 names no nvcc of CUDA 12")
    def test_cuda_12(self) -> None:
        for runtime in ["static", "shared"]:
            self.call(NVCC_12, "-arch=sm_60", f"--cudart={runtime}", SOURCE)
            self.expect("cudaErrorInvalidConfiguration", "--gpu=p100", "--driver=12.9")


if __name__ == "__main__":
    unittest.main()

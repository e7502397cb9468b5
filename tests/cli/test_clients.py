"""What `softwarp run` offers scripts and Python packages: nvidia-smi, NVML, and PTX in cubins."""

import sys
import unittest

from harness import SOFTWARP, TOOLKIT, Case

NVML = """
from ctypes import *
nvml, cuda = CDLL("libnvidia-ml.so.1"), CDLL("libcuda.so.1")
count, gpu, name, memory = c_int(), c_void_p(), create_string_buffer(96), (c_uint64 * 3)()
print(nvml.nvmlDeviceGetCount_v2(byref(count)), nvml.nvmlInit_v2())
print(nvml.nvmlDeviceGetCount_v2(byref(count)), count.value)
print(nvml.nvmlDeviceGetHandleByIndex_v2(2, byref(gpu)))
nvml.nvmlDeviceGetHandleByIndex_v2(1, byref(gpu))
print(nvml.nvmlDeviceGetName(gpu, name, 4), nvml.nvmlDeviceGetName(gpu, name, 96), name.value)
print(nvml.nvmlDeviceGetTemperature(gpu, 0, byref(count)), nvml.nvmlDeviceGetName(None, name, 96))
cuda.cuInit(0)
cuda.cuCtxCreate_v2(byref(c_void_p()), 0, 0)
cuda.cuMemAlloc_v2(byref(c_uint64()), c_size_t(64 << 20))
nvml.nvmlDeviceGetMemoryInfo(gpu, memory)
free = c_size_t()
cuda.cuMemGetInfo_v2(byref(free), byref(c_size_t()))
print(memory[0] >> 20, memory[1] == free.value, memory[2] >= 64 << 20)
"""

# Finds NVRTC by its path, as packages do.
NVRTC = """
import sys
from ctypes import *
nvrtc, program, size = CDLL(sys.argv[1]), c_void_p(), c_size_t()
nvrtc.nvrtcCreateProgram(byref(program), b"__global__ void k() {}", b"k.cu", 0, None, None)
options = [option.encode() for option in ["-arch=sm_90", "-no-cache", *sys.argv[2:]]]
nvrtc.nvrtcCompileProgram(program, len(options), (c_char_p * len(options))(*options))
nvrtc.nvrtcGetProgramLogSize(program, byref(size))
assert size.value <= 1, "NVRTC complained"
nvrtc.nvrtcGetCUBINSize(program, byref(size))
cubin = create_string_buffer(size.value)
nvrtc.nvrtcGetCUBIN(program, cubin)
print(b".entry" in cubin.raw)
"""


class Management(Case):
    def smi(self, *arguments: str, status: int = 0) -> str:
        machine = ["--gpu", "t4", "--gpus", "2", "--memory-limit", "1G"]
        return self.call(SOFTWARP, "run", *machine, "nvidia-smi", *arguments, status=status).stdout

    def test_the_table_names_softwarp(self) -> None:
        self.assertRegex(self.smi(), r"\(Softwarp\) +Driver Version: \S+ +CUDA Version: 13\.0")
        self.assertRegex(self.smi("-L"), r"^GPU 0: Tesla T4 \(UUID: GPU-\S+\)\nGPU 1: ")

    def test_queries(self) -> None:
        query = "--query-gpu=index,compute_cap,memory.total,power.draw"
        self.assertEqual(
            self.smi(query, "--format=csv", "-i", "1"),
            "index, compute_cap, memory.total [MiB], power.draw [W]\n1, 7.5, 1024 MiB, [N/A]\n",
        )
        self.assertEqual(
            self.smi(query, "--format=csv,noheader,nounits"),
            "0, 7.5, 1024, [N/A]\n1, 7.5, 1024, [N/A]\n",
        )

    def test_refusals(self) -> None:
        self.assertIn('"colour"', self.smi("--query-gpu=colour", "--format=csv", status=2))
        self.assertIn("No devices", self.smi("-i", "2", status=6))
        self.assertIn("--query-gpu", self.smi("topo", status=2))

    def test_nvml_sees_every_gpu_and_what_the_process_holds(self) -> None:
        machine = ["--gpu", "t4", "--gpus", "2", "--memory-limit", "1G", "--"]
        done = self.call(
            SOFTWARP, "run", *machine, sys.executable, "-c", NVML, CUDA_VISIBLE_DEVICES="1"
        )
        self.assertEqual(done.stdout, "1 0\n0 2\n2\n7 0 b'Tesla T4'\n3 2\n1024 True True\n")


class Compilers(Case):
    def test_nvrtc_keeps_the_ptx_only_under_run(self) -> None:
        script = [sys.executable, "-c", NVRTC, str(next(TOOLKIT.glob("lib*/libnvrtc.so.13")))]
        self.assertEqual(self.call(*script).stdout, "False\n")
        self.assertEqual(self.call(SOFTWARP, "run", "--", *script).stdout, "True\n")
        self.assertEqual(self.call(SOFTWARP, "run", "--", *script, "-G").stdout, "True\n")

    def test_clients_get_caches_of_their_own_unless_the_user_chose(self) -> None:
        lines = self.call(SOFTWARP, "run", "env", CUPY_CACHE_DIR="mine").stdout.splitlines()
        self.assertIn("CUPY_CACHE_DIR=mine", lines)
        self.assertIn(f"PYCUDA_CACHE_DIR={self.folder}/cache/pycuda", lines)


if __name__ == "__main__":
    unittest.main()

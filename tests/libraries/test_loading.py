"""Our libraries load in place of NVIDIA's, however a program asks for them."""

import sys
import unittest
from pathlib import Path

from harness import BUILD, SOFTWARP, Case

CLIENT = Path(__file__).resolve().parent / "client.c"
OURS = BUILD.resolve() / "lib/softwarp"
THEIRS = "int cublasCreate_v2() { return 99; } int cublasGetVersion_v2() { return 99; }"


class Loading(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        (cls.folder / "theirs.c").write_text(THEIRS)
        for major in (12, 13):
            name = f"libcublas.so.{major}"
            (cls.folder / "map").write_text(f"{name} {{ global: *; }};")
            flags = ["-shared", "-fPIC", f"-Wl,-soname,{name},--version-script,map"]
            cls.call("gcc", "theirs.c", *flags, "-o", name)
        cls.call("gcc", CLIENT, "-o", "opens")

    def expect_ours(self, major, *command):
        done = self.call(SOFTWARP, "run", "--", *command)
        self.assertEqual(done.stdout, f"0 {major}\n{OURS}/libcublas.so.{major}\n")
        self.assertEqual(done.stderr, "")

    def test_an_rpath_does_not_win(self):
        for major in (12, 13):
            link = "-Wl,--no-as-needed,--disable-new-dtags,-rpath,$ORIGIN"
            self.call("gcc", CLIENT, link, f"libcublas.so.{major}", "-o", "linked")
            self.assertTrue(self.call("./linked").stdout.startswith("99 "))
            self.expect_ours(major, "./linked")

    def test_a_path_leads_to_ours_whether_or_not_it_exists(self):
        self.expect_ours(12, "./opens", self.folder / "libcublas.so.12")
        self.expect_ours(12, "./opens", "/absent/libcublas.so.12.9.1.4")
        self.expect_ours(12, "./opens", "/absent/libcublas-0f1e2d3c.so.12")
        self.expect_ours(13, "./opens", "libcublas.so")

    def test_a_version_that_we_lack_is_left_alone(self):
        done = self.call(SOFTWARP, "run", "--", "./opens", "/absent/libcublas.so.11", status=1)
        self.assertIn("/absent/libcublas.so.11", done.stdout)

    def test_a_static_copy_gets_the_flag_to_use(self):
        self.call("gcc", CLIENT, "theirs.c", "-o", "static")
        done = self.call(SOFTWARP, "run", "--", "./static")
        self.assertIn("-lcublas instead of -lcublas_static", done.stderr)

    def test_a_library_with_much_static_thread_storage_still_loads(self):
        (self.folder / "large.c").write_text(
            "__thread char bytes[99999]; int f() { return *bytes; }"
        )
        self.call(
            "gcc", "large.c", "-shared", "-fPIC", "-ftls-model=initial-exec", "-o", "large.so"
        )
        self.call("gcc", CLIENT, "-Wl,--no-as-needed", "./large.so", "-o", "large")
        self.expect_ours(13, "./large", "libcublas.so.13")

    def python(self, script):
        return self.call(
            SOFTWARP, "run", "--", sys.executable, "-c", "from ctypes import *\n" + script
        )

    def test_a_refusing_library_says_so_once(self):
        done = self.python("l = CDLL('libcudnn.so.9'); print(l.cudnnCreate(0), l.cudnnDestroy(0))")
        self.assertEqual(done.stdout, "3000 3000\n")
        self.assertRegex(done.stderr, r"\Asoftwarp: cuDNN is not implemented.*\n\Z")

    def test_a_missing_function_fails_by_name(self):
        done = self.python("print(CDLL('libcublas.so.13').cublasUint8gemmBias())")
        self.assertEqual(done.stdout, "15\n")
        self.assertIn("cublasUint8gemmBias is not implemented", done.stderr)

    def test_nvml_lists_this_process_as_pytorch_asks(self):
        done = self.python(
            "import os; nvml, gpu, count = CDLL('libnvidia-ml.so.1'), c_void_p(), c_uint(0)\n"
            "CDLL('libcudart.so.13').cudaMalloc(byref(c_void_p()), 1 << 22)\n"
            "nvml.nvmlInit_v2(), nvml.nvmlDeviceGetHandleByIndex_v2(0, byref(gpu))\n"
            "nvml.nvmlDeviceGetNvLinkRemoteDeviceType, nvml.nvmlDeviceGetGpuFabricInfoV\n"
            "row = (c_uint64 * 2)()\n"
            "ask = lambda: nvml.nvmlDeviceGetComputeRunningProcesses(gpu, byref(count), row)\n"
            "print(ask(), ask(), count.value, row[0] % 2**32 == os.getpid(), row[1] >= 1 << 22)"
        )
        self.assertEqual(done.stdout, "7 0 1 True True\n")


if __name__ == "__main__":
    unittest.main()

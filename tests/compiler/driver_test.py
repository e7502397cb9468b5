#!/usr/bin/env python3
"""Builds programs with softwarp-nvcc and runs them. The first argument is the bin folder."""

import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE / "programs"
PROJECT = PROGRAMS / "project"
BIN = Path(sys.argv[1]).resolve()
NVCC = BIN / "softwarp-nvcc"

Argument = str | Path


class DriverTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="softwarp 编译 "))
        self.addCleanup(shutil.rmtree, self.folder)

    def call(self, *command: Argument, status: int = 0) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def expect_output(self, expected: str, program: str = "./a.out", gpu: str = "h100") -> None:
        for engine in ("interp", "jit"):
            done = self.call(
                BIN / "softwarp", "run", "--gpu", gpu, "--engine", engine, "--", program
            )
            self.assertEqual(done.stdout, expected, done.stderr)

    def ptx_of(self, body: str, *flags: str) -> str:
        (self.folder / "k.cu").write_text(f"__global__ void k(float* p) {{ {body} }}\n")
        self.call(NVCC, "-arch=sm_90", "-ptx", "k.cu", *flags)
        return (self.folder / "k.ptx").read_text()

    def test_nvccs_dialect_gives_what_an_h100_gave(self) -> None:
        self.call(NVCC, "-gencode", "arch=compute_90,code=sm_90", HERE / "cases/dialect.cu")
        self.expect_output((HERE / "cases/dialect.expected").read_text())

    def test_a_kepler_cubin_runs_only_on_kepler(self) -> None:
        done = self.call(NVCC, "-arch=compute_35", "-code=sm_35", PROGRAMS / "kepler_reduction.cu")
        self.assertIn("older toolkit", done.stderr)
        self.expect_output("cudaSuccess\n8128 496 16, clock known\n", gpu="k40")
        self.expect_output("cudaErrorNoKernelImageForDevice\n", gpu="t4")

    def test_shuffles_without_a_mask_are_refused_from_volta_on(self) -> None:
        done = self.call(NVCC, "-arch=sm_90", PROGRAMS / "kepler_reduction.cu", status=1)
        self.assertIn("_sync forms", done.stderr)

    def test_managed_variables_across_files(self) -> None:
        self.call(NVCC, "-arch=sm_90", "-rdc=true", *PROGRAMS.glob("managed*.cu"))
        self.expect_output("27 41 2\n{a, b} 135\n")

    def test_classes_whose_destructors_are_defined_apart(self) -> None:
        colour = "-Xcompiler=-fdiagnostics-color=always"
        for flag in ("-rdc=true", "-G"):
            self.call(NVCC, "-arch=sm_90", flag, colour, PROGRAMS / "classes.cu")
            self.expect_output("~Box 4\n~Square\n~Shape\narea 9, NaNs 2, copied 9\n")

    def test_a_destructor_of_the_host_stays_there(self) -> None:
        source = "struct A { ~A(); };\nA::~A() {}\n__global__ void k() { A a; }\n"
        (self.folder / "k.cu").write_text(source)
        self.assertIn("'~A'", self.call(NVCC, "-arch=sm_90", "-c", "k.cu", status=1).stderr)

    def test_link_time_optimisation_through_a_library(self) -> None:
        self.call(NVCC, "-arch=lto_90", "-lib", PROJECT / "scale.cu", "-o", "libscale.a")
        self.call(
            NVCC, "-arch=lto_90", PROJECT / "kernel.cu", PROJECT / "main.cpp", "-L.", "-lscale"
        )
        self.expect_output("42\n")

    def test_cmake_with_separable_compilation(self) -> None:
        compiler = f"-DCMAKE_CUDA_COMPILER={NVCC}"
        self.call("cmake", "-S", PROJECT, "-G", "Ninja", compiler, "-DCMAKE_CUDA_ARCHITECTURES=90")
        self.call("ninja")
        self.expect_output("42\n", "./sample")

    def test_precision_options(self) -> None:
        body = "p[0] = sqrtf(p[1]) / p[2]; p[3] = p[4] * p[5] + p[6]; p[7] = expf(p[7]);"
        exact, fast = self.ptx_of(body), self.ptx_of(body, "--use_fast_math", "-fmad=false")
        for instruction in ("sqrt.rn.f32", "div.rn.f32", "fma.rn.f32"):
            self.assertIn(instruction, exact)
        for instruction in ("sqrt.approx.ftz.f32", "div.approx.ftz.f32", "add.rn.ftz.f32"):
            self.assertIn(instruction, fast)
        self.assertNotIn("fma.", fast)

    def test_dependencies_name_the_headers_of_both_sides(self) -> None:
        for name in ("my device.h", "$host.h"):
            (self.folder / name).write_text("")
        (self.folder / "a k.cu").write_text(
            '#ifdef __CUDA_ARCH__\n#include "my device.h"\n#else\n#include "$host.h"\n#endif\n'
        )
        rule = "a\\ k.o: a\\ k.cu \\\n  my\\ device.h \\\n  $$host.h\n"
        self.call(NVCC, "-arch=sm_90", "-c", "a k.cu", "-MMD")
        self.assertEqual((self.folder / "a k.d").read_text(), rule)
        listed = self.call(NVCC, "-arch=sm_90", "-MM", "-MP", "a k.cu").stdout
        self.assertEqual(listed, rule + "\nmy\\ device.h:\n\n$$host.h:\n")

    def test_resources_are_shown_without_keeping_the_cubin(self) -> None:
        flags = ["-arch=sm_90", "-cubin", "-res-usage", "-o", "/dev/null"]
        self.assertIn("registers", self.call(NVCC, *flags, PROGRAMS / "classes.cu").stderr)

    def test_an_interruption_leaves_no_files(self) -> None:
        (self.folder / "k.c").write_text("")
        (self.folder / "scratch").mkdir()
        tool = self.folder / "interrupting"
        tool.write_text('#!/bin/sh\n[ $# = 1 ] || kill -INT "$PPID"\n')
        tool.chmod(0o755)
        variables = ["env", "--default-signal=INT", "TMPDIR=scratch"]
        self.call(*variables, NVCC, "-ccbin", tool, "k.c", status=-signal.SIGINT)
        self.assertEqual(list((self.folder / "scratch").iterdir()), [])

    def test_a_failure_is_seen_though_children_are_ignored(self) -> None:
        (self.folder / "k.c").write_text("#error broken\n")
        self.call("env", "--ignore-signal=CHLD", NVCC, "-c", "k.c", status=1)

    def test_flags_that_were_written_for_gcc(self) -> None:
        flags = ["-arch=sm_90", "-rdc=true", "-Xcompiler=-fno-tree-loop-vectorize,--coverage"]
        done = self.call(NVCC, *flags, "-c", *PROJECT.glob("*.c*"))
        self.assertIn("without -fno-tree-loop-vectorize", done.stderr)
        self.call(NVCC, *flags, *self.folder.glob("*.o"))
        self.expect_output("42\n")
        counted = sorted(path.stem for path in self.folder.glob("*.gcda"))
        self.assertEqual(counted, ["kernel", "main", "scale"])

    def test_a_dry_run_writes_nothing(self) -> None:
        done = self.call(NVCC, "--dryrun", "-arch=sm_100f", PROJECT / "scale.cu")
        self.assertIn("-mcpu=sm_100f", done.stderr)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_the_version_says_whose_it_is(self) -> None:
        self.assertIn("Softwarp", self.call(NVCC, "--version").stdout.splitlines()[0])


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[2:]])

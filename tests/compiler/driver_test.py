#!/usr/bin/env python3
"""Builds programs with softwarp-nvcc and runs them. The first argument is the bin folder."""

import os
import re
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

    def write(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text)

    def ptx_of(self, body: str, *flags: str, parameters: str = "float* p") -> str:
        self.write("k.cu", f"__global__ void k({parameters}) {{\n{body}\n}}\n")
        self.call(NVCC, "-arch=sm_90", "-ptx", "k.cu", *flags)
        return (self.folder / "k.ptx").read_text()

    def errors_of(self, source: str, *flags: str, status: int = 1) -> str:
        self.write("k.cu", source)
        return self.call(NVCC, "-arch=sm_90", "-c", "k.cu", *flags, status=status).stderr

    def test_nvccs_dialect_gives_what_a_gpu_gave(self) -> None:
        for case in sorted(HERE.glob("cases/*.cu")):
            with self.subTest(case.name):
                done = self.call(
                    NVCC, "-gencode=arch=compute_90,code=sm_90", "-extended-lambda", case
                )
                self.assertEqual(done.stderr, "")
                self.expect_output(case.with_suffix(".expected").read_text())

    def test_what_nvcc_refuses_too_is_still_refused(self) -> None:
        shared = "struct A { int x = 1; };\n__global__ void k() { __shared__ A a = {2}; }"
        self.assertIn("k.cu:2:", self.errors_of(shared))
        dynamic = "__device__ int f();\n__device__ int x = f();"
        self.assertIn("dynamic initialization", self.errors_of(dynamic))
        string = '__global__ void k(char* p) {\nasm volatile("%0" : : "C"(p)); }'
        self.assertRegex(self.errors_of(string), 'k.cu:2:.*"C" operand')

    def test_host_code_has_the_headers_that_nvcc_includes(self) -> None:
        source = "int f(float x) { static_assert(sizeof sqrt(x) == 4); return isnan(x) + EOF; }"
        self.assertEqual(self.errors_of(source, status=0), "")

    def test_texture_and_surface_references(self) -> None:
        done = self.call(NVCC, "-arch=sm_35", PROGRAMS / "references.cu")
        self.assertEqual(done.stderr.count("dropped texture references"), 1)
        self.expect_output("1 2 1 0\n4 5 0 0\n14 6\n13 0\ncudaSuccess\n", gpu="k40")

    def test_the_names_of_references_are_free_in_other_files(self) -> None:
        source = "int texture, surface;\nbool f() { return texture < surface; }"
        self.assertEqual(self.errors_of(source, status=0), "")

    def test_a_dropped_call_gets_one_warning(self) -> None:
        calls = "cudaThreadSynchronize(); cudaMemPrefetchAsync(nullptr, 0, 0);"
        flags = ["-Werror", "all-warnings"]
        warnings = self.errors_of(f"void f() {{ {calls} {calls} }}", *flags, status=0)
        self.assertEqual(warnings.count("warning: CUDA 13 dropped"), 2)
        self.assertIn("use cudaDeviceSynchronize", warnings)

    def test_restricted_pointers_keep_their_benefits_beside_a_barrier(self) -> None:
        body = "p[0] = q[0]; __syncthreads(); p[1] = q[1];"
        ptx = self.ptx_of(body, parameters="float* __restrict__ p, const float* __restrict__ q")
        self.assertIn("ld.global.nc", ptx)

    def test_operands_of_asm_need_no_comma(self) -> None:
        body = 'asm volatile("st.f32 [%1], %0;" :: "f"(p[1]) "l"(p));'
        self.assertRegex(self.ptx_of(body), r"st.f32 \[%rd\d+\], %\w+;")

    def test_unrolling_is_bounded(self) -> None:
        loop = "#pragma unroll\nfor (int i = 0; i < N; ++i) *p = *p * p[3 * i + 1] + 1;"
        self.assertEqual(self.ptx_of(loop, "-DN=500").count("fma."), 500)
        self.assertLessEqual(self.ptx_of(loop, "-DN=100000").count("fma."), 32)

    def test_a_long_loop_of_matrix_products_stays_rolled(self) -> None:
        loop = """using namespace nvcuda::wmma;
            fragment<matrix_a, 16, 16, 16, half, row_major> a;
            fragment<matrix_b, 16, 16, 16, half, row_major> b;
            fragment<accumulator, 16, 16, 16, float> c;
            load_matrix_sync(b, reinterpret_cast<half*>(p), 16);
            fill_fragment(c, 0);
            #pragma unroll
            for (int i = 0; i < N; ++i) {
              load_matrix_sync(a, reinterpret_cast<half*>(p) + 256 * i, 16);
              mma_sync(c, a, b, c);
            }
            store_matrix_sync(p, c, 16, mem_row_major);"""
        for turns, products in [(100, 100), (2000, 1)]:
            ptx = self.ptx_of(loop, "-include", "mma.h", f"-DN={turns}")
            self.assertEqual(ptx.count("wmma.mma"), products)

    def test_the_classic_atomics_order_nothing(self) -> None:
        ptx = self.ptx_of("p[1] = atomicAdd(p, 1) + atomicCAS(p, 1, 2);", parameters="int* p")
        self.assertEqual(ptx.count("atom."), 2)
        self.assertNotRegex(ptx, r"fence|membar|acq|\.sys")

    def test_a_launch_from_a_kernel(self) -> None:
        self.write(
            "k.cu",
            """#include <cstdio>
            __global__ void child(char c, double x) { printf("%c %g\\n", c, x); }
            __global__ void parent() { child<<<1, 1, 0, cudaStreamTailLaunch>>>('a', 2.5); }
            int main() { parent<<<1, 1>>>(); return cudaDeviceSynchronize(); }""",
        )
        self.call(NVCC, "-arch=sm_90", "-rdc=true", "k.cu")
        self.expect_output("a 2.5\n")

    def test_each_file_launches_its_own_instance_of_a_template(self) -> None:
        kernel = """#include <cstdio>
            static __device__ int own = OWN;
            template <class T> __global__ void k() { printf("%d\\n", own); }
            """
        launch = "k<int><<<1, 1>>>(); cudaDeviceSynchronize();"
        self.write("a.cu", f"#define OWN 1\n{kernel} void a() {{ {launch} }}")
        self.write("b.cu", f"#define OWN 2\n{kernel} void a(); int main() {{ a(); {launch} }}")
        self.call(NVCC, "-arch=sm_90", "a.cu", "b.cu")
        self.expect_output("1\n2\n")

    def test_the_warnings_that_are_off_by_default(self) -> None:
        source = "__global__ void k() {}\nvoid f() { k<<<1, 1>>>(); k<<<1, 1, 0, 0>>>(); }"
        said = self.errors_of(
            source, "-Wdefault-stream-launch", "-Wmissing-launch-bounds", status=0
        )
        self.assertEqual(re.findall(r"k.cu:(\d+):\d+: warning", said), ["2", "1"])
        self.assertIn("__launch_bounds__", self.errors_of(source, "-Werror=missing-launch-bounds"))

    def test_each_option_of_nvcc_is_known(self) -> None:
        nvcc = Path(os.environ["CUDA_HOME"]) / "bin/nvcc"
        options = re.findall(
            r"^(--\S+).*\((-\S+)\)", self.call(nvcc, "--help").stdout, re.MULTILINE
        )
        self.assertGreater(len(options), 100)
        for name in (name for pair in options for name in pair):
            done = subprocess.run(
                [NVCC, name, "1", "-h"], capture_output=True, text=True, check=False
            )
            self.assertNotIn("Unknown option", done.stderr)

    def test_the_linkers_flags_keep_their_places(self) -> None:
        self.write("five.cpp", "int five() { return 5; }")
        self.write("early.cpp", 'extern "C" int puts(const char*); int early = puts("linked");')
        self.write("main.cpp", "int five(); int main() { return five() - 5; }")
        self.call(NVCC, "-shared", "-Xcompiler=-fPIC", "five.cpp", "-o", "libfive.so")
        self.call(NVCC, "-lib", "early.cpp", "-o", "libearly.a")
        whole = ["-Xlinker=--whole-archive", "libearly.a", "-Xlinker=--no-whole-archive"]
        self.call(NVCC, "-Xlinker=--as-needed", "main.cpp", *whole, "-Xlinker=./libfive.so")
        self.assertEqual(self.call("./a.out").stdout, "linked\n")

    def test_no_option_overwrites_a_source_or_an_input(self) -> None:
        names = ("k.cu", "main.cu", "k.h", "k.o", "k.ptx", "flags")
        for name in names:
            self.write(name, "\n")
        (self.folder / "link").symlink_to("k.cu")
        for flags in (
            "-o k.cu",
            "-o link",
            "-o main.cu",
            "-odir . -o k.cu",
            "-E -o k.h",
            "-c -MD -MF k.cu",
            "-M -o k.h",
            "-c -time k.cu",
            "-optf flags -o flags",
            "-keep k.o",
            "-lib k.o -o k.o",
            "-ptx -include k.ptx",
        ):
            done = self.call(NVCC, "k.cu", *flags.split(), status=1)
            self.assertIn("would overwrite", done.stderr, flags)
        self.assertEqual({(self.folder / name).read_text() for name in names}, {"\n"})

    def test_a_damaged_or_outdated_prelude_is_made_again(self) -> None:
        self.write("limits.h", "#include_next <limits.h>\n")
        self.write("k.cu", "__global__ void k() {}")
        variables = ["env", "SOFTWARP_CACHE_DIR=" + str(self.folder / "cache"), "CPATH=."]
        command = [*variables, str(NVCC), "-ptx", "k.cu"]
        self.call(*command)
        (entry,) = (
            path for path in self.folder.glob("cache/headers/*") if path.stat().st_size > 1e6
        )
        with entry.open("r+b") as file:
            file.seek(3_000_000)
            file.write(bytes(200_000))
        self.assertEqual(self.call(*command).stderr, "")
        self.write("limits.h", "#include_next <limits.h>\n#define NEWER 1\n")
        self.write("k.cu", "static_assert(NEWER);")
        self.assertEqual(self.call(*command).stderr, "")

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

    def test_a_device_link_can_give_the_device_code_alone(self) -> None:
        self.call(NVCC, "-arch=sm_90", "-dc", *PROJECT.glob("*.cu"))
        self.call("ar", "qcsT", "libthin.a", "scale.o")
        for kind in ("cubin", "fatbin"):
            self.call(NVCC, "-arch=sm_90", "-dlink", f"-{kind}", "kernel.o", "libthin.a")
            self.assertIn("sm_90", self.call(BIN / "softwarp", "inspect", f"a_dlink.{kind}").stdout)

    def test_a_program_is_run_as_meson_asks(self) -> None:
        shutil.copy("/bin/echo", self.folder / "an echo.exe")
        done = self.call(NVCC, "--run", f'"{self.folder}/an echo.exe"', "--run-args", "a,b")
        self.assertEqual(done.stdout, "a b\n")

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
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # The tool would outlast the test, were the signal not passed on.
            script = f'[ $# = 1 ] && exit\nkill -{number.value} "$PPID"\nexec sleep 9999'
            tool.write_text(f"#!/bin/sh\n{script}\n")
            tool.chmod(0o755)
            variables = ["env", "--default-signal", "TMPDIR=scratch"]
            self.call(*variables, NVCC, "-ccbin", tool, "k.c", status=-number)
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

"""Which code runs, what is refused, and what the cache keeps of a large module."""

import json
import os
import sys
import unittest
from collections.abc import Sequence
from pathlib import Path
from subprocess import CompletedProcess

from harness import NVCC, SOFTWARP, TOOLKIT, Case

HERE = Path(__file__).resolve().parent
PTXAS = TOOLKIT / "bin/ptxas"


def kernel(name: str, body: str) -> str:
    return f""".visible .entry {name}(.param .u64 out) {{
        .reg .b64 d; .reg .b32 r; ld.param.u64 d, [out]; {body} st.global.u32 [d], r; }}\n"""


class OtherTargets(Case):
    def build(
        self, *codes: str, flags: Sequence[str] = (), source: Path = HERE / "which_code.cu"
    ) -> None:
        gencodes = [f"-gencode=arch=compute_{code.split('_')[1]},code={code}" for code in codes]
        self.call(NVCC, "--cudart=shared", *gencodes, *flags, source)

    def run_it(self, *options: str, status: int = 0) -> CompletedProcess[str]:
        return self.call(SOFTWARP, "run", "--engine=interp", *options, "./a.out", status=status)

    def test_older_ptx_runs_only_when_asked(self) -> None:
        self.build("sm_90", "compute_80")
        done = self.run_it(status=1)
        for words in ["-lineinfo", "--other-ptx", "a100", "compute_80"]:
            self.assertIn(words, done.stderr)
        self.assertNotIn("h100", done.stderr)
        self.assertEqual(self.run_it("--other-ptx").stdout, "800 on 9.0\n")
        listing = self.call(SOFTWARP, "inspect", "--gpu=h100", "a.out").stdout
        self.assertIn("--other-ptx", listing)

    def test_a_specific_target_is_another_target(self) -> None:
        self.build("sm_90a", "compute_90")
        self.assertIn("--other-ptx", self.run_it(status=1).stderr)

    def test_the_gpu_that_has_its_ptx_is_taken_unless_one_is_named(self) -> None:
        self.build("sm_90", "sm_120f", "compute_120")
        done = self.run_it()
        self.assertEqual(done.stdout, "1200 on 12.0\n")
        self.assertEqual(done.stderr.count("\n"), 1)
        self.assertIn("--gpu rtx5090", done.stderr)
        self.assertIn("rtx5090", self.run_it("--gpu=h100", status=1).stderr)
        self.assertEqual(self.run_it("--other-ptx").stdout, "1200 on 9.0\n")
        self.call(SOFTWARP, "profile", "--json=profile.json", "./a.out")
        report = json.loads((self.folder / "profile.json").read_text())
        self.assertEqual(report["gpu"]["id"], "rtx5090")

    def test_a_file_may_be_named_like_the_device_runtime(self) -> None:
        source = self.folder / "my_cuda_device_runtime.cu"
        static = "namespace { __device__ int own; __global__ void use() { own = 1; } }\n"
        source.write_text(static + (HERE / "which_code.cu").read_text())
        self.build("compute_80", flags=["-rdc=true", "-arch=sm_80"], source=source)
        done = self.run_it()
        self.assertEqual(done.stdout + done.stderr, "800 on 9.0\n")


class Texts(Case):
    def write(self, text: str, version: str = "9.0", target: str = "sm_75") -> None:
        header = f".version {version}\n.target {target}\n.address_size 64\n"
        (self.folder / "a.ptx").write_text(header + text)

    def load(
        self,
        *kernels: str,
        options: Sequence[str] = (),
        image: str = "a.ptx",
        status: int = 0,
        **variables: str,
    ) -> CompletedProcess[str]:
        program = [sys.executable, str(HERE / "load_module.py"), image, *kernels]
        command = [str(SOFTWARP), "run", "--engine=interp", *options, "--", *program]
        return self.call(*command, status=status, **variables)

    def test_newer_ptx_needs_a_newer_driver(self) -> None:
        self.write(kernel("k", "mov.u32 r, 7;"), version="9.1")
        done = self.load("k", status=1)
        self.assertEqual(done.stdout, "cuModuleLoadDataEx 222\n")
        self.assertIn("--driver 590", done.stderr)
        self.assertIn("--driver 590", self.call(SOFTWARP, "inspect", "a.ptx").stdout)
        self.assertEqual(self.load("k", options=["--driver=590"]).stdout, "7\n")

    def test_static_shared_memory_ends_at_48_kib(self) -> None:
        large = kernel("k", ".shared .b32 s[16384]; st.shared.u32 [s], 7; ld.shared.u32 r, [s];")
        self.write(large)
        self.assertEqual(self.load("k", status=1).stdout, "cuModuleGetFunction 218\n")
        done = self.load("k", options=["--gpu=t4"], status=1)
        self.assertEqual(done.stdout, "cuModuleLoadDataEx 218\n")
        self.assertIn("too much shared data", done.stderr)
        self.write(large, target="sm_90a")
        self.assertEqual(self.load("k").stdout, "7\n")

    # An H200 gave these answers.
    def test_only_a_relocatable_cubin_takes_addresses_for_its_variables(self) -> None:
        self.write(
            ".extern .global .u32 x;" + kernel("k", "ld.global.u32 r, [x]; add.u32 r, r, 2;")
        )
        self.assertEqual(self.load("k", status=1, SYMBOL="x").stdout, "cuModuleLoadDataEx 1\n")
        self.assertEqual(self.load("k", SYMBOL="unknown").stdout, "2\n")
        self.call(PTXAS, "-arch=sm_90", "-c", "-lineinfo", "a.ptx", "-o", "a.cubin")
        self.assertEqual(self.load("k", image="a.cubin", SYMBOL="x").stdout, "42\n")

    def test_the_index_of_a_large_module_is_cached_and_mended(self) -> None:
        body = "mov.u32 r, {};" + 200 * "\nadd.u32 r, r, 1;"
        text = "".join(kernel(f"k{number}", body.format(number)) for number in range(100))
        self.write(text)
        folder = self.folder / "cache/modules"
        self.assertEqual(self.load("k0", "k99").stdout, "200\n299\n")
        (entry,) = [path for path in folder.rglob("*") if path.is_file()]
        inode = entry.stat().st_ino
        self.assertEqual(self.load("k57").stdout, "257\n")
        self.assertEqual(entry.stat().st_ino, inode)
        size = entry.stat().st_size
        os.truncate(entry, size // 2)
        self.assertEqual(self.load("k57").stdout, "257\n")
        self.assertEqual(entry.stat().st_size, size)

        self.write(text + kernel("unused", "add.u32 r, r, d;"))
        for _ in ["first", "again"]:
            self.assertEqual(self.load("k0", status=1).stdout, "cuModuleLoadDataEx 218\n")

    def test_ptxas_runs_once_for_a_module(self) -> None:
        names = [f"k{number}" for number in range(8)]
        self.write("".join(kernel(name, "mov.u32 r, 1;") for name in names))
        counter = self.folder / "ptxas"
        counter.write_text(f'#!/bin/sh\necho >> runs\nexec "{PTXAS}" "$@"\n')
        counter.chmod(0o755)
        for _ in ["asking", "from the cache"]:
            done = self.load(*names, REGISTERS="1", PATH=f"{self.folder}:{os.environ['PATH']}")
            self.assertEqual(done.stderr, "")
        self.assertEqual((self.folder / "runs").read_text(), "\n")


if __name__ == "__main__":
    unittest.main()

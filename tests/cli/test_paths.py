"""Files as people name and save them."""

import json
import unittest
from pathlib import Path

from harness import OWN_NVCC, SOFTWARP, Case

# Each of these marks means something to a shell, to make, or to a compiler's options.
ODD = "-a b'c\"d$HOME`echo e`#f;目录"

HEADER = "#pragma once // 头文件\n__device__ int twice(int value);\n"
FUNCTION = '#include "twice.h"\n__device__ int twice(int value) { return 2 * value; } // 两倍\n'
# The repairs that softwarp-nvcc makes start on the line of the byte order mark.
PROGRAM = """__device__ int lane() { int n; asm("mov.u32 %0, %laneid;" : "=r"(n)); return n; }
#include <cstdio>
#include "twice.h"
#define SHOW(value) \\
  printf("%d 个\\n", value) /* 打印 */
__global__ void show() { SHOW(twice(21 + lane())); }
int main() { show << <1, 1 >> > (); return cudaDeviceSynchronize(); }
"""
ANSWER = "42 个\n"


def save(path: Path, text: str) -> None:
    """As an editor on Windows does."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")


class Paths(Case):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        save(cls.folder / ODD / "twice.h", HEADER)
        save(cls.folder / "twice.h", FUNCTION.split("\n", 1)[1])
        save(cls.folder / f"{ODD}.cu", PROGRAM)

    def test_run_takes_any_name(self) -> None:
        for name in [f"{ODD}.cu", "a,b.cu", "-it's 目录.CU"]:
            save(self.folder / name, PROGRAM)
            done = self.call(SOFTWARP, "run", "--", name)
            self.assertEqual((done.stdout, done.stderr), (ANSWER, ""), name)

    def test_findings_name_the_file(self) -> None:
        name = f"{ODD} stray.cu"
        kernel = "__global__ void k(int* p) { // 越界\n  p[1] = 1;\n}\n"
        main = "int main() { int* p; cudaMalloc(&p, 4); k<<<1, 1>>>(p); cudaFree(p); }"
        save(self.folder / name, kernel + main)
        for flag in ["-lineinfo", "-G"]:
            options = [f"--compile-flags={flag}", "--json=report.json"]
            self.call(SOFTWARP, "check", *options, "--", name, status=1)
            finding = json.loads((self.folder / "report.json").read_text())["findings"][0]
            place = finding["locations"][0]
            self.assertEqual((Path(place["file"]).name, place["line"]), (name, 2))

    def test_nvcc_is_not_given_a_name_that_its_shell_would_expand(self) -> None:
        done = self.call(SOFTWARP, "run", "--compiler=nvcc", "--", f"{ODD}.cu", status=2)
        self.assertIn("nvcc cannot take the path", done.stderr)

    def test_the_cache_takes_any_name(self) -> None:
        save(self.folder / "plain.cu", PROGRAM)
        command = ["run", "--engine=jit", "--cache-dir", ODD, "plain.cu"]
        self.assertEqual(self.call(SOFTWARP, *command).stdout, ANSWER)
        kept = {path: path.stat().st_ino for path in (self.folder / ODD).glob("programs/*")}
        self.assertEqual(self.call(SOFTWARP, *command).stdout, ANSWER)
        self.assertEqual([path.stat().st_ino for path in kept], list(kept.values()))
        self.assertEqual(len(kept), 2)
        self.assertTrue(list((self.folder / ODD).glob("kernels/*")))

    def test_run_needs_no_cache(self) -> None:
        done = self.call(SOFTWARP, "run", "--cache-dir=/dev/null/absent", "--", f"{ODD}.cu")
        self.assertEqual(done.stdout, ANSWER)

    def test_separate_compilation_takes_any_name(self) -> None:
        temporary = "./" + ODD.replace(";", ",")
        (self.folder / temporary).mkdir()

        def compile_with(*words: str) -> None:
            self.call(OWN_NVCC, "-arch=sm_90", *words, TMPDIR=temporary)

        main, part = f"./{ODD}/{ODD}.cu", f"./{ODD} part.cu"
        save(self.folder / main, PROGRAM)
        save(self.folder / part, FUNCTION.replace('"twice.h"', "<twice.h>"))
        compile_with("-dc", main, "-MMD")
        compile_with("-dc", part, "-I", ODD, "-o", f"{ODD}/part.o")
        compile_with("-lib", f"./{ODD}/part.o", "-o", f"{ODD}.a")
        quoted = ODD.replace('"', '\\"')
        save(self.folder / f"{ODD}.rsp", f'"./{quoted}.o"\n"./{quoted}.a"\n')
        compile_with("-dlink", f"@{ODD}.rsp", "-o", f"{ODD} link.o")
        compile_with("--options-file", f"{ODD}.rsp", f"./{ODD} link.o", "-o", f"{ODD}.out")

        self.assertEqual(self.call(SOFTWARP, "run", f"./{ODD}.out").stdout, ANSWER)
        rule = (self.folder / f"{ODD}.d").read_text()
        self.assertIn("-a\\ b'c\"d$$HOME`echo\\ e`\\#f;目录/twice.h", rule)
        report = self.call(SOFTWARP, "inspect", "--gpu=h100", "--json", "--", f"{ODD}.out").stdout
        self.assertEqual(json.loads(report)["files"][0]["path"], f"{ODD}.out")


if __name__ == "__main__":
    unittest.main()

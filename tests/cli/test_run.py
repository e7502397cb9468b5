"""`softwarp run`: its options, its way into a program, and FILE.cu."""

import os
import pty
import re
import signal
import subprocess
import unittest

from harness import EXAMPLES, NVCC, OWN_NVCC, PROGRAMS, SOFTWARP, TOOLKIT, Case


class Options(Case):
    def test_the_program_keeps_its_arguments_status_and_signal(self) -> None:
        done = self.call(SOFTWARP, "run", "echo", "[1,2]", "--gpu", "--", "")
        self.assertEqual(done.stdout, "[1,2] --gpu -- \n")
        self.call(SOFTWARP, "run", "--", "sh", "-c", "exit 7", status=7)
        self.call(SOFTWARP, "run", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
        self.call(SOFTWARP, "run", "./absent", status=127)

    def test_an_option_beats_its_variable(self) -> None:
        lines = self.call(
            SOFTWARP, "run", "--gpu=t4", "env", SOFTWARP_GPU="k40", SOFTWARP_MEMORY_LIMIT="1.5G"
        ).stdout.splitlines()
        self.assertIn("SOFTWARP_GPU=t4", lines)
        self.assertIn("SOFTWARP_MEMORY_LIMIT=1610612736", lines)

    def test_a_value_may_be_empty(self) -> None:
        done = self.call(SOFTWARP, "run", "--compile-flags", "", "--cache-dir=", "echo", "a=")
        self.assertEqual(done.stdout, "a=\n")

    def test_bad_values_are_named(self) -> None:
        for option in ["gpu", "gpus", "engine", "threads", "driver", "timeout", "memory-limit"]:
            done = self.call(SOFTWARP, "run", f"--{option}", "-1x", "true", status=2)
            self.assertIn("'-1x'", done.stderr)
        self.assertIn("--gpuu", self.call(SOFTWARP, "run", "--gpuu", "true", status=2).stderr)

    def test_completion(self) -> None:
        script = (
            'source <("$0" completion); COMP_WORDS=(softwarp run --gpu rtx509); COMP_CWORD=3; '
            "_softwarp; echo ${COMPREPLY[*]}"
        )
        self.assertEqual(self.call("bash", "-c", script, SOFTWARP).stdout, "rtx5090\n")

    def test_each_command_has_examples_of_its_own_options(self) -> None:
        commands = re.findall(r"^  ([a-z]+)  ", self.call(SOFTWARP, "--help").stdout, re.MULTILINE)
        self.assertIn("doctor", commands)
        for command in commands:
            options, examples = self.call(SOFTWARP, command, "--help").stdout.split("Examples:")
            self.assertIn(f"softwarp {command}", examples)
            for option in re.findall(r" (--[a-z-]+)", examples):
                self.assertIn(f"  {option} ", options)
        self.assertRegex(self.call(SOFTWARP, "--version").stdout, r"^Softwarp \d+\.\d+\.\d+\n$")

    def test_colour_is_for_terminals(self) -> None:
        def has_colour(**variables: str) -> bool:
            screen, terminal = pty.openpty()
            subprocess.run([SOFTWARP, "doctor"], stdout=terminal, env=variables, check=False)
            os.close(terminal)
            with open(screen, "rb", buffering=0) as output:
                return b"\x1b[" in output.read(4096)

        self.assertTrue(has_colour(TERM="xterm"))
        self.assertFalse(has_colour(TERM="xterm", NO_COLOR="1"))
        self.assertFalse(has_colour(TERM="dumb"))

    def test_a_full_disk_is_an_error(self) -> None:
        done = self.call("sh", "-c", '"$0" gencode t4 > /dev/full', SOFTWARP, status=2)
        self.assertIn("No space left", done.stderr)


class WaysIn(Case):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.call(NVCC, "-c", "-Xcompiler=-fPIC", PROGRAMS / "answer.cu", "-o", "answer.o")

    def link(self, *words: str) -> None:
        self.call("gcc", *words, f"-L{TOOLKIT}/lib64", "-lstdc++")

    def output_of(self, *words: str, **variables: str) -> str:
        self.link(str(PROGRAMS / "call.c"), *words)
        done = self.call(SOFTWARP, "run", "./a.out", status=0, **variables)
        return done.stdout + done.stderr

    def test_static_runtime(self) -> None:
        for flag in ["-no-pie", "-pg", "-fsanitize=address"]:
            self.assertEqual(self.output_of("answer.o", "-lcudart_static", flag), "42\n", flag)

    def test_static_runtime_in_a_library(self) -> None:
        self.link("-shared", "answer.o", "-lcudart_static", "-o", "libanswer.so")
        self.assertEqual(self.output_of("./libanswer.so"), "42\n")
        self.link(str(PROGRAMS / "load.c"))
        self.assertEqual(self.call(SOFTWARP, "run", "./a.out", "./libanswer.so").stdout, "42\n42\n")

    def test_rpath_to_nvidias_runtime(self) -> None:
        rpath = f"-Wl,--disable-new-dtags,-rpath,{TOOLKIT}/lib64"
        self.assertEqual(self.output_of("answer.o", "-lcudart", rpath), "42\n")

    def test_the_users_preload_stays(self) -> None:
        (self.folder / "hello.c").write_text(
            "#include <stdio.h>\n"
            '__attribute__((destructor)) static void bye(void) { puts("bye"); }\n'
        )
        self.link("-shared", "-fPIC", "hello.c", "-o", "hello.so")
        output = self.output_of("answer.o", "-lcudart_static", LD_PRELOAD="./hello.so")
        self.assertEqual(output, "42\nbye\n")

    def test_a_stripped_runtime_is_told_the_flag(self) -> None:
        self.assertIn("--cudart shared", self.output_of("answer.o", "-lcudart_static", "-s"))


class Sources(Case):
    def test_only_what_cuda_has_dropped_goes_to_the_other_compiler(self) -> None:
        (self.folder / "old.cu").write_text("int main() { return cudaThreadSynchronize() + 7; }")
        said = self.call(SOFTWARP, "run", "old.cu", status=7).stderr
        self.assertIn("use cudaDeviceSynchronize", said)
        (self.folder / "new.cu").write_text("int main() { [] __device__ {}; }")
        self.assertIn("extended-lambda", self.call(SOFTWARP, "run", "new.cu", status=2).stderr)

    def test_a_program_is_kept_until_a_header_changes(self) -> None:
        source = (
            '\ufeff#include "my value.h" // 注释\r\nint main(int n, char**) { return V + n; }\r\n'
        )
        (self.folder / "it's.cu").write_text(source)
        header = self.folder / "my value.h"
        header.write_text("#warning compiled\n#define V 10\n")
        self.assertIn("compiled", self.call(SOFTWARP, "run", "it's.cu", status=11).stderr)
        self.assertEqual(self.call(SOFTWARP, "run", "it's.cu", "x", status=12).stderr, "")
        header.write_text("#error broken\n")
        self.assertIn("broken", self.call(SOFTWARP, "run", "it's.cu", status=2).stderr)

    def test_a_program_follows_the_files_in_its_flags(self) -> None:
        def write(name: str, text: str) -> None:
            (self.folder / name).write_text(text + "\n")

        def make_library(value: int) -> None:
            write("stored.cpp", f"int stored = {value};")
            self.call(OWN_NVCC, "-lib", "stored.cpp", "-o", "libstored.a")

        def expect(status: int) -> None:
            flags = ["--compiler=softwarp-nvcc", "--compile-flags=second.cpp -L. -lstored"]
            self.call(SOFTWARP, "run", *flags, "first.cu", status=status)

        write("first.cu", '#include "v.h"\nint more();\nint main() { return V + more(); }')
        write("second.cpp", "extern int stored;\nint more() { return stored; }")
        write("v.h", "#define V 1")
        make_library(10)
        expect(11)
        write("v.h", "#define V 2")
        expect(12)
        make_library(20)
        expect(22)

    def test_a_target_that_nvcc_lacks(self) -> None:
        done = self.call(SOFTWARP, "run", "--gpu", "k40", EXAMPLES / "device_query.cu")
        self.assertIn("Tesla K40m", done.stdout)

    def test_examples(self) -> None:
        answers = {
            "add_one": "1 11 21 31 41 51 61 71",
            "vector_add": ": 0 wrong",
            "matmul_tiled": ": 0 wrong",
            "reduction": "sum is 49500000,",
            "bandwidth": "device to device",
        }
        for name, answer in answers.items():
            self.assertIn(answer, self.call(SOFTWARP, "run", EXAMPLES / f"{name}.cu").stdout)


if __name__ == "__main__":
    unittest.main()

#!/usr/bin/env python3
"""Use the compute-sanitizer of `softwarp run` as scripts and CTest do."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "conformance"))

from run import build  # noqa: E402

SOFTWARP, NVCC, BUILD_DIR = sys.argv[1:4]


def scenario(source: str, name: str) -> list[str]:
    Path(BUILD_DIR).mkdir(parents=True, exist_ok=True)
    return [str(build(HERE / source, [NVCC, "-lineinfo", "-g"], Path(BUILD_DIR))), name]


class SanitizerTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(suffix=" 报告")))

    def run_under_softwarp(self, *words: str) -> subprocess.CompletedProcess[str]:
        command = [SOFTWARP, "run", "--", *words]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, cwd=self.folder)

    def summary(self, *words: str) -> tuple[int, str]:
        done = self.run_under_softwarp("compute-sanitizer", *words)
        return done.returncode, done.stdout.splitlines()[-1].removeprefix("========= ")

    def test_each_tool_reports_its_own_kinds(self) -> None:
        race = scenario("on_host.cu", "streams_store")
        self.assertEqual(self.summary(*race), (0, "ERROR SUMMARY: 0 errors"))
        self.assertEqual(
            self.summary("--tool=racecheck", "--error-exitcode", "7", *race),
            (7, "RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)"),
        )
        unwritten = scenario("on_host.cu", "copy_of_nothing")
        self.assertEqual(self.summary("--tool", "initcheck", *unwritten)[1][-7:], "1 error")

    def test_leaks_count_only_when_asked_for(self) -> None:
        leak = scenario("on_host.cu", "pinned_leak")
        self.assertEqual(self.summary(*leak)[1], "ERROR SUMMARY: 0 errors")
        done = self.run_under_softwarp("compute-sanitizer", "--leak-check", "full", *leak)
        self.assertIn("LEAK SUMMARY: 8192 bytes leaked in 1 allocations\n", done.stdout)

    def test_kernel_filters(self) -> None:
        race = ["--error-exitcode=1", *scenario("on_host.cu", "event_too_early")]
        for option, status in [
            ("--kernel-name=kns=fill,kns=twice", 1),
            ("--kernel-name=regex=^_Z[0-9](fill|twice)", 1),
            ("--kernel-name=kne=fill", 0),
            ("--kernel-name-exclude=kne=_Z4fillPii", 0),
            ("-c2", 1),
            ("-c1", 0),
            ("--launch-skip=1", 0),
        ]:
            with self.subTest(option):
                self.assertEqual(self.summary("--tool=racecheck", option, *race)[0], status)

    def test_a_program_without_cuda(self) -> None:
        self.assertEqual(self.summary("true")[0], 255)
        self.assertEqual(self.summary("--require-cuda-init", "no", "sh", "-c", "exit 3")[0], 3)

    def test_bad_options_stop_before_the_run(self) -> None:
        for option in ["--tool=lint", "--xml", "--colour", "--kernel-name=fill", "--log-file=%z"]:
            done = self.run_under_softwarp("compute-sanitizer", option, "echo", "ran")
            self.assertEqual((done.returncode, done.stdout), (2, ""), option)

    def test_ctest_counts_each_finding_once(self) -> None:
        program = scenario("on_host.cu", "")[0]
        lines = ["cmake_minimum_required(VERSION 3.20)", "project(p NONE)", "include(CTest)"]
        lines.insert(2, "find_program(MEMORYCHECK_COMMAND compute-sanitizer)")
        for name in ["address_not_reused", "pinned_leak", "graph_has_edge"]:
            lines.append(f'add_test(NAME {name} COMMAND "{program}" {name})')
        (self.folder / "CMakeLists.txt").write_text("\n".join(lines))
        self.run_under_softwarp("cmake", "-G", "Ninja", "-B", "out")
        done = self.run_under_softwarp("ctest", "--test-dir", "out", "-T", "memcheck")
        results = done.stdout.partition("Memory checking results:\n")[2]
        self.assertEqual(set(results.splitlines()), {"Memory leak - 1", "Use-after-free - 1"})


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[4:]])

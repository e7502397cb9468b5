"""A library's call is work in a stream: range-checked, and seen by `check` and `profile`."""

import json
import unittest
from pathlib import Path

from harness import NVCC, SOFTWARP, Case

SOURCE = Path(__file__).resolve().parent / "mistakes.cu"


class Observers(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.call(NVCC, SOURCE, "-g", "-lineinfo", "-lcublas", "-lcusolver", "-o", "mistakes")

    def report(self, command, name, status=0):
        words = [SOFTWARP, command, "--json", "report.json", "./mistakes", name]
        return self.call(*words, status=status), json.loads(
            (self.folder / "report.json").read_text()
        )

    def test_each_mistake_is_found_at_the_callers_line(self):
        lines = SOURCE.read_text().splitlines()
        for name, kind, mark in [
            ("leading_dimension", "out-of-bounds", "product"),
            ("unwritten_c", "uninitialized", "product"),
            ("unwritten_triangle", "uninitialized", "product"),
            ("race", "race", "product"),
            ("short_member", "out-of-bounds", "batch"),
        ]:
            with self.subTest(name):
                done, report = self.report("check", name, status=1)
                self.assertIn(kind, [finding["kind"] for finding in report["findings"]])
                line = next(i for i, text in enumerate(lines, 1) if f"<- {mark}" in text)
                self.assertIn(f"mistakes.cu:{line}", done.stderr)
                self.assertIn("cublasSgemm", done.stderr)

    def test_correct_use_has_no_finding(self):
        done, report = self.report("check", "correct")
        # The solve undoes one factor of the square, and leaves A.
        self.assertEqual((done.stdout, report["findings"]), ("23.83 cudaSuccess\n", []))

    def test_host_memory_faults_as_on_the_gpu(self):
        done = self.call(SOFTWARP, "run", "./mistakes", "host_pointer")
        self.assertEqual(done.stdout, "cudaErrorIllegalAddress\n")
        self.assertIn("cublasSgemm", done.stderr)

    def test_the_profile_has_each_call(self):
        names = {call["function"] for call in self.report("profile", "correct")[1]["library_calls"]}
        wanted = {"cusolverDnSpotrf", "cublasSgemm_v2", "cusolverDnSpotrs", "cublasSnrm2_v2"}
        self.assertEqual(names, wanted)


if __name__ == "__main__":
    unittest.main()

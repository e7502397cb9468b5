"""cuRAND, cuFFT and cuSPARSE declare what they touch, and follow no wrong index."""

import json
import unittest
from pathlib import Path

from harness import NVCC, SOFTWARP, Case

SOURCE = Path(__file__).resolve().parent / "operands.cpp"


class Operands(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.call(NVCC, SOURCE, "-g", "-lcurand", "-lcufft", "-lcusparse", "-o", "operands")

    def check(self, name, status):
        done = self.call(SOFTWARP, "check", "--json", "a.json", "./operands", name, status=status)
        findings = json.loads((self.folder / "a.json").read_text())["findings"]
        return done, [finding["kind"] for finding in findings]

    def test_correct_use_has_no_finding(self):
        done, kinds = self.check("correct", 0)
        self.assertEqual((done.stdout, kinds), ("cudaSuccess 1\n", []))

    def test_each_mistake_is_found_at_the_callers_line(self):
        lines = SOURCE.read_text().splitlines()
        for name, kind, mark in [
            ("no_padding", "out-of-bounds", "transform"),
            ("unwritten", "uninitialized", "transform"),
            ("race", "race", "transform"),
            ("unwritten_y", "uninitialized", "product"),
        ]:
            with self.subTest(name):
                done, kinds = self.check(name, 1)
                self.assertIn(kind, kinds)
                line = next(i for i, text in enumerate(lines, 1) if f"<- {mark}" in text)
                self.assertIn(f"operands.cpp:{line}", done.stderr)

    def test_a_product_with_too_many_entries_is_refused_before_it_fills_memory(self):
        self.assertEqual(self.call(SOFTWARP, "run", "./operands", "outer").stdout, "0 11\n")

    def test_an_index_outside_the_matrix_is_a_fault(self):
        done = self.call(SOFTWARP, "run", "./operands", "wrong_index")
        self.assertEqual(done.stdout, "cudaErrorIllegalAddress 0\n")
        self.assertIn("the index 66, counted from 0, in a dimension of 66", done.stderr)


if __name__ == "__main__":
    unittest.main()

"""`check` and `profile` see what operators read and write, and say what they have not seen."""

import json
import sys
import unittest
from pathlib import Path

from harness import SOFTWARP, Case

SOURCE = Path(__file__).resolve().parent / "programs/mistakes.py"


class Tools(Case):
    def report(self, command, *words, status=0):
        start = [SOFTWARP, command, "--json", "report.json", "--", sys.executable, SOURCE]
        done = self.call(*start, *words, status=status)
        self.assertEqual(done.stdout, "4.0\n131072.0\n")
        return done, json.loads((self.folder / "report.json").read_text())

    def test_only_the_mistakes_are_found_and_at_their_lines(self):
        done, report = self.report("check", "wrong", status=1)
        marked = [
            (line.partition("# <- ")[2], number)
            for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
            if "# <- " in line
        ]
        self.assertEqual(
            [each["kind"] for each in report["findings"]], [kind for kind, _ in marked]
        )
        for _, number in marked:
            self.assertIn(f"mistakes.py:{number}", done.stderr)
        self.assertIn("only the reads and writes were seen", " ".join(done.stderr.split()))

    def test_the_profile_has_the_operators(self):
        done, report = self.report("profile")
        names = {call["function"] for call in report["library_calls"]}
        self.assertLessEqual({"aten::mm", "aten::cudnn_convolution", "aten::native_dropout"}, names)
        self.assertIn("not examined", done.stdout + done.stderr)

    def test_own_kernels_are_not_replaced_when_asked_for(self):
        script = "import torch; torch.ones(1, device='cuda')"
        command = SOFTWARP, "run", "--gpu", "h100", "--", sys.executable, "-c", script
        done = self.call(*command, status=1, SOFTWARP_TORCH="kernels")
        self.assertIn("no kernel image", done.stderr)


if __name__ == "__main__":
    unittest.main()

"""CUDA source that is put together from strings gets the lines of those strings."""

import os
import re
import sys
import unittest
from pathlib import Path

from fixture import PACKAGE_PATH, Scripts

sys.path.insert(0, PACKAGE_PATH)
from softwarp.clients.source_lines import with_origins  # noqa: E402

SIZE = 32
WHOLE = r"""
__global__ void first(int* p) {
  p[0] = 1;
}"""
FILLED_IN = f"""\
__global__ void second(int* p) {{
  p[1] = 2;
  p[{SIZE}] = 3;
  p[2] = 4;
}}"""
JOINED = (
    "__global__ void third(int* p) {\n"  #
    "  p[3] = 5;\n"
    "}"
)
OPERATION = "z = x * y + 6"


class Origins(Scripts):
    def origin_of(self, text, source):
        """The text of the line that a compiler would name for the one with `text`."""
        file, number = "", 1
        for line in with_origins(source, self.folder).split("\n"):
            if directive := re.fullmatch(r'#line (\d+) "(.*)"', line):
                file, number = directive[2], int(directive[1])
            elif text in line:
                return Path(file), Path(file).read_text().split("\n")[number - 1]
            else:
                number += 1
        raise AssertionError(f"{text} is lost")

    def test_literals_keep_their_lines(self):
        generated = "\n".join(["{", f"    {OPERATION};", "}"])
        for source, value in [(WHOLE, 1), (FILLED_IN, 2), (FILLED_IN, 3), (JOINED, 5)]:
            file, line = self.origin_of(f"= {value};", "// header\n" + source)
            self.assertTrue(os.path.samefile(file, __file__))
            self.assertIn(f"= {value};", line)
        self.assertTrue(self.origin_of("+ 6", generated)[1].startswith("OPERATION"))

    def test_other_lines_are_kept_in_a_copy(self):
        statement = f"q[{SIZE}] = 7;"
        file, line = self.origin_of(statement, f"{WHOLE}\n\n{statement}")
        self.assertEqual((file.parent, line), (self.folder, statement))


if __name__ == "__main__":
    unittest.main()

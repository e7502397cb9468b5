"""docs/libraries.md lists the libraries and exactly the functions that they lack."""

import fnmatch
import re
import subprocess
import unittest
from pathlib import Path

from harness import BUILD, TOOLKIT

ROOT = Path(__file__).resolve().parents[2]
LIBRARIES = BUILD / "lib/softwarp"
PAGE = (ROOT / "docs/libraries.md").read_text()
NAMES = sorted(path.stem for path in (ROOT / "src/libraries/exports").glob("*.txt"))


def exports(library):
    table = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    rows = [line.split() for line in table.splitlines()]
    return {name.split("@")[0] for _, kind, name in rows if kind != "A"}


def section(title):
    return PAGE.split(f"\n## {title}\n")[1].split("\n## ")[0]


class Page(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.public = {name: exports(LIBRARIES / f"lib{name}.so") for name in NAMES}
        stand_ins = [LIBRARIES / f"lib{name}.so" for name in NAMES]
        needs = subprocess.check_output(["readelf", "--dynamic", *stand_ins], text=True)
        ours = set(re.findall(r"libsoftwarp_\w+\.so", needs)) - {"libsoftwarp_core.so"}
        cls.symbols = set().union(*(exports(LIBRARIES / name) for name in ours))
        cls.defined = {re.sub(r"^softwarp_|_so\d+$", "", symbol) for symbol in cls.symbols}

    def test_each_file_is_in_the_table(self):
        files = {path.name for name in NAMES for path in LIBRARIES.glob(f"lib{name}.so.*")}
        listed = set()
        for stem, versions in re.findall(
            r"`(lib\w+\.so)` \| ([\d, ]+) \|", section("What is there")
        ):
            listed |= {f"{stem}.{version}" for version in versions.split(", ")}
        self.assertEqual(listed, files)

    def test_the_missing_functions_are_listed(self):
        refusing = re.findall(r"`lib(\w+)\.so` .* \| Every call fails", section("What is there"))
        public = set().union(*(self.public[name] for name in NAMES if name not in refusing))
        rows = [line for line in section("What is missing").splitlines() if line.startswith("|")]
        listed = set()
        for pattern in re.findall(r"`([^`]+)`", "\n".join(rows)):
            names = fnmatch.filter(public, pattern)
            self.assertTrue(names, f"{pattern} names no function")
            listed.update(names)
        self.assertEqual(sorted(public - self.defined - listed), [], "missing, but not listed")
        self.assertEqual(sorted(listed & self.defined), [], "listed, but implemented")

    def test_nothing_is_exported_but_entries_with_public_names(self):
        self.assertEqual([name for name in self.symbols if not name.startswith("softwarp_")], [])
        self.assertEqual(self.defined - set().union(*self.public.values()), set())

    def test_the_toolkits_cublas_has_no_public_function_that_we_lack(self):
        declared = set(re.findall(r"\w+", (TOOLKIT / "include/cublas_api.h").read_text()))
        theirs = exports(next(TOOLKIT.glob("lib*/libcublas.so.13"))) & declared
        self.assertEqual(theirs - self.public["cublas"], set())


if __name__ == "__main__":
    unittest.main()

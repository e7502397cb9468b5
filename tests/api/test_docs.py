"""docs/api.md lists exactly the functions that are missing, and nothing else is exported."""

import fnmatch
import re
import subprocess
import unittest
from pathlib import Path

from harness import BUILD, TOOLKIT

LIBRARIES = BUILD / "lib/softwarp"
PAGE = Path(__file__).resolve().parents[2] / "docs/api.md"


def exports(library: Path) -> set[str]:
    table = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    rows = [line.split() for line in table.splitlines()]
    return {name.split("@")[0] for _, kind, name in rows if kind != "A"}


def functions(library: str) -> set[str]:
    return {re.sub(r"_pt(sz|ds)$", "", name) for name in exports(LIBRARIES / library)}


class Exports(unittest.TestCase):
    def setUp(self) -> None:
        self.core = exports(LIBRARIES / "libsoftwarp_core.so")
        current = functions("libcuda.so.1") | functions("libcudart.so.13")
        older = functions("libcudart.so.12")
        self.public = current | older
        self.missing = {name for name in current if f"softwarp_{name}" not in self.core} | {
            name
            for name in older
            if not {f"softwarp_{name}", f"softwarp_{name}_cuda12"} & self.core
        }

    def test_the_page_lists_what_is_missing(self) -> None:
        section = PAGE.read_text().split("## What is missing")[1].split("\n## ")[0]
        rows = "\n".join(line for line in section.splitlines() if line.startswith("|"))
        listed: set[str] = set()
        for pattern in re.findall(r"`([^`]+)`", rows):
            names = fnmatch.filter(self.public, pattern)
            self.assertTrue(names, f"{pattern} names no function")
            listed.update(names)
        self.assertEqual(sorted(self.missing - listed), [], "missing, but not listed")
        self.assertEqual(sorted(listed - self.missing), [], "listed, but implemented")

    def test_every_entry_point_has_a_public_name(self) -> None:
        own = ("softwarp_", "_ZN8softwarp", "_ZNK8softwarp")  # the C++ ones serve the libraries
        self.assertEqual([name for name in self.core if not name.startswith(own)], [])
        declared = {re.sub(r"^softwarp_|_cuda12$", "", name) for name in self.core}
        self.assertEqual({name for name in declared if "cu" in name[:4]} - self.public, set())

    def test_the_toolkits_runtime_has_no_symbol_that_we_lack(self) -> None:
        theirs = exports(next(TOOLKIT.glob("lib*/libcudart.so.13")))
        self.assertEqual(theirs - exports(LIBRARIES / "libcudart.so.13"), set())


if __name__ == "__main__":
    unittest.main()

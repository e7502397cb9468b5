"""An installed tree works after it has been moved, and uses nothing of the build tree."""

import os
import unittest

from harness import BUILD, EXAMPLES, Case


class Installed(Case):
    def test_a_moved_tree(self) -> None:
        self.call("cmake", "--install", BUILD, "--prefix", self.folder / "first")
        programs = (self.folder / "first").rename(self.folder / "second") / "bin"
        self.call(programs / "softwarp-nvcc", EXAMPLES / "add_one.cu")
        for command in [["run", "--engine", "jit"], ["check"], ["profile"]]:
            done = self.call(programs / "softwarp", *command, "./a.out", LD_DEBUG="libs")
            self.assertIn("1 11 21 31", done.stdout)
            self.assertIn("second/lib/softwarp/libcudart.so.13", done.stderr)
            self.assertNotIn(f"{BUILD}/lib/", done.stderr)

    def test_building_asks_for_none_of_the_tests_packages(self) -> None:
        # A system on which nothing is installed, and nothing can be.
        for name in ["dpkg-query", "apt-get", "sudo"]:
            (self.folder / name).write_text("#!/bin/sh\n")
            (self.folder / name).chmod(0o755)
        script = EXAMPLES.parent / "cmake/install-packages"
        path = f"{self.folder}:{os.defpath}"
        wanted = self.call(script, "build", PATH=path).stderr.split()
        self.assertIn("clang-22", wanted)
        self.assertFalse({"chromium", "clang-tidy-22", "libgtest-dev"} & set(wanted))
        self.assertIn("chromium", self.call(script, "test", PATH=path).stderr)


if __name__ == "__main__":
    unittest.main()

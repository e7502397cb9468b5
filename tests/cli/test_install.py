"""An installed tree works after it has been moved, and uses nothing of the build tree."""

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


if __name__ == "__main__":
    unittest.main()

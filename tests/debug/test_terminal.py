"""softwarp debug at a terminal, with the keys that a person presses."""

import os
import sys
import unittest

from programs import CLIENTS, FOLDER, HERE, SOFTWARP, line_of

sys.path.insert(0, str(CLIENTS))
import pexpect  # noqa: E402

UP, LEFT, CONTROL_C, CONTROL_D = "\x1b[A", "\x1b[D", "\x03", "\x04"


class Terminal(unittest.TestCase):
    def open(self, program: str, *arguments: str) -> None:
        self.terminal = pexpect.spawn(
            str(SOFTWARP),
            ["debug", str(FOLDER / program), *arguments],
            cwd=HERE,
            env={**os.environ, "TERM": "xterm"},
            encoding="utf-8",
            dimensions=(50, 200),
            timeout=300,
        )
        self.addCleanup(self.terminal.close, force=True)
        self.answer()

    def answer(self) -> str:
        self.terminal.expect(r"\n\(softwarp\) ")
        return str(self.terminal.before).replace("\r", "") + "\n"

    def type(self, keys: str) -> str:
        self.terminal.send(keys + "\r")
        return self.answer()

    def test_from_a_wrong_result_back_to_its_store(self) -> None:
        self.open("product")
        add = line_of("product.cu", "add")
        self.type(f"break product.cu:{add} if row == 9 && column == 2 && k == 3")
        self.assertIn("block (0,1,0), thread (2,1,0)", self.type("run"))
        variables = self.type("info locals")
        for line in ["k = 3", "t = 0", "row = 9", "sum = 290"]:
            self.assertIn(f"\n{line}\n", variables)
        rows = [", ".join(str(32 * row + at) for at in range(8)) for row in range(8, 16)]
        self.assertIn("$1 = {{" + "}, {".join(rows) + "}}\n", self.type("print left"))

        self.type("delete")
        self.assertIn("The launch is at its end", self.type("finish"))
        self.assertIn("$2 = {36, -682, 38}", self.type("p c[36]@3"))
        self.type("watch c[37]")
        stop = self.type("reverse-continue")
        self.assertIn("Written by block (1,2,0), thread (2,5,0)", stop)
        self.assertIn("// stray", stop)
        self.assertIn("$3 = 37", self.type("p c[37]"))
        self.type("reverse-step")
        self.assertIn("// test", self.type(""))

        self.terminal.send(CONTROL_D)
        self.terminal.expect(pexpect.EOF)
        self.assertEqual(self.terminal.wait(), 0)

    def test_editing_history_and_completion(self) -> None:
        self.open("product")
        self.assertIn("$1 = 42", self.type("print 6 * 7"))
        self.assertIn("$2 = 102", self.type(UP + LEFT + "1"))
        self.type(f"tbreak {line_of('product.cu', 'stray')}")
        self.type("run")
        self.assertIn("$3 = 10", self.type("p colu\t"))
        self.assertIn("#0  multiply", self.type("backt\t"))
        self.terminal.send("half a line")
        self.terminal.expect_exact("half a line")
        self.terminal.send(CONTROL_C)
        self.assertIn("Quit", self.answer())
        self.assertIn("$4 = 21", self.type("p row"))

    def test_control_c_stops_a_kernel_that_does_not_end(self) -> None:
        self.open("scenes", "endless")
        self.terminal.send("run\r")
        self.terminal.expect_exact("launching")
        self.terminal.send(CONTROL_C)
        stop = self.answer()
        if "in host code" in stop:
            stop = self.type("continue")
        self.assertIn("Interrupted", stop)
        self.assertIn("$1 = 1", self.type("p x % 2"))


if __name__ == "__main__":
    unittest.main()

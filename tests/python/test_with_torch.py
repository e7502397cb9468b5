"""PyTorch and Triton with activate(), the plug-in and the checker's view of the pool."""

import re
import sys
import unittest

from fixture import PACKAGE_PATH, Scripts, line_of
from harness import SOFTWARP

SUITE = """
import torch, triton, triton.language as tl

@triton.jit
def add_one(x, y, n, MASKED: tl.constexpr):
    i = tl.arange(0, 128)
    value = tl.load(x + i, mask=i < n, other=0) + 1
    if MASKED:
        tl.store(y + i, value, mask=i < n)
    else:
        tl.store(y + i, value)  # stores

x = torch.arange(100.0, device="cuda")

def attempt(masked):
    y = torch.empty_like(x)  # allocates
    add_one[(1,)](x, y, 100, masked)  # launches
    assert torch.equal(y, x + 1)

def test_masked(): attempt(True)
def test_graph():
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = x * 2 + 1
    graph.replay()
    assert y[3] == 7
def test_unmasked(): attempt(False)
def test_bad_index(): x[torch.tensor([100], device="cuda")].cpu()
def test_afterwards(): attempt(True)
"""


class WithTorch(Scripts):
    def test_a_missing_mask_fails_its_test_at_its_line(self):
        suite = self.write("test_suite.py", SUITE)
        command = [sys.executable, "-m", "pytest", "-p", "softwarp.pytest_plugin"]
        options = ["--softwarp=a100", "--softwarp-check"]
        output = self.call(*command, *options, status=1, PYTHONPATH=PACKAGE_PATH).stdout
        failed = re.findall(r"(?m)^(?:FAILED|ERROR) \S+::test_(\w+)", output)
        self.assertEqual(failed, ["unmasked", "bad_index"], output)
        self.assertRegex(output, r"out-of-bounds: [^_]* 400-byte")
        for role, comment in [("write", "stores"), ("launched", "launches")]:
            self.assertRegex(output, f"{role} at .*{line_of(suite, comment)}")
        self.assertIn(line_of(suite, "allocates"), output)

    def test_activate(self):
        text = """
            import softwarp
            softwarp.activate("t4")
            import torch
            print(torch.cuda.get_device_name(), torch.ones(3, device="cuda").sum().item())
        """
        done = self.call(sys.executable, self.write("active.py", text), PYTHONPATH=PACKAGE_PATH)
        self.assertEqual(done.stdout, "Tesla T4 3.0\n")

    def test_pools_are_no_leaks(self):
        text = "import torch\nx = torch.ones(9).pin_memory().cuda()\nprint((x @ x).item())"
        script = self.write("keeps.py", text)
        done = self.call(SOFTWARP, "check", "--ignore=nothing-checked", sys.executable, script)
        self.assertEqual(done.stdout, "9.0\n")


if __name__ == "__main__":
    unittest.main()

"""The pytest plug-in and the cell magic."""

import re
import sys
import unittest

from fixture import PACKAGE_PATH, SOURCE, WithKernels, line_of

SUITE = """
import subprocess, sys
import pytest
from kernels import *

shared = allocate(32)

def works():
    assert (launch(shared, 32), finish()) == (0, 0)

def test_first(): works()
def test_overrun(): launch(shared, 33)  # launches
def test_after_overrun(): works()
def test_same_overrun(): launch(shared, 33)
def test_unnoticed_fault(): launch(None, 1)
def test_after_fault(): works()
def test_expected_fault(): launch(None, 1); assert finish() == 700
def test_timeout(): launch_for_ever(shared); assert finish() == 0
def test_after_timeout(): works()
def test_child():
    child = "from kernels import *; launch(allocate(1), 2); finish()"
    subprocess.run([sys.executable, "-c", child])
@pytest.mark.xfail(strict=False)
def test_known(): launch(shared, 33)
def test_last(): works()
"""

FAULTS = {"unnoticed_fault", "timeout"}
FINDINGS = FAULTS | {"overrun", "same_overrun", "expected_fault", "child"}

NOTEBOOK = """
from IPython import InteractiveShell
from IPython.utils.capture import capture_output
shell = InteractiveShell.instance()
shell.run_cell("%load_ext softwarp")
program = '''#include <cstdio>
__global__ void k(int* p) {
  p[threadIdx.x] = 1;
}
int main(int, char** argv) {
  int* p;
  cudaMalloc(&p, 128);
  k<<<1, atoi(argv[1])>>>(p);
  std::printf("%s\\\\n", cudaGetErrorName(cudaFree(p)));
}'''
assert shell.run_cell("%%softwarp check -- 33\\n" + program).success
with capture_output(stdout=False) as shown:
    assert shell.run_cell("%%softwarp profile -- 32\\n" + program).success
print(shown.outputs[0].data["text/html"][:60])
shell.run_cell("%%softwarp run --gpu t4\\nimport kernels\\nprint('major', kernels.capability())")
assert not shell.run_cell("%%softwarp run\\nraise SystemExit(3)").success
"""


class Tools(WithKernels):
    def pytest(self, *options, status=1):
        self.suite = self.write("test_suite.py", SUITE)
        command = [sys.executable, "-m", "pytest", "-p", "softwarp.pytest_plugin", "-Werror"]
        done = self.call(*command, *options, status=status, PYTHONPATH=PACKAGE_PATH)
        return done.stdout + done.stderr

    def assert_failures(self, output, names):
        self.assertEqual(set(re.findall(r"(?m)^(?:FAILED|ERROR) \S+::test_(\w+)", output)), names)

    def test_a_fault_fails_only_its_own_test(self):
        output = self.pytest("--softwarp=t4", "--softwarp-timeout=3")
        self.assert_failures(output, FAULTS)
        self.assertIn("failed with cudaErrorIllegalAddress, and nothing waited", output)

    def test_a_finding_fails_the_test_that_caused_it(self):
        for workers in ["0", "2"]:
            options = ["--softwarp=h100", "--softwarp-check", "--softwarp-timeout=3"]
            output = self.pytest(*options, "-n", workers)
            self.assert_failures(output, FINDINGS)
            self.assertIn(line_of(SOURCE, "stores"), output)
            self.assertIn(f"launched at {line_of(self.suite, 'launches')}", output)
            self.assertIn("1 xfailed", output)
            self.assertIn("the kernels of 12 tests were checked", output)
            self.assertNotIn("findings are lost", output)

    def test_options(self):
        ignoring = "--softwarp-options=--ignore out-of-bounds"
        self.pytest("--softwarp-check", ignoring, "-k", "test_overrun", status=0)
        self.assertIn("t5", self.pytest("--softwarp=t5", status=4))

    def test_cells(self):
        script = self.write("notebook.py", NOTEBOOK)
        variables = {"PYTHONPATH": PACKAGE_PATH, "IPYTHONDIR": str(self.folder)}
        output = self.call(sys.executable, script, **variables).stdout
        self.assertIn("write at cell.cu:4, in k", output)
        self.assertIn('<iframe sandbox="allow-scripts" srcdoc="&lt;!', output)
        self.assertIn("major 7\n", output)


if __name__ == "__main__":
    unittest.main()

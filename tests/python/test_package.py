"""Python with no other package: scripts, activate(), and the lines that reports name."""

import json
import sys
import unittest

from fixture import PACKAGE_PATH, SOURCE, Scripts, WithKernels, line_of
from harness import NVCC, SOFTWARP


class Starting(Scripts):
    def test_a_script_gets_python_and_its_arguments(self):
        self.write("脚本.py", "import sys; print(sys.executable, sys.argv[1:])")
        done = self.call(SOFTWARP, "run", "脚本.py", "--gpu", SOFTWARP_PYTHON=sys.executable)
        self.assertEqual(done.stdout, f"{sys.executable} ['--gpu']\n")

    def test_a_script_keeps_its_own_interpreter(self):
        self.write("shell.py", "#!/bin/sh\necho $0").chmod(0o755)
        self.assertEqual(self.call(SOFTWARP, "run", "./shell.py").stdout, "./shell.py\n")

    def test_the_users_sitecustomize_still_runs(self):
        (self.folder / "site").mkdir()
        self.write("site/sitecustomize.py", "print('mine')")
        done = self.call(SOFTWARP, "run", sys.executable, "-c", "", PYTHONPATH="site")
        self.assertEqual((done.stdout, done.stderr), ("mine\n", ""))


class Running(WithKernels):
    def python(self, text, status=0):
        script = self.write("script.py", text)
        return self.call(sys.executable, script, status=status, PYTHONPATH=PACKAGE_PATH)

    def test_activate_reaches_what_is_loaded_before_and_after(self):
        activate = "import softwarp; softwarp.activate(gpu='t4', gpus=2)"
        use = "print(capability(), launch(allocate(32), 32), finish())"
        for order in [(activate, "from kernels import *"), ("from kernels import *", activate)]:
            done = self.python("\n".join([*order, use, activate]))
            self.assertEqual((done.stdout, done.stderr), ("7 0 0\n", ""))

    def test_activate_reaches_children(self):
        done = self.python("""
            import softwarp, subprocess, sys
            softwarp.activate("t4")
            subprocess.run([sys.executable, "-c", "import kernels; print(kernels.capability())"])
        """)
        self.assertEqual(done.stdout, "7\n")

    def test_activate_explains_itself(self):
        late = "import softwarp, kernels\nsoftwarp.activate()\nkernels.capability()\n"
        done = self.python(late + "softwarp.activate('t4')", status=1)
        self.assertRegex(done.stderr, "TooLateError: .* in use, so SOFTWARP_GPU cannot change")
        done = self.python("import softwarp; softwarp.activate('t5')", status=1)
        self.assertRegex(done.stderr, "ValueError: .*t5")

    def overrun(self):
        text = """
            from kernels import *
            def 启动(words):
                launch(words, 33)  # launches
            words = allocate(32)  # allocates
            启动(words)  # calls
            finish()
        """
        return self.write("溢出.py", text)

    def test_a_finding_names_the_cubins_lines_and_pythons(self):
        script = self.overrun()
        report = self.call(SOFTWARP, "check", "--ignore=leak", script.name, status=1).stderr
        self.assertIn(f"{line_of(SOURCE, 'stores')}, in fill", report)
        self.assertRegex(report, f"called from .*{line_of(SOURCE, 'inlines')}\n")
        self.assertIn(f"launched at {line_of(script, 'launches')}, in 启动", report)
        self.assertIn(f"called from {line_of(script, 'calls')}\n", report)
        self.assertIn(f"allocated at {line_of(script, 'allocates')}, in <module>", report)
        self.assertNotIn("compile with", report)

    def test_a_profile_names_the_launching_line(self):
        script = self.overrun()
        summary = self.call(SOFTWARP, "profile", "--json=p.json", script).stderr
        self.assertIn(f"launched   at {line_of(script, 'launches')}\n", summary)
        kernel = json.loads((self.folder / "p.json").read_text())["kernels"][0]
        self.assertEqual(kernel["launched_at"], {f"{self.folder}/{line_of(script, 'launches')}": 1})


class LinkedCubins(Scripts):
    def test_each_module_has_its_own_lines(self):
        callee = self.write("callee.cu", "\n\n__device__ void put(int* p) {\n  p[1] = 1; // bad\n}")
        caller = self.write(
            "caller.cu",
            """
            __device__ void put(int* p);
            __global__ void k(int* p) {
              p[0] = 2;
              put(p);  // calls
            }
            int main() {
              int* p;
              cudaMalloc(&p, 4);
              k<<<1, 1>>>(p);
              return cudaFree(p);
            }""",
        )
        flags = ["-rdc=true", "-lineinfo", "-gencode=arch=compute_90,code=sm_90"]
        self.call(NVCC, *flags, caller.name, callee.name)
        report = self.call(SOFTWARP, "check", "./a.out", status=1).stderr
        self.assertIn(f"write at {line_of(callee, 'bad')}", report)
        self.assertIn(f"called from {line_of(caller, 'calls')}", report)


if __name__ == "__main__":
    unittest.main()

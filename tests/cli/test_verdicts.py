"""A pass means that the work ran and was examined, and no command costs the user a file."""

import ctypes
import json
import os
import signal
import subprocess
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import NVCC, PROGRAMS, SOFTWARP, Case

FATES = PROGRAMS / "fates.cu"
WRITERS = [("check", "--json"), ("check", "--sarif")] + [
    ("profile", option) for option in ("--json", "--html", "--trace")
]


def line_of(text: str) -> int:
    return next(n for n, line in enumerate(FATES.read_text().splitlines(), 1) if text in line)


class Verdicts(Case):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.call(NVCC, "-arch=sm_90", "-lineinfo", "-g", FATES, "-o", "fates")

    def findings(self, *words: str, status: int = 1) -> Any:
        self.call(SOFTWARP, "check", "--json=r.json", "--sarif=r.sarif", *words, status=status)
        findings = json.loads((self.folder / "r.json").read_text())["findings"]
        results = json.loads((self.folder / "r.sarif").read_text())["runs"][0]["results"]
        self.assertEqual([r["ruleId"] for r in results], [f["kind"] for f in findings])
        return findings

    def kinds(self, *words: str, status: int = 1) -> list[str]:
        return [finding["kind"] for finding in self.findings(*words, status=status)]

    def test_a_kernel_that_did_not_end_fails_any_check(self) -> None:
        for fate, kind, line in [
            ("assert", "kernel-fault", "assert(*word"),
            ("trap", "kernel-fault", "__trap"),
            ("stray", "kernel-fault", "void second"),
            ("spin", "timeout", "spins<<<"),
            ("lack", "unsupported", "lacking<<<"),
            ("leave", "unfinished", "spins<<<"),
        ]:
            with self.subTest(fate):
                options = ["--kind=race", "--kernel=first"] + ["--timeout=0.2"] * (fate == "spin")
                findings = self.findings(*options, "./fates", fate)
                self.assertEqual({finding["kind"] for finding in findings}, {kind})
                lines = [place["line"] for f in findings for place in f["locations"]]
                self.assertIn(line_of(line), lines)

    def test_a_fault_is_one_finding(self) -> None:
        self.assertEqual(self.kinds("./fates", "stray"), ["out-of-bounds"])

    def test_a_check_of_no_kernel_fails(self) -> None:
        for words in [
            ["./fates", "skip"],
            ["env", "-i", "./fates", "assert"],
            ["--kernel=frist", "./fates", "end"],
        ]:
            self.assertEqual(self.kinds(*words), ["nothing-checked"])
        self.assertEqual(self.kinds("--ignore=nothing-checked", "true", status=0), [])
        self.assertEqual(self.kinds("./fates", "end", status=0), [])

    def test_work_left_undone_fails_the_baseline(self) -> None:
        self.call(SOFTWARP, "profile", "--json=old.json", "./fates", "end")
        gate = [str(SOFTWARP), "profile", "--threshold=1000", "--baseline"]
        self.call(*gate, "old.json", "./fates", "end")
        for fate, cause in [
            ("stray", "second: 1 of its launches did not run to the end"),
            ("vanish", "second is gone"),
            ("refuse", "refused launches 0 -> 1"),
            ("skip", "no kernel ran"),
        ]:
            self.assertIn(cause, self.call(*gate, "old.json", "./fates", fate, status=1).stderr)
        self.call(SOFTWARP, "profile", "--json=none.json", "true")
        self.call(*gate, "none.json", "true", status=1)

    def test_a_baseline_of_format_1_opens(self) -> None:
        gate = ["profile", "--threshold=1000", f"--baseline={PROGRAMS / 'fates-format-1.json'}"]
        self.call(SOFTWARP, *gate, "./fates", "end")
        self.assertIn("is gone", self.call(SOFTWARP, *gate, "./fates", "vanish", status=1).stderr)

    def test_the_hosts_use_of_a_device_pointer_is_explained(self) -> None:
        used, made = line_of("printf("), line_of("cudaMalloc(")
        said = self.call(SOFTWARP, "run", "./fates", "peek", status=-signal.SIGSEGV).stderr
        self.assertRegex(said, rf"fates.cu:{used} reads .* cudaMalloc at \S+fates.cu:{made}\b")
        finding = self.findings("./fates", "peek", status=-signal.SIGSEGV)[0]
        self.assertEqual(finding["kind"], "host-access")
        self.assertEqual([place["line"] for place in finding["locations"]], [used, made])


class Files(Case):
    def test_no_report_replaces_what_is_no_report(self) -> None:
        texts = {
            "kernel.cu": "int main() {}",
            "Makefile": "all:",
            "program.json": "#!/bin/sh",
            "input.json": "{}",
            "gpu.json": '{"base": "t4"}',
        }
        for name, text in texts.items():
            (self.folder / name).write_text(text)
        (self.folder / "link.json").symlink_to("kernel.cu")
        for command, option in WRITERS:
            for name in [*texts, "link.json"]:
                words = ["--gpu=gpu.json", option, name, "echo", "--data=./input.json"]
                done = self.call(SOFTWARP, command, *words, status=2)
                self.assertEqual(done.stdout, "")
                self.assertIn(f"would overwrite {name}", done.stderr)
        self.call(SOFTWARP, "probe", "--save", "kernel.cu", status=2)
        self.call(SOFTWARP, "check", "--json=same", "--sarif=./same", "true", status=2)
        self.assertEqual({name: (self.folder / name).read_text() for name in texts}, texts)

    def test_an_old_report_stays_until_the_program_has_run(self) -> None:
        old, kept = self.folder / "old.json", self.folder / "kept"
        for command, option in WRITERS:
            old.write_text("old")
            old.chmod(0o640)
            kept.hardlink_to(old)
            self.call(SOFTWARP, command, option, "old.json", "./mistyped", status=127)
            done = self.call(
                SOFTWARP, command, option, old, "sh", "-c", "cat old.*; false", status=1
            )
            self.assertEqual((done.stdout, kept.read_text()), ("old", "old"))
            self.assertNotEqual(old.read_text(), "old")
            self.assertEqual(old.stat().st_mode & 0o777, 0o640)
            # Under any name, a report may replace one of its kind.
            old.rename(kept)
            kept.with_suffix(".out").write_bytes(kept.read_bytes())
            self.call(SOFTWARP, command, option, "kept.out", "false", status=1)
            kept.unlink()

    def test_a_report_may_go_to_a_stream(self) -> None:
        script = '{ echo before; "$0" profile --json /dev/stdout true; } > log; cat log'
        self.assertRegex(self.call("sh", "-c", script, SOFTWARP).stdout, '^before\n{"command"')

    def test_small_mistakes_are_named(self) -> None:
        (self.folder / "wide.supp").write_text("race:k\r\n", encoding="utf-16")
        (self.folder / "wide.json").write_text('{"base": "t4"}', encoding="utf-16-le")
        (self.folder / "wide.Cu").write_text("int main() {}", encoding="utf-16")
        for words, status, cause in [
            (["check", "--suppressions=wide.supp", "true"], 2, "UTF-16"),
            (["profile", "--baseline=wide.json", "true"], 2, "UTF-16"),
            (["gpus", "wide.json"], 2, "UTF-16"),
            (["run", "wide.Cu"], 2, "UTF-16"),
            (["run", "--gpu=/dev/zero", "true"], 2, "zero bytes"),
            (["run", "--gpu=t4", "--gpu=h100", "true"], 2, "'t4' and 'h100'"),
        ]:
            self.assertIn(cause, self.call(SOFTWARP, *words, status=status).stderr)
        (self.folder / "GPU.JSON").write_text('{"base": "t4"}', encoding="utf-8-sig")
        self.assertIn("T4", self.call(SOFTWARP, "gpus", "GPU.JSON").stdout)

    def test_damaged_cache_entries_are_made_again(self) -> None:
        (self.folder / "k.cu").write_text(
            "__global__ void k() {}\nint main() { k<<<1, 1>>>(); return cudaDeviceSynchronize(); }"
        )
        command = ["run", "--compiler=softwarp-nvcc", "--engine=jit", "k.cu"]
        self.call(SOFTWARP, *command)
        entries = [path for path in (self.folder / "cache").glob("*/*") if path.is_file()]
        self.assertLessEqual({"headers", "programs", "kernels"}, {p.parent.name for p in entries})
        for path in entries:
            data = path.read_bytes()
            third = len(data) // 3
            path.write_bytes(data[:third] + b"\xff" * third + data[2 * third :])
        self.assertEqual(self.call(SOFTWARP, *command).stderr, "")


class Leftovers(Case):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        set_child_subreaper = 36
        ctypes.CDLL(None).prctl(set_child_subreaper, 1)

    def wait_for(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + 120
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def stop(self, words: list[str], number: int, whole_job: bool) -> None:
        """`words` starts a grandchild that writes its id to the file `id`, and then sleeps."""
        scratch, note = self.folder / "scratch", self.folder / "id"
        scratch.mkdir()
        variables = {"TMPDIR": str(scratch), "SOFTWARP_CACHE_DIR": str(self.folder / "cache")}
        with subprocess.Popen(
            [SOFTWARP, *words],
            cwd=self.folder,
            env={**os.environ, **variables},
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as command:
            self.wait_for(lambda: note.exists() and note.read_text())
            (os.killpg if whole_job else os.kill)(command.pid, number)
        self.assertEqual(command.returncode, -number)
        if number == signal.SIGKILL:
            os.wait()  # for the one process that cleans up
        self.assertRaises(ChildProcessError, os.waitpid, -1, os.WNOHANG)
        self.assertFalse(Path("/proc", note.read_text().strip()).exists())
        scratch.rmdir()
        note.unlink()

    def test_a_stopped_command_leaves_nothing(self) -> None:
        sleeper = self.folder.parent / "sleeper"
        sleeper.write_text("#!/bin/sh\nsh -c 'echo $$ > id; exec sleep 1000'\nexit 0\n")
        sleeper.chmod(0o755)
        (self.folder / "slow.cu").write_text("int main() {}")
        for words in [
            ["check", str(sleeper)],
            ["profile", str(sleeper)],
            ["run", "--compiler=nvcc", f"--compile-flags=-ccbin {sleeper}", "slow.cu"],
        ]:
            for number in [signal.SIGKILL, signal.SIGTERM]:
                for whole_job in [False, True]:
                    with self.subTest(words=words, signal=number, whole_job=whole_job):
                        self.stop(words, number, whole_job)


class Tools(Case):
    def test_thread_sanitizer_reports_only_the_programs_races(self) -> None:
        self.call(NVCC, "-arch=sm_90", "-Xcompiler=-fsanitize=thread", PROGRAMS / "callback.cu")
        # Its shadow memory does not fit every random layout.
        command = [str(SOFTWARP), "run", "--engine=jit", "setarch", "-R", "./a.out"]
        done = self.call(*command)
        self.assertEqual((done.stdout, done.stderr), ("2\n", ""))
        self.assertIn("global 'shared'", self.call(*command, "race", status=66).stderr)

    def test_valgrind_has_nothing_to_say(self) -> None:
        self.call(NVCC, "-arch=sm_90", PROGRAMS / "callback.cu")
        valgrind = ["valgrind", "--quiet", "--leak-check=full", "./a.out"]
        done = self.call(SOFTWARP, "run", "--engine=jit", *valgrind)
        self.assertEqual((done.stdout, done.stderr), ("2\n", ""))


if __name__ == "__main__":
    unittest.main()

#!/usr/bin/env python3
"""Run `softwarp check` on the scenarios (see scenario.h), and test its options and reports."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "conformance"))

from run import build  # noqa: E402

SOFTWARP, NVCC, BUILD_DIR = sys.argv[1:4]
# With the JIT, a launch of any size goes through the screen first.
ENGINES = ["--engine=interp", "--engine=jit"]


def program(name: str) -> str:
    Path(BUILD_DIR).mkdir(parents=True, exist_ok=True)
    return str(build(HERE / name, [NVCC, "-lineinfo", "-g"], Path(BUILD_DIR)))


def tally(report: Any) -> list[Any]:
    return [(f["kind"], f["count"], f["locations"]) for f in report["findings"]]


class CheckTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(suffix=" 报告")))

    def check(self, *words: str) -> tuple[subprocess.CompletedProcess[str], Any]:
        path = self.folder / "report.json"
        command = [SOFTWARP, "check", "--gpus", "2", "--json", str(path), *words]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=HERE)
        return done, json.loads(path.read_text() or "{}") if path.exists() else {}

    def kinds(self, *words: str) -> list[str]:
        return [finding["kind"] for finding in self.check(*words)[1]["findings"]]

    def three_programs(self) -> list[str]:
        host, kernels = shlex.quote(program("on_host.cu")), shlex.quote(program("in_kernels.cu"))
        script = f"{host} pinned_leak; {host} pinned_leak & {kernels} atomic_scope_too_narrow; wait"
        return ["--", "sh", "-c", script]

    def test_scenarios(self) -> None:
        for source in sorted(HERE.glob("*.cu")):
            text = source.read_text()
            cases = re.findall(r"^// expect: (\S+)\nSCENARIO\((\w+)\)", text, re.MULTILINE)
            self.assertEqual(len(cases), text.count("\nSCENARIO("))
            for kind, name in cases:
                for engine in ENGINES:
                    with self.subTest(name, engine=engine):
                        self.judge(source, kind, name, engine)

    def judge(self, source: Path, kind: str, name: str, engine: str) -> None:
        gpu = re.findall(r"^// softwarp: (\S+)$", source.read_text(), re.MULTILINE)
        words = [*gpu, "--ignore=nothing-checked", engine, program(source.name), name]
        done, report = self.check(*words)
        if kind == "clean":
            self.assertEqual((done.returncode, done.stdout), (0, "cudaSuccess\n"), done.stderr)
            return
        lines = enumerate(source.read_text().splitlines(), 1)
        marked = {number for number, line in lines if re.search(rf"<- {name}\b", line)}
        named = [
            {place["line"] for place in finding["locations"] if place["file"] == str(source)}
            for finding in report["findings"]
            if finding["kind"] == kind
        ]
        self.assertTrue(marked and any(marked <= lines for lines in named), done.stderr)
        self.assertEqual(done.returncode, 1)

    def test_the_screen_changes_no_finding_and_no_result(self) -> None:
        command = ["--ignore=leak", program("random_launches.cu"), "1", "1500"]
        with mock.patch.dict(os.environ, SOFTWARP_SCREEN_LOG="1"):
            (ruled, expected), (screened, found) = (self.check(e, *command) for e in ENGINES)
        self.assertEqual(*(tally(report) for report in (found, expected)))
        self.assertEqual(screened.stdout, ruled.stdout)
        self.assertGreater(screened.stderr.count("has passed the screen"), 200)
        self.assertGreater(screened.stderr.count("is doubted"), 200)

    def test_dry_runs_and_more_care_change_no_finding(self) -> None:
        def counts(report: Any) -> list[Any]:
            # Of two streams, either may come first.
            return sorted((k, n, sorted(p["line"] for p in at)) for k, n, at in tally(report))

        log = ""
        for words in (["1", "1200", "1"], ["2", "400", "0"]):
            command = ["--ignore=leak", "--threads=2", program("random_grids.cu"), *words]
            with mock.patch.dict(os.environ, SOFTWARP_SCREEN_LOG="1"):
                _, expected = self.check("--engine=interp", *command)
                screened, found = self.check("--engine=auto", *command)
            self.assertEqual(counts(found), counts(expected))
            self.assertEqual(screened.stdout, "cudaSuccess\n")
            log += screened.stderr
        for outcome in ["passed a dry run", "failed a dry run", "repeats", "passed the screen"]:
            self.assertGreater(log.count(outcome), 150, outcome)
        self.assertIn("exchange needs more care", log)
        self.assertIn("look_back has passed the screen", log)

    def test_children_share_one_report(self) -> None:
        done, report = self.check(*self.three_programs())
        self.assertEqual(report["processes"], 3)
        self.assertEqual([f["kind"] for f in report["findings"]], ["race", "leak"])
        self.assertEqual(report["findings"][1]["count"], 2)
        self.assertIn("| atomicAdd_block(total, 1);", done.stderr)

    def test_filters(self) -> None:
        self.assertEqual(self.kinds("--kind", "leak,deadlock", *self.three_programs()), ["leak"])
        self.assertEqual(self.kinds("--ignore", "leak", *self.three_programs()), ["race"])
        self.assertEqual(self.kinds("--kernel", "count_*", *self.three_programs()), ["race"])

    def test_suppressed_findings_do_not_fail_the_run(self) -> None:
        path = self.folder / "known.supp"
        path.write_text("leak:on_host.cu\n*:count_in_block_scope\n")
        done, report = self.check("--suppressions", str(path), *self.three_programs())
        self.assertEqual((done.returncode, report["findings"], report["hidden"]), (0, [], 2))

    def test_sarif(self) -> None:
        path = self.folder / "report.sarif"
        self.check("--sarif", str(path), program("in_kernels.cu"), "bytes_between_blocks")
        run = json.loads(path.read_text())["runs"][0]
        (result,) = run["results"]
        self.assertEqual(run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"], "race")
        sides = [result["locations"][0], result["relatedLocations"][0]]
        places = [side["physicalLocation"] for side in sides]
        self.assertEqual({p["artifactLocation"]["uri"] for p in places}, {"in_kernels.cu"})
        self.assertEqual(len({p["region"]["startLine"] for p in places}), 2)

    def test_the_fix_names_the_side_that_lacks_a_fence(self) -> None:
        (finding,) = self.check(program("in_kernels.cu"), "reader_lacks_fence")[1]["findings"]
        self.assertIn("__threadfence() after that read", finding["fix"])

    def test_the_fix_says_where_a_loop_lacks_its_barrier(self) -> None:
        (finding,) = self.check(program("signals.cu"), "race_across_rounds")[1]["findings"]
        line = max(place["line"] for place in finding["locations"] if "read" in place["role"])
        self.assertIn(f"next round. Put another __syncthreads() after line {line}.", finding["fix"])

    def test_the_preloaded_library_leaves_the_heap_whole(self) -> None:
        _, report = self.check(program("../conformance/api/host_threads.cu"))
        self.assertEqual(report["exit_status"], 0)
        self.assertNotIn("race", [finding["kind"] for finding in report["findings"]])

    def test_one_mistake_gives_one_finding(self) -> None:
        for source, name, kind in [
            ("objects.cu", "stencil_lacks_barrier", "race"),
            ("objects.cu", "result_of_failed_launch", "api-error"),
            ("hopper.cu", "stale_parity", "race"),
            ("in_kernels.cu", "two_tiles_lack_one_barrier", "race"),
            ("in_kernels.cu", "mask_names_absent_lanes", "bad-warp-mask"),
            ("on_host.cu", "copy_too_long", "out-of-bounds"),
            ("on_host.cu", "freed_twice", "use-after-free"),
        ]:
            self.assertEqual(self.kinds(program(source), name), [kind], name)
        hidden_cause = ["--ignore=race", program("objects.cu"), "stencil_lacks_barrier"]
        self.assertIn("uninitialized", self.kinds(*hidden_cause))

    def test_an_asm_statement_is_named_by_its_first_line_too(self) -> None:
        (finding,) = self.check(program("hopper.cu"), "proxy_fence_missing")[1]["findings"]
        (start,) = (at["line"] for at in finding["locations"] if "asm" in at["role"])
        self.assertEqual(
            (HERE / "hopper.cu").read_text().splitlines()[start - 1], "  asm volatile("
        )

    def built_by_us(self, statement: str, *options: str) -> str:
        (self.folder / "small.cu").write_text(
            f"__global__ void k(int* p) {{\n{statement}\n}}\n"
            "int main() { int* p; cudaMallocHost(&p, 1024); k<<<1, 64>>>(p); cudaFreeHost(p); }"
        )
        compiler = str(Path(SOFTWARP).with_name("softwarp-nvcc"))
        subprocess.run([compiler, *options, "small.cu"], cwd=self.folder, check=True)
        return str(self.folder / "a.out")

    def test_unrolled_code_without_lines_gives_one_finding(self) -> None:
        unrolled = self.built_by_us("for (int i = 0; i < 8; ++i) p[32 * i] += threadIdx.x;")
        self.assertEqual(self.kinds(unrolled), ["race"])

    def test_code_from_a_header_gets_its_callers_line(self) -> None:
        overrun = self.built_by_us("p[threadIdx.x] = __ldg(p + 256);", "-lineinfo")
        (finding,) = self.check(overrun)[1]["findings"]
        place = finding["locations"][0]
        self.assertEqual((Path(place["file"]).name, place["line"]), ("small.cu", 2))

    def test_an_api_error_names_the_limit(self) -> None:
        findings = self.check(program("objects.cu"), "limits_broken")[1]["findings"]
        reasons = [
            "2048 threads in a block, 1024 more than the limit of 1024",
            "70000 blocks along y, 4465 more than the limit of 65535",
            "16384 more than the limit of 49152, which cudaFuncSetAttribute can raise",
            "the source is on the device, but that is host memory",
        ]
        for finding, reason in zip(findings, reasons, strict=True):
            self.assertIn(reason, finding["message"])

    def test_nan_names_the_first_maker_of_what_is_stored(self) -> None:
        self.assertEqual(self.kinds("--nan", program("signals.cu"), "nan_from_input"), [])
        done, report = self.check("--nan", program("signals.cu"), "masked_row")
        (finding,) = report["findings"]
        self.assertEqual((finding["kind"], finding["count"]), ("nan", 1))
        self.assertIn("thread 0 of block 0 makes a NaN from -inf - -inf", finding["message"])
        self.assertIn("// makes a NaN", done.stderr)
        findings = self.check("--nan", program("in_kernels.cu"), "poles")[1]["findings"]
        for finding, words in zip(findings, ["log(0)", "exp(800)"], strict=True):
            self.assertIn(f"makes an infinity from {words}", finding["message"])

    def test_only_and_skip_leave_kernels_unwatched(self) -> None:
        command = [program("signals.cu"), "faulty_then_correct"]
        for option in (["--skip", "reverse_*"], ["--only", "double_in_place"]):
            done, report = self.check(*option, *command)
            self.assertEqual((report["findings"], report["kernels"], report["skipped"]), ([], 1, 1))
            self.assertIn("1 kernel not watched", done.stderr)
        self.assertIn("race", self.kinds("--only", "reverse_*", *command))
        self.assertEqual(self.kinds("--only", "absent", *command), ["nothing-checked"])

    def test_a_skipped_kernel_that_faults_fails_the_check(self) -> None:
        kinds = self.kinds("--skip", "*", program("in_kernels.cu"), "barriers_never_fill")
        self.assertEqual(kinds, ["kernel-fault"])

    def test_both_compilers_give_the_users_lines(self) -> None:
        lines = [
            "template <class T> __global__ void put(T* p) { p[threadIdx.x] = 1; }  // 写</script>",
            "int main() {",
            "  int* p;",
            "  cudaMalloc(&p, 4);",
            "  put<<<1, 2>>>(p);",
            "  cudaFree(p);",
            "}",
        ]
        source = self.folder / "it's.cu"
        source.write_text("\r\n".join(lines), encoding="utf-8-sig")
        for compiler in [NVCC, str(Path(SOFTWARP).with_name("softwarp-nvcc"))]:
            with self.subTest(compiler):
                subprocess.run([compiler, "-G", "-g", source.name], cwd=self.folder, check=True)
                done, report = self.check(str(self.folder / "a.out"))
                (finding,) = report["findings"]
                places = [(at["role"], at["file"], at["line"]) for at in finding["locations"]]
                roles = {"write": 1, "allocated": 4, "launched": 5}
                self.assertEqual(places, [(role, str(source), n) for role, n in roles.items()])
                self.assertIn(f" 1 | {lines[0]}\n", done.stderr)

    def test_lost_findings_fail_the_run(self) -> None:
        script = f"trap '' XFSZ; ulimit -f 0; {shlex.quote(program('on_host.cu'))} pinned_leak"
        done, _ = self.check("sh", "-c", script)
        self.assertEqual(done.returncode, 2)
        self.assertIn("the report is incomplete", done.stderr)

    def test_exit_status(self) -> None:
        leak = [program("on_host.cu"), "pinned_leak"]
        self.assertEqual(self.check("--exit-status", "9", *leak)[0].returncode, 9)
        self.assertEqual(self.check("--exit-status", "0", *leak)[0].returncode, 0)
        done, _ = self.check("sh", "-c", "exit 3")
        self.assertEqual(done.returncode, 3)
        self.assertIn("no kernel was checked", done.stderr)

    def test_bad_options_stop_before_the_run(self) -> None:
        for option in (["--kind", "races"], ["--sarif", str(self.folder / "no" / "file")]):
            done, _ = self.check(*option, "echo", "ran")
            self.assertEqual((done.returncode, done.stdout), (2, ""))


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[4:]])

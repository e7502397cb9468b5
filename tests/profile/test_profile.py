"""`softwarp profile`, `occupancy` and `probe`, and the page in headless Chromium."""

import html
import json
import re
import signal
import unittest
from pathlib import Path
from typing import Any

from harness import EXAMPLES, NVCC, SOFTWARP, Case

SCENES = Path(__file__).with_name("scenes.cu")
SECTORS = "memory_l2_theoretical_sectors_global"
INSTRUCTIONS = "softwarp__ptx_inst_executed.sum"
TIME = "gpu__time_duration.sum"


def line_of(path: Path, text: str) -> int:
    return next(n for n, line in enumerate(path.read_text().splitlines(), 1) if text in line)


class Profile(Case):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        source = cls.folder / "scenes.cu"
        source.write_bytes(b"\xef\xbb\xbf" + SCENES.read_bytes().replace(b"\n", b"\r\n"))
        cls.call(NVCC, "-lineinfo", "-arch=sm_75", "scenes.cu", "-o", "scenes")
        cls.call(NVCC, "-lineinfo", "-arch=sm_90", EXAMPLES / "transpose.cu", "-o", "transpose")

    def profile(self, *words: str, status: int = 0) -> Any:
        self.call(SOFTWARP, "profile", "--json", "report.json", *words, status=status)
        return json.loads((self.folder / "report.json").read_text())

    def render(self, address: str, script: str = "") -> str:
        """The page's elements once its scripts, and then `script`, have run without an error."""
        name, _, fragment = address.partition("#")
        page = self.folder / name
        page.write_text(page.read_text().replace("</body>", f"<script>{script}</script></body>"))
        options = ["--headless", "--no-sandbox", "--disable-gpu", "--enable-logging=stderr"]
        options += ["--disable-background-networking", "--disable-component-update"]
        options += [f"--user-data-dir={self.folder / 'browser'}", "--dump-dom"]
        done = self.call("chromium", *options, f"{page.as_uri()}#{fragment}")
        self.assertNotIn(":CONSOLE", done.stderr)
        elements = re.sub(r"<script.*?</script>", "", done.stdout, flags=re.DOTALL)
        self.assertNotRegex(elements, "NaN|undefined|Infinity")
        return elements

    def test_products_in_tensor_memory_are_counted_and_uncalibrated(self) -> None:
        source = SCENES.parent.parent / "check" / "blackwell.cu"
        self.call(NVCC, "-gencode", "arch=compute_100a,code=compute_100a", source, "-o", "product")
        (launch,) = self.profile("--gpu", "b200", "./product", "correct_use")["launches"]
        self.assertEqual(launch["metrics"]["sm__ops_path_tensor.sum"], 4 * 2 * 128 * 16 * 16)
        self.assertTrue(launch["model"]["uncalibrated"])
        self.assertGreater(launch["model"]["busy_ns"]["tensor cores"], 0)

    def test_each_transpose_gets_its_advice(self) -> None:
        source = EXAMPLES / "transpose.cu"
        naive, tiled, padded = (run["advice"] for run in self.profile("./transpose")["launches"])
        line = line_of(source, "out[x * kSide + y]")
        self.assertEqual(naive[0]["kind"], "uncoalesced-store")
        self.assertEqual(
            naive[0]["message"],
            f"line {line} writes with a stride of 1024 floats: "
            "32 sectors a request where 4 would do",
        )
        self.assertEqual(tiled[0]["kind"], "bank-conflict")
        self.assertEqual(tiled[0]["line"], line_of(source, "= tile[x][y]"))
        self.assertEqual(padded, [])

    def test_other_faults_get_their_advice(self) -> None:
        expected = {
            "h100": {
                "divergent": "divergence",
                "contended": "atomic-contention",
                "serial": "small-grid",
                "hungry": "occupancy",
                "private_table": "local-memory",
                "spilling": "spills",
            },
            "t4": {"in_double": "fp64"},
        }
        for gpu, kinds in expected.items():
            runs = {
                r["kernel"]: r for r in self.profile("--gpu", gpu, "./scenes", "all")["launches"]
            }
            for kernel, kind in kinds.items():
                self.assertEqual([item["kind"] for item in runs[kernel]["advice"]][:1], [kind])
            self.assertEqual(runs["contended"]["accesses"][0]["line"], line_of(SCENES, "atomicAdd"))

    def test_the_work_itself_gets_advice(self) -> None:
        launches = self.profile("sh", "-c", "./scenes product && ./scenes work")["launches"]
        first = {launch["kernel"]: launch["advice"][0] for launch in launches}
        self.assertEqual(
            {kernel: advice["kind"] for kernel, advice in first.items()},
            {"product": "register-tiling", "dividing": "division", "bytewise": "narrow-access"},
        )
        self.assertEqual(first["product"]["line"], line_of(SCENES, "sum += left"))

    def test_the_padding_that_is_advised_works(self) -> None:
        launches = self.profile("./scenes", "tiles")["launches"]
        conflicts = {
            launch["kernel"]: [
                a["remedy"] for a in launch["advice"] if a["kind"] == "bank-conflict"
            ]
            for launch in launches
        }
        self.assertIn("by one element (4 bytes)", conflicts["columns<4, 0>"][0])
        self.assertIn("by 16 bytes (4 elements), which leaves 4", conflicts["columns<16, 0>"][0])
        self.assertIn("by 16 bytes (8 halves", conflicts["fragments<0>"][0])
        self.assertEqual(conflicts["columns<4, 1>"] + conflicts["fragments<8>"], [])
        self.assertNotIn("Pad", conflicts["columns<16, 4>"][0])
        self.assertNotIn("uncoalesced-store", [a["kind"] for a in launches[-1]["advice"]])

    def test_advice_that_is_left_out_is_mentioned(self) -> None:
        brief = self.call(SOFTWARP, "profile", "./scenes", "all").stderr
        self.assertIn("There is more advice", brief)
        whole = self.call(SOFTWARP, "profile", "--all", "./scenes", "all").stderr
        self.assertNotIn("--all", whole)
        self.assertEqual(whole.count("  occupancy  "), 1 + 7)

    def test_a_sample_is_marked_and_close_and_every_block_runs_once(self) -> None:
        for scene, error in [("product", 0), ("triangle", 0.02)]:
            exact = self.profile("--sample", "never", "./scenes", scene)["launches"][0]
            for engine in ["jit", "interp"]:
                words = ["--sample", "always", "--engine", engine, "./scenes", scene]
                sampled = self.profile(*words)["launches"][0]
                self.assertIsNone(exact["sample"])
                self.assertLess(
                    sampled["sample"]["blocks"], exact["metrics"]["launch__grid_size"] / 4
                )
                self.assertIn(SECTORS, sampled["estimated_metrics"])
                for name, delta in [(SECTORS, error), (INSTRUCTIONS, error), (TIME, 0.1)]:
                    ratio = sampled["metrics"][name] / exact["metrics"][name]
                    self.assertAlmostEqual(ratio, 1, delta=delta, msg=f"{scene}: {name}")

    def test_blocks_that_wait_for_each_other_are_not_sampled(self) -> None:
        launch = self.profile("--sample", "always", "./scenes", "chain")["launches"][0]
        self.assertIsNone(launch["sample"])

    def test_a_sample_hides_nothing_from_the_gate(self) -> None:
        always = [str(SOFTWARP), "profile", "--sample", "always"]
        self.call(*always, "--json", "old.json", "./scenes", "product")
        same = self.call(
            *always, "--baseline", "old.json", "--threshold", "0", "./scenes", "product"
        )
        self.assertIn("no change", same.stderr)
        self.call(*always, "--json", "old.json", "./scenes", "triangle")
        self.call(*always, "--baseline", "old.json", "./scenes", "triangle")
        one_block = ["./scenes", "triangle", str(77 * 128 + 13)]
        worse = self.call(*always, "--baseline", "old.json", *one_block, status=1)
        self.assertIn(f"WORSE  triangle: {INSTRUCTIONS} ~", worse.stderr)

    def test_configurations_are_kept_apart(self) -> None:
        done = self.call(SOFTWARP, "profile", "--json", "old.json", "./scenes", "sizes", "1")
        self.assertRegex(done.stderr, r"<<<1024, 256>>> +1 .*\n +<<<4, 32>>> +1 ")
        (kernel,) = json.loads((self.folder / "old.json").read_text())["kernels"]
        self.assertEqual([part["grid"][0] for part in kernel["configurations"]], [1024, 4])
        gate = ["--baseline", "old.json", "./scenes", "sizes", "8"]
        worse = self.call(SOFTWARP, "profile", *gate, status=1)
        self.assertIn(f"WORSE  strided <<<4, 32>>>: {SECTORS} 32 -> 256", worse.stderr)

    def test_gpus_stand_side_by_side(self) -> None:
        words = ["--gpu", "h100", "--gpu", "t4", "./scenes", "stride", "2"]
        done = self.call(SOFTWARP, "profile", "--json", "two.json", "--html", "two.html", *words)
        self.assertRegex(done.stderr, r"Side by side +h100 +t4\n")
        self.assertRegex(done.stderr, r"~time +[\d.]+ us +[\d.]+ us \([\d.]+x\)")
        report = json.loads((self.folder / "two.json").read_text())
        self.assertEqual(
            [one["gpu"]["id"] for one in [report, *report["other_gpus"]]], ["h100", "t4"]
        )
        self.call(SOFTWARP, "profile", "--baseline", "two.json", *words[2:])
        self.assertIn('class="worse"', self.render("two.html"))
        self.assertRegex(self.render("two.html#1@2"), r"T4 · grid")

    def test_a_report_of_the_first_format_is_compared_and_is_a_baseline(self) -> None:
        old = Path(__file__).with_name("format_1.json")
        self.profile("--baseline", str(old), "--threshold", "0", "./scenes", "stride", "2")
        self.profile("./scenes", "stride", "1")
        done = self.call(SOFTWARP, "profile", "--html", "both.html", old, "report.json")
        self.assertRegex(done.stdout, r"global sectors +131k +65.5k \(0.5x\)")
        self.assertIn('<b class="better">0.5×</b>', self.render("both.html"))
        live = self.call(SOFTWARP, "profile", "--compare", old, "./scenes", "stride", "1")
        self.assertRegex(live.stderr, r"format_1.json +this run\n")

    def test_lines_add_up_to_the_launch(self) -> None:
        for launch in self.profile("./scenes", "all")["launches"]:
            for name in [SECTORS, INSTRUCTIONS]:
                total = sum(line["metrics"].get(name, 0) for line in launch["lines"])
                self.assertEqual(total, launch["metrics"][name])
            self.assertIn(TIME, launch["estimated_metrics"])
            self.assertNotIn(SECTORS, launch["estimated_metrics"])

    def test_every_run_gives_the_same_report(self) -> None:
        first = self.profile("--threads", "1", "./transpose")
        self.assertEqual(first, self.profile("--threads", "4", "./transpose"))

    def test_the_model_uses_what_a_probe_measured(self) -> None:
        times = []
        for measured in [{}, {"device_copy_gbs": 10}, {"device_copy_gbs": 10, "virtual": True}]:
            (self.folder / "gpu.json").write_text(json.dumps({"base": "t4", "measured": measured}))
            report = self.profile("--gpu", "gpu.json", "./scenes", "stride", "1")
            times.append(report["launches"][0]["metrics"][TIME])
        self.assertAlmostEqual(times[1] / (2**20 / 10), 1, delta=0.1)  # 1 MiB at 10 GB/s
        self.assertEqual(times[0], times[2])

    def test_the_baseline_is_a_gate(self) -> None:
        self.call(SOFTWARP, "profile", "--json", "old.json", "./scenes", "stride", "2")
        gate = [str(SOFTWARP), "profile", "--baseline", "old.json"]
        same = self.call(*gate, "--threshold", "0", "./scenes", "stride", "2")
        self.assertIn("no change", same.stderr)
        self.call(*gate, "./scenes", "stride", "1")
        worse = self.call(*gate, "./scenes", "stride", "3", status=1)
        self.assertIn(f"WORSE  strided: {SECTORS} 131072 -> 196608", worse.stderr)
        self.call(*gate, "--threshold", "60", "./scenes", "stride", "3")
        self.call(*gate, "true", status=1)
        self.assertIn("same --gpu", self.call(*gate, "--gpu", "t4", "true", status=2).stderr)

    def test_bad_input_is_refused_before_the_run(self) -> None:
        for words in [
            ["--baseline", "scenes.cu"],
            ["--baseline", "absent.json"],
            ["--html", "absent/page.html"],
            ["--threshold", "3"],
            ["--compare", "scenes.cu"],
            ["--gpu", "t4", "--gpu", "absent"],
            ["--gpu", "t4", "--gpu", "a100", "--trace", "trace.json"],
        ]:
            done = self.call(SOFTWARP, "profile", *words, "echo", "ran", status=2)
            self.assertEqual(done.stdout, "")

    def test_a_crash_keeps_the_report_and_children_are_counted(self) -> None:
        report = self.profile("./scenes", "fault", status=-signal.SIGABRT)
        self.assertEqual([launch["failed"] for launch in report["launches"]], [False, True])
        report = self.profile("sh", "-c", "./scenes repeat 2 && ./scenes repeat 3")
        self.assertEqual([kernel["launches"] for kernel in report["kernels"]], [5])

    def test_a_lost_record_fails_the_run(self) -> None:
        script = "trap '' XFSZ; ulimit -f 0; ./scenes repeat 1"
        done = self.call(SOFTWARP, "profile", "sh", "-c", script, status=2)
        self.assertIn("the report is incomplete", done.stderr)

    def test_the_trace_has_calls_streams_and_ranges(self) -> None:
        self.call(SOFTWARP, "profile", "--trace", "trace.json", "./scenes", "streams")
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        named = {event["name"]: event for event in events}
        self.assertEqual(named["copy device to host"]["args"]["bytes"], 4)
        self.assertEqual(named["launched"]["ph"], "i")
        self.assertEqual(len({event["tid"] for event in events if event["name"] == "strided"}), 2)
        outer, call = named['outer "<i>"'], named["cudaMemcpy"]
        self.assertLess(outer["ts"], named["cudaLaunchKernel"]["ts"])
        self.assertGreater(outer["ts"] + outer["dur"], call["ts"] + call["dur"])
        self.assertNotEqual(outer["tid"], named["宽"]["tid"])

    def test_the_page_draws_every_view(self) -> None:
        self.call(SOFTWARP, "profile", "--html", "page.html", "./transpose")
        self.assertNotRegex((self.folder / "page.html").read_text(), r'(src|href)="(?!data:)')
        elements = self.render("page.html")
        views = ["summary", "advice", "source", "roofline", "memory", "occupancy", "timeline"]
        for view in views:
            self.assertIn(f'id="{view}"', elements)
        self.assertEqual(elements.count("unused sector"), 32)
        self.assertEqual(self.render("page.html#2").count("word waste"), 31)
        clicked = self.render("page.html#1", "document.querySelector('tr.access').click()")
        self.assertEqual(clicked.count("unused sector"), 4)

    def test_a_long_run_opens_and_its_text_stays_text(self) -> None:
        report = self.profile("--html", "long.html", "./scenes", "repeat", "100000", "<img src=x>")
        self.assertEqual(sum(launch["metrics"][SECTORS] for launch in report["launches"]), 800000)
        self.assertLess((self.folder / "long.html").stat().st_size, 2e6)
        elements = self.render("long.html")
        self.assertIn("100,000 launches", elements)
        self.assertIn(html.escape("// </script><img src=x> <b>目录</b> &amp;") + "</td>", elements)
        self.assertNotIn("<img", re.sub('"[^"]*"', "", elements))


class Calculators(Case):
    def test_occupancy(self) -> None:
        words = ["--gpu", "sm_86", "--registers", "72", "--threads", "256", "--sweep"]
        answer = json.loads(self.call(SOFTWARP, "occupancy", *words, "--json").stdout)
        self.assertEqual(answer["result"]["blocks_per_sm"], 3)
        self.assertEqual(answer["result"]["limited_by"], "registers")
        self.assertEqual(answer["sweep"][-1]["blocks_per_sm"], 0)
        self.assertIn("Occupancy 50.0%", self.call(SOFTWARP, "occupancy", *words).stdout)
        self.call(SOFTWARP, "occupancy", "--threads", "1024", "--registers", "128", status=1)
        self.call(SOFTWARP, "occupancy", "--threads", "1025", status=2)

    def test_a_probed_gpu_can_be_used_again(self) -> None:
        done = self.call(SOFTWARP, "probe", "--gpu", "gtx750ti", "--save", "mine.json")
        self.assertIn("a virtual GPU", done.stdout)
        measured = json.loads((self.folder / "mine.json").read_text())["measured"]
        for figure in ["device_copy_gbs", "dram_latency_cycles", "fp32_gflops"]:
            self.assertGreater(measured[figure], 0)
        self.assertRegex(self.call(SOFTWARP, "gpus", "mine.json").stdout, r"Multiprocessors: +5\n")


if __name__ == "__main__":
    unittest.main()

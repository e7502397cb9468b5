"""`ncu` and `nsys`, as scripts call them under `softwarp run`."""

import csv
import json
import subprocess
import unittest
from pathlib import Path

from harness import NVCC, SOFTWARP, Case

SECTORS = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"
EFFICIENCY = "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct"


def rows_of(text: str) -> list[dict[str, str]]:
    return list(csv.DictReader(line for line in text.splitlines() if not line.startswith("==")))


class Nsight(Case):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        source = Path(__file__).with_name("scenes.cu")
        cls.call(NVCC, "-lineinfo", "-arch=sm_75", source, "-o", "scenes")

    def tool(self, line: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        return self.call(SOFTWARP, "run", "--gpu", "t4", "sh", "-c", line, status=status)

    def grids(self, options: str) -> list[str]:
        done = self.tool(f"ncu --csv --metrics launch__grid_size {options} ./scenes marked")
        return [row["Metric Value"] for row in rows_of(done.stdout)]

    def test_metrics_come_as_text_and_as_csv(self) -> None:
        words = f"--metrics {SECTORS},{EFFICIENCY} ./scenes stride 2"
        text = self.tool(f"nv-nsight-cu-cli {words}").stdout
        self.assertIn("==PROF== Softwarp", text)
        self.assertIn("strided(float *, int) (1024, 1, 1)x(256, 1, 1), Context 1", text)
        self.assertRegex(text, rf"{SECTORS} +sector +65,536\n +{EFFICIENCY} +% +50\n")
        row = rows_of(self.tool(f"ncu --csv {words}").stdout)[0]
        self.assertEqual(
            [row[key] for key in ["Process Name", "CC", "Metric Name", "Metric Value"]],
            ["scenes", "7.5", SECTORS, "65,536"],
        )
        _units, raw = rows_of(self.tool(f"ncu --csv --page raw {words}").stdout)
        self.assertEqual(raw[EFFICIENCY], "50")

    def test_every_section_is_filled_and_estimates_are_called_so(self) -> None:
        text = self.tool("ncu --set full ./scenes stride 2").stdout
        self.assertNotRegex(text, "n/a|nan|inf")
        self.assertRegex(text, r"Duration +us +[\d.]+\n")
        self.assertIn("Softwarp's estimates", text)
        self.assertIn("with a stride of 2 floats", text)
        chosen = self.tool("ncu --section Occupancy --section LaunchStats ./scenes stride").stdout
        self.assertEqual(chosen.count("Section: "), 2)

    def test_launches_are_chosen(self) -> None:
        for options, grids in {
            "": ["1", "2", "3"],
            "--disable-profiler-start-stop -k strided -s 1": ["2", "4"],
            "-k regex:^hun": ["3"],
            "-c 1": ["1"],
            "--kernel-id ::strided:2": ["2"],
            "--profile-from-start off -c 1": ["2"],
            "--nvtx --nvtx-include inner/": ["3"],
            "--nvtx --nvtx-exclude inner/": ["1", "2"],
            "-k absent": [],
        }.items():
            self.assertEqual(self.grids(options), grids, options)

    def test_a_saved_report_is_read_again_and_not_overwritten(self) -> None:
        self.tool(f"ncu -o saved --log-file log.txt --metrics {SECTORS} ./scenes sizes")
        self.assertIn("saved.ncu-rep", (self.folder / "log.txt").read_text())
        rows = rows_of(self.tool("ncu -i saved.ncu-rep --csv").stdout)
        self.assertEqual([row["Metric Value"] for row in rows], ["32,768", "16"])
        self.tool("ncu -o saved ./scenes sizes", status=2)
        self.tool("ncu -fo saved --log-file log.txt ./scenes sizes")

    def test_what_is_lacking_is_refused_before_the_run(self) -> None:
        for line, cause in {
            "ncu --metrics smsp__pcsamp_sample_buffer": "no metric smsp__pcsamp_sample_buffer",
            "ncu --section PmSampling": "no section PmSampling",
            "ncu --page source": "details, raw",
            "ncu -k 'regex:('": "no regular expression",
            "nsys profile --duration 3": "cudaProfilerStart",
            "nsys profile --export sqlite": "takes none",
            "nsys launch": "no command launch",
        }.items():
            done = self.tool(f"{line} echo ran", status=2)
            self.assertIn(cause, done.stderr)
            self.assertEqual(done.stdout, "")
        self.assertIn("did not write", self.tool("ncu -i scenes", status=2).stderr)

    def test_the_programs_status_is_passed_on(self) -> None:
        self.assertIn("error code (3)", self.tool("ncu sh -c 'exit 3'", status=3).stdout)
        self.tool("nsys profile sh -c 'exit 3'", status=3)

    def test_statistics_are_printed_and_saved(self) -> None:
        line = "nsys profile --stats=true -t nvtx,cuda -s none -o run -f true ./scenes streams"
        text = self.tool(line).stdout
        self.assertRegex(text, r"100.0 +[\d,]+ +2 .* strided\(float \*, int\)\n")
        self.assertRegex(text, r"4.194 +1 .* \[CUDA memset\]\n")
        for part in ["Softwarp's estimates", "cudaLaunchKernel", 'outer "<i>"', "Device-to-Host"]:
            self.assertIn(part, text)
        self.assertIn("traceEvents", json.loads((self.folder / "run.nsys-rep").read_text()))
        self.tool("nsys profile -o run ./scenes streams", status=2)
        (row,) = rows_of(self.tool("nsys stats run.nsys-rep -r cuda_gpu_kern_sum -f csv").stdout)
        self.assertEqual((row["Instances"], row["Name"]), ("2", "strided(float *, int)"))

    def test_a_capture_range_takes_the_work_that_was_queued_in_it(self) -> None:
        for options, grids in {"cudaProfilerApi": ["2", "3"], "nvtx -p inner": ["3"]}.items():
            self.tool(f"nsys profile -f true -o part -c {options} ./scenes marked")
            rows = rows_of(self.tool("nsys stats -r cuda_gpu_trace -f csv part.nsys-rep").stdout)
            self.assertEqual([row["GrdX"] for row in rows], grids)


if __name__ == "__main__":
    unittest.main()

"""`softwarp inspect`, `gencode` and `doctor`, on what nvcc makes."""

import json
import re
import unittest
from typing import Any

from harness import EXAMPLES, NVCC, PROGRAMS, SOFTWARP, TOOLKIT, Case


class Advisers(Case):
    ptxas_report: str

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        source = PROGRAMS / "resources.cu"
        cls.call(NVCC, "-arch=sm_86", "-dc", source, "-o", "an_object_with_a_long_name.o")
        cls.call("ar", "rc", "k.a", "an_object_with_a_long_name.o")
        cls.call(NVCC, "-arch=compute_90", "-ptx", source, "-o", "k.ptx")
        ptxas = TOOLKIT / "bin/ptxas"
        cls.ptxas_report = cls.call(ptxas, "-v", "-arch=sm_90a", "k.ptx", "-o", "k.cubin").stderr
        cls.call(ptxas, "-lineinfo", "-arch=sm_90", "k.ptx", "-o", "lines.cubin")

    def inspect(self, *words: str, status: int = 0) -> Any:
        done = self.call(SOFTWARP, "inspect", "--json", *words, status=status)
        return json.loads(done.stdout)["files"][0]

    def test_each_gpu_gets_its_outcome(self) -> None:
        file = self.inspect("k.a")
        self.assertEqual(file["images"][0]["member"], "an_object_with_a_long_name.o")
        gpus = {gpu["gpu"]: gpu for gpu in file["gpus"]}
        outcomes = [gpus[name]["outcome"] for name in ["a100", "rtx4090", "h100"]]
        self.assertEqual(outcomes, ["fails", "native", "jit"])
        self.assertGreaterEqual(gpus["h100"]["first_driver"], 580)

    def test_named_gpus_set_the_status(self) -> None:
        self.inspect("k.a", "--gpu", "l4", "--gpu", "b200")
        self.inspect("k.a", "--gpu", "t4", "--gpu", "l4", status=1)
        for gpu, reason in [("h100", "stops at PTX 8.4"), ("l4", "built with CUDA 13")]:
            file = self.inspect("k.a", "--gpu", gpu, "--driver", "550", status=1)
            self.assertIn(reason, file["gpus"][0]["reason"])

    def test_resources_are_those_that_ptxas_reports(self) -> None:
        image = self.inspect("k.cubin")["images"][0]
        self.assertEqual(image["target"], "sm_90a")
        fields = {
            "registers": "registers",
            "shared_bytes": "bytes smem",
            "local_bytes": "bytes stack",
        }
        for field, words in fields.items():
            reported = int(re.findall(rf"(\d+) {words}", self.ptxas_report)[0])
            self.assertGreater(reported, 0)
            self.assertEqual(image["kernels"][0][field], reported, field)

    def test_softwarp_needs_ptx(self) -> None:
        for name, answer in [("k.cubin", "no"), ("lines.cubin", "yes"), ("k.ptx", "yes")]:
            self.assertEqual(self.inspect(name, "--gpu", "h100")["gpus"][0]["softwarp"], answer)

    def test_softwarp_must_be_able_to_get_into_a_program(self) -> None:
        program = str(self.folder.parent / "program")
        self.call(NVCC, "-arch=sm_86", "-c", EXAMPLES / "add_one.cu", "-o", program + ".o")
        for flags, answer, reason in [
            ([], "yes", ""),
            (["-Xlinker=-s", "--cudart=shared"], "yes", ""),
            (["-Xlinker=-s"], "no", "stripped"),
            (["-Xcompiler=-static"], "no", "fully static"),
        ]:
            self.call(NVCC, "-arch=sm_86", *flags, program + ".o", "-o", program)
            gpu = self.inspect(program, "--gpu", "l4")["gpus"][0]
            self.assertEqual(gpu["softwarp"], answer)
            self.assertIn(reason, gpu.get("softwarp_reason", ""))

    def test_softwarp_must_have_each_instruction(self) -> None:
        ptx = self.folder.parent / "fates.ptx"
        self.call(NVCC, "-arch=compute_90", "-ptx", PROGRAMS / "fates.cu", "-o", ptx)
        gpu = self.inspect(str(ptx), "--gpu", "h100")["gpus"][0]
        self.assertEqual(gpu["softwarp"], "partly")
        self.assertRegex(gpu["softwarp_reason"], "lacking: .*txq.num_samples")
        ptx.write_text(ptx.read_text().replace("trap;", "tarp;"))
        self.assertEqual(self.inspect(str(ptx), "--gpu", "h100")["gpus"][0]["softwarp"], "no")

    def test_doctor_tries_a_program(self) -> None:
        def complaints(status: int, **variables: str) -> list[str]:
            path = f"{TOOLKIT}/bin:/usr/bin:/bin"
            done = self.call(SOFTWARP, "doctor", "--json", status=status, PATH=path, **variables)
            return [f["message"] for f in json.loads(done.stdout)["findings"] if "fix" in f]

        self.assertFalse([text for text in complaints(0) if "small program" in text])
        self.assertIn("rtx9999", complaints(1, SOFTWARP_GPU="rtx9999")[-1])
        self.assertIn("temporary folder", complaints(1, TMPDIR="/absent")[-1])

    def test_a_folder(self) -> None:
        report = self.call(SOFTWARP, "inspect", ".").stdout
        self.assertEqual(len(re.findall(r"^\./", report, re.MULTILINE)), 5)
        self.assertIn("staged(float*, int)", report)
        self.assertNotIn("\x1b", report)

    def test_truncated_files(self) -> None:
        cut = self.folder.parent / "cut"
        for name in ["k.a", "k.cubin", "an_object_with_a_long_name.o"]:
            whole = (self.folder / name).read_bytes()
            for size in [20, 100, len(whole) // 2]:
                cut.write_bytes(whole[:size])
                self.assertIn(f"{cut}: ", self.call(SOFTWARP, "inspect", cut, status=2).stderr)

    def test_nvcc_takes_the_flags_of_gencode(self) -> None:
        gpus = ["t4", "rtx4090", "a100", "rtx5090"]
        flags = json.loads(self.call(SOFTWARP, "gencode", "--json", *gpus).stdout)["nvcc"]
        fatbin = str(self.folder.parent / "all.fatbin")
        self.call(NVCC, *flags.split(), "-fatbin", PROGRAMS / "resources.cu", "-o", fatbin)
        file = self.inspect(fatbin, *(f"--gpu={gpu}" for gpu in gpus))
        self.assertEqual({gpu["outcome"] for gpu in file["gpus"]}, {"native"})
        self.assertEqual(len(file["images"]), 4)

    def test_doctor_finds_a_toolkit_off_the_path(self) -> None:
        done = self.call(SOFTWARP, "doctor", "--json", status=1, PATH="/absent")
        messages = [finding["message"] for finding in json.loads(done.stdout)["findings"]]
        self.assertIn("no nvcc is on PATH", messages)


if __name__ == "__main__":
    unittest.main()

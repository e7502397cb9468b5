"""softwarp debug --batch, on programs of both compilers."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from programs import FOLDER, HERE, SOFTWARP, line_of


def debug(program: str, *commands: str, options: str = "", status: int = 0) -> str:
    name, *arguments = program.split()
    words = [word for command in commands for word in ("-ex", command)]
    done = subprocess.run(
        [str(SOFTWARP), "debug", "--batch", *options.split(), *words, str(FOLDER / name)]
        + arguments,
        cwd=HERE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def printed(output: str) -> list[str]:
    return re.findall(r"^(?:Value returned is )?\$\d+ = (.*)$", output, re.MULTILINE)


def lines_shown(output: str) -> list[int]:
    return [int(number) for number in re.findall(r"^(\d+)\t", output, re.MULTILINE)]


def scene(mark: str) -> int:
    return line_of("scenes.cu", mark)


def product(mark: str) -> int:
    return line_of("product.cu", mark)


class WithNvcc(unittest.TestCase):
    program = "scenes"

    def in_scene(self, name: str, *commands: str, options: str = "") -> str:
        return debug(f"{self.program} {name}", *commands, options=options)

    def test_expressions(self) -> None:
        answers = {
            "i": "3",
            "own.position": "{1.5, 2}",
            "own.id + given.flags": "12",
            "own.colour": "Green",
            "own.colour == Green && !(i < 3)": "true",
            "small": "1.5",
            "text[1]": "105 'i'",
            "dynamic[1]@3": "{2, 4, 6}",
            "*out@4": "{0, 0, 0, 0}",
            "/x choice + 235": "0xff",
            "/t i": "11",
            "/x own.position[0]": "0x3fc00000",
            "(float)i / 2": "1.5",
            "*(unsigned *)&own.position[1] >> 23": "128",
            "&out[5] - out": "5",
            "counter * weights[0]": "2",
            "sizeof(Particle)": "20",
            "threadIdx": "{x = 3, y = 0, z = 0}",
            "-7 / 2 + 7 % 4 + (1u - 2 > 0 ? 10 : 20)": "10",
            "isnan(0.0 / 0) + isinf(1 / 0.f)": "2",
            "$1 + $2[1]": "5",
        }
        commands = [f"p {expression}" for expression in answers]
        output = self.in_scene("values", f"b {scene('real call')} if i == 3", "r", *commands)
        self.assertEqual(printed(output), list(answers.values()), output)

    def test_a_variable_has_the_value_of_the_way_that_the_thread_took(self) -> None:
        output = self.in_scene("values", f"b {scene('odd')}", "r", "p choice", "lanes i * 100")
        self.assertEqual(printed(output), ["0"])
        self.assertIn("active mask 0x000000aa", output)
        self.assertRegex(output, r"\n +7 +\(7,0,0\) +active +700\n")
        self.assertRegex(output, r"\n +2 +\(2,0,0\) +inactive, at scenes.cu:\d+ +200\n")

    def test_steps_into_inlined_and_real_calls(self) -> None:
        call = scene("inlined call")
        output = self.in_scene(
            "values", f"b {call} if i == 2", "r", "s", "bt", "n", "p doubled", "up", "p i", "n"
        )
        self.assertEqual(printed(output), ["4", "2"])
        self.assertEqual(lines_shown(output)[:3], [call, scene("twice"), scene("twice") + 1])
        self.assertRegex(output, r"#0  tools::twice \(x=2\) at scenes.cu:\d+\n#1  values<int><<<")
        output = self.in_scene("values", "b Particle::energy", "r", "p position[0]", "p id", "fin")
        self.assertEqual(printed(output), ["1.5", "7", "3"])

    def test_next_and_reverse_next_show_the_same_lines(self) -> None:
        forward, back = ["n"] * 8, ["rn"] * 8
        lines = lines_shown(self.in_scene("values", f"tb {scene('first')}", "r", *forward, *back))
        self.assertEqual(lines[8:], lines[8::-1])
        self.assertIn(scene("even"), lines)
        self.assertNotIn(scene("odd"), lines)
        self.assertNotIn(scene("twice"), lines)

    def test_recursion(self) -> None:
        output = self.in_scene(
            "values", f"tb {scene('bottom')}", "r", "bt", "f 2", "p n", "finish", "n", "p rest"
        )
        self.assertEqual(re.findall(r"#\d  factorial \(n=(\d)\)", output)[:4], list("1234"))
        self.assertEqual(printed(output), ["3", "6", "6"])
        output = self.in_scene("values", f"tb {scene('recurse')}", "r", "n", "p n", "p rest")
        self.assertEqual(printed(output), ["4", "6"])

    def test_an_assignment_changes_the_result_even_in_the_past(self) -> None:
        self.assertIn("cudaSuccess 42", self.in_scene("values", "r"))
        stop = f"tb {scene('real call')}"
        output = self.in_scene("values", stop, "r", "n", "rn", "set var own.position[0] *= 3", "c")
        self.assertIn("cudaSuccess 48", output)

    def test_a_fault_in_a_compiled_launch(self) -> None:
        output = self.in_scene("fault", "r", "p i", "p data[3998]@3", "p data[0]", "n", "rs", "c")
        self.assertIn("CUDA Exception: illegal address", output)
        self.assertIn("block (62,0,0), thread (32,0,0)", output)
        self.assertEqual(lines_shown(output)[0], scene("wild"))
        self.assertEqual(printed(output), ["4000", "{1, 1, 1}", "1"])
        self.assertIn("The kernel has faulted", output)


class WithOwnCompiler(WithNvcc):
    program = "scenes-own"


class Launches(unittest.TestCase):
    def test_check_stops_at_a_finding(self) -> None:
        output = debug("scenes race", "r", "p threadIdx.x", "rs", "c", "c", options="--check")
        self.assertRegex(output, r"race: thread \d+ of block 0")
        self.assertEqual(printed(output), ["45"])
        self.assertEqual(lines_shown(output)[0], scene("racy"))
        self.assertIn("softwarp check: 1 finding", output)

    def test_who_waits_at_which_barrier(self) -> None:
        output = debug("scenes stuck", "r", "info cuda barriers", "cuda thread 40")
        first, second = scene("first barrier"), scene("second barrier")
        self.assertIn(f"32 wait at barrier 1, scenes.cu:{first}: (0,0,0)-(31,0,0)", output)
        self.assertIn(f"32 wait at barrier 2, scenes.cu:{second}: (32,0,0)-(63,0,0)", output)
        self.assertEqual(lines_shown(output), [first, second])

    def test_a_replay_repeats_the_clock_and_the_heap_but_no_output(self) -> None:
        look = ["p now", "p memory"]
        stops = [f"b {scene('allocate')}", f"b {scene('use')}"]
        output = debug("scenes unrepeatable", *stops, "r", "c", *look, "rc", "c", *look, "c")
        self.assertEqual(printed(output)[:2], printed(output)[2:])
        self.assertEqual(output.count("printed once\n"), 1)
        self.assertIn("cudaSuccess 1", output)

    def test_a_kernel_breakpoint_stops_each_launch_once(self) -> None:
        output = debug("scenes streams", "b add_one", "ignore 1 100", "r", "i b")
        self.assertIn("already hit 6 times", output)

    def test_a_watchpoint_lasts_into_later_launches(self) -> None:
        output = debug("scenes streams", "start", "watch data[37]", "c", "c", "c")
        self.assertEqual(re.findall(r"New value = (\d)", output), ["1", "2"])
        self.assertEqual(output.count("Written by block (1,0,0), thread (5,0,0)"), 2)


class Product(unittest.TestCase):
    def test_the_focus_finds_other_threads_in_the_same_round(self) -> None:
        look = "p row * 10000 + column * 100 + t * 10 + k"
        output = debug(
            "product",
            f"b {product('add')} if row == 9 && column == 8 && t == 2 && k == 3",
            *["r", look, "cuda thread (2,7)", look, "cuda block (0,0)", look],
            *["cuda block 3,3 thread 0,0", look, "cuda lane 9", look, "c"],
        )
        self.assertEqual(printed(output), ["90823", "151023", "70223", "242423", "252523"])
        self.assertEqual(output.count("Breakpoint 1, "), 1)
        self.assertIn("c[37] is -682\n[Program exited normally]", output)

    def test_watchpoints_on_shared_memory_and_on_a_register(self) -> None:
        output = debug("product", f"tb {product('load')}", "r", "watch left[5][2]", "c", "c", "rc")
        self.assertEqual(output.count("Written by block (0,0,0), thread (2,5,0)"), 3)
        self.assertEqual(re.findall(r"New value = (\d+)", output), ["162", "170", "162"])
        stop = f"tb {product('add')} if row == 1 && column == 2"
        output = debug("product", stop, "r", "watch sum", "c", "p k")
        self.assertIn("Old value = 0\nNew value = 34", output)
        self.assertEqual(printed(output), ["2"])

    def test_a_seed_gives_a_launch_that_can_be_gone_back_in(self) -> None:
        commands = ["start", "watch c[37]", "dis 1", "finish", "en 1", "rc", "rc", "rc", "d", "c"]
        output = debug("product", *commands, options="--schedule-seed 3")
        self.assertEqual(output.count("Written by"), 2)
        self.assertIn("No more reverse-execution history", output)
        self.assertNotIn("warning", output)

    def test_lines_and_registers_without_G(self) -> None:
        stop = f"b {product('store')} if blockIdx.x == 1 && threadIdx.x == 3"
        output = debug("product-lines", stop, "r", "info registers", "p sum", "p param_3")
        self.assertEqual(lines_shown(output), [product("store")])
        self.assertRegex(output, r"%f\d+ +0x41300000 +11\n")
        self.assertIn("Build with -G", output)
        self.assertEqual(printed(output), ["32"])

    def test_cuda_gdb_with_options_after_the_program(self) -> None:
        words = [
            str(FOLDER / "product"),
            "-batch",
            "-ex",
            "start",
            "-ex",
            "set n = 8",
            "-ex",
            "p n",
        ]
        done = subprocess.run([SOFTWARP, "run", "cuda-gdb", *words], capture_output=True, text=True)
        self.assertEqual(printed(done.stdout), ["8"], done.stderr)

    def test_bad_commands_leave_the_program_where_it_was(self) -> None:
        mistakes = {
            "frobnicate": "Undefined command",
            "info nonsense": "must be followed by",
            "p sum +": "syntax error",
            "p nothing": 'No symbol "nothing"',
            "p 1 / (tx - tx)": "Division by zero",
            "p *(float *)8": "Cannot access memory at address 0x8",
            "p left[0][0]@2000000000": "at most 16 MiB",
            "p " + "(" * 200 + "1" + ")" * 200: "nested at most",
            "p tx.y": "has no members",
            "p/q tx": "Undefined output format",
            "set var threadIdx.x = 1": "cannot be changed",
            "b 9999": "No line 9999",
            "b 12 if nothing > 1": 'No symbol "nothing"',
            "cuda thread 8": "Invalid coordinates",
            "up": "can't go up",
            "delete 9": "No breakpoint number 9",
        }
        stop = f"b {product('store')} if row == 2 && column == 3"
        output = debug("product", stop, "r", *mistakes, "p sum", "p nothing", status=1)
        for complaint in mistakes.values():
            self.assertIn(complaint, output)
        self.assertEqual(printed(output), ["67"])

    def test_a_source_file_and_a_script_as_windows_saves_them(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "矩阵 a.cu")
            text = "\ufeff" + (HERE / "product.cu").read_text() + "// 注释\n"
            source.write_text(text, newline="\r\n")
            script = [f"break 矩阵 a.cu:{product('stray')}", "commands", "p sum", "end", "run"]
            Path(folder, "script").write_text("\ufeff" + "\n".join(script), newline="\r\n")
            done = subprocess.run(
                [SOFTWARP, "debug", "--batch", "-x", "script", source.name],
                cwd=folder,
                env={**os.environ, "SOFTWARP_CACHE_DIR": folder + "/cache"},
                capture_output=True,
                check=True,
            )
        self.assertTrue(done.stdout.endswith(b"// stray\n$1 = 682\n"), done)


if __name__ == "__main__":
    unittest.main()

#!/usr/bin/env python3
"""Build CUDA programs, run them, and compare their output with what an H100 printed.

A case is NAME.cu beside NAME.expected. A line `// nvcc: FLAGS` near its top replaces the
default flags; `{dir}` there stands for the case's folder. A line `// needs SASS` marks a binary
without the PTX of the cubin that runs; it is built with -lineinfo, which keeps that PTX. Output
must match exactly, except that a number written as ~1.2345 may differ by a relative 1e-3.
"""

import argparse
import hashlib
import math
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path

DEFAULT_FLAGS = "-arch=sm_90"
RECORD_RUNS = 3


class CaseFailed(Exception):
    """A case did not build, did not finish, or printed something else."""


def build(case: Path, nvcc: list[str], build_dir: Path) -> Path:
    """Compile a case, unless the same sources were already built with the same command."""
    text = case.read_text()
    line = re.search(r"^// nvcc: (.*)$", text, re.MULTILINE)
    words = shlex.split(line[1] if line else DEFAULT_FLAGS)
    flags = [word.replace("{dir}", str(case.parent)) for word in words]
    if "\n// needs SASS\n" in text:
        flags.append("-lineinfo")
    command = [*nvcc, "-std=c++17", "-O2", str(case), *flags]
    patterns = ["../*.h", "*.h", "parts/*"]
    sources = [case, *(path for pattern in patterns for path in sorted(case.parent.glob(pattern)))]
    key = hashlib.sha256(" ".join(command).encode() + b"".join(s.read_bytes() for s in sources))
    program = build_dir / f"{case.stem}-{key.hexdigest()[:12]}"
    if not program.exists():
        # Renamed when whole, so that an interrupted build does not pass for a program.
        partial = program.with_suffix(f".{os.getpid()}")
        done = subprocess.run([*command, "-o", str(partial)], capture_output=True, text=True)
        if done.returncode != 0:
            raise CaseFailed(f"does not build: {done.stderr.strip()[-600:]}")
        partial.rename(program)
    return program


def run(program: Path, launcher: list[str], timeout: float) -> str:
    try:
        done = subprocess.run(
            [*launcher, str(program)],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise CaseFailed(f"no answer in {timeout:g} s") from None
    if done.returncode != 0:
        raise CaseFailed(f"exit status {done.returncode}: {done.stderr.strip()[-300:]}")
    # The interpreter takes over then, and would answer for the engine that is under test.
    if "as it did not compile" in done.stderr:
        raise CaseFailed(done.stderr.strip()[-300:])
    return done.stdout


def same_word(got: str, want: str) -> bool:
    if got == want:
        return True
    if not (got.startswith("~") and want.startswith("~")):
        return False
    try:
        return math.isclose(float(got[1:]), float(want[1:]), rel_tol=1e-3, abs_tol=1e-6)
    except ValueError:
        return False


def compare(got: str, want: str) -> None:
    lines = zip_longest(got.splitlines(), want.splitlines(), fillvalue="(no line)")
    for number, (got_line, want_line) in enumerate(lines, 1):
        words = zip_longest(got_line.split(), want_line.split(), fillvalue="")
        if not all(same_word(a, b) for a, b in words):
            raise CaseFailed(f"line {number}: got `{got_line[:160]}`, want `{want_line[:160]}`")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="cases, or folders of cases")
    parser.add_argument("--launcher", default="", help="for example: softwarp run --gpu h100 --")
    parser.add_argument("--nvcc", default="nvcc", help="the compiler command")
    parser.add_argument("--record", action="store_true", help="on a real GPU: write NAME.expected")
    parser.add_argument("--build-only", action="store_true", help="run nothing")
    parser.add_argument("--timeout", type=float, default=60, help="seconds for one run")
    parser.add_argument("--build-dir", type=Path, default=Path(tempfile.gettempdir(), "cases"))
    args = parser.parse_args()

    groups = [sorted(path.glob("*.cu")) if path.is_dir() else [path] for path in args.paths]
    cases = [case.resolve() for group in groups for case in group]
    launcher = shlex.split(args.launcher)
    args.build_dir.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        builds = [pool.submit(build, c, shlex.split(args.nvcc), args.build_dir) for c in cases]

    failed = 0
    for case, built in zip(cases, builds, strict=True):
        expected = case.with_suffix(".expected")
        try:
            program = built.result()
            if args.build_only:
                continue
            output = run(program, launcher, args.timeout)
            if args.record:
                for _ in range(RECORD_RUNS - 1):
                    compare(run(program, launcher, args.timeout), output)
                expected.write_text(output)
            else:
                compare(output, expected.read_text())
        except (CaseFailed, FileNotFoundError) as failure:
            failed += 1
            print(f"FAIL {case.parent.name}/{case.stem}: {failure}", flush=True)
    print(f"{len(cases) - failed} passed, {failed} failed")
    return 1 if failed or not cases else 0


if __name__ == "__main__":
    sys.exit(main())

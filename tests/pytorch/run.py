#!/usr/bin/env python3
"""Run PyTorch programs, and compare their output with what an H100 printed.

A case is NAME.py beside NAME.expected, compared as in tests/conformance/run.py. The answers were
recorded with the versions of requirements.txt.
"""

import argparse
import runpy
import shlex
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
conformance = runpy.run_path(str(HERE.parent / "conformance/run.py"))
run, compare = conformance["run"], conformance["compare"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", type=Path, help="default: all")
    parser.add_argument("--launcher", default="", help="for example: softwarp run --")
    parser.add_argument("--record", action="store_true", help="on a real GPU: write NAME.expected")
    parser.add_argument("--timeout", type=float, default=1200, help="seconds for one run")
    args = parser.parse_args()

    cases = args.cases or sorted(path.with_suffix(".py") for path in HERE.glob("cases/*.expected"))
    command = [*shlex.split(args.launcher), sys.executable]
    failed = 0
    for case in cases:
        expected = case.with_suffix(".expected")
        try:
            output = run(case, command, args.timeout)
            if args.record:
                compare(run(case, command, args.timeout), output)
                expected.write_text(output)
            else:
                compare(output, expected.read_text())
        except (conformance["CaseFailed"], FileNotFoundError) as failure:
            failed += 1
            print(f"FAIL {case.stem}: {failure}", flush=True)
    print(f"{len(cases) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Time the workloads under `softwarp check` and under `softwarp run`, and print the ratios."""

import argparse
import shlex
import tempfile
from pathlib import Path
from statistics import geometric_mean

from compare import HERE, Builder, System, measure, print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", nargs="?", type=Path, default=HERE / "workloads", help="where the workloads are")
    add("--softwarp", default=str(HERE.parent / "build/bin/softwarp"))
    add("--options", type=shlex.split, default=[], help="for both commands, such as --threads 1")
    add("--rounds", type=int, default=5)
    add("--build-dir", type=Path, default=Path(tempfile.gettempdir()) / "softwarp-bench")
    args = parser.parse_args()

    builder = Builder(args.build_dir.resolve(), ["g++"], ["nvcc"], {"cuda"})
    # The harness frees nothing.
    run, check = (
        [args.softwarp, *words, *args.options, "--"]
        for words in (["run"], ["check", "--ignore=leak"])
    )
    systems = [
        System("run", "cuda", run),
        System("check", "cuda", check),
        # Its passes repeat each other, which a program's launches need not.
        System("afresh", "cuda", check, environment={"SOFTWARP_SCREEN_AFRESH": "1"}),
    ]
    times, ratios = {}, {}
    for kernels in sorted(args.folder.resolve().glob("*.cu")):
        timings = measure(systems, {"cuda": builder.program(kernels, "cuda")}, args.rounds, 120)
        row = times[kernels.stem] = {name: timing["ms"] for name, timing in timings.items()}
        ratios[kernels.stem] = {
            "check": row["check"] / row["run"],
            "afresh": row["afresh"] / row["run"],
            "first pass": timings["check"]["first_ms"] / timings["run"]["first_ms"],
        }
    print_table("warm pass, ms", times, 2)
    print_table("against run", ratios, 2)
    for kind in ("check", "afresh", "first pass"):
        column = {name: row[kind] for name, row in ratios.items()}
        worst = max(column, key=column.__getitem__)
        mean = geometric_mean(column.values())
        print(f"{kind}: geomean {mean:.2f}, worst {column[worst]:.2f} ({worst})")


if __name__ == "__main__":
    main()

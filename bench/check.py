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
    commands = {"run": ["run"], "check": ["check", "--ignore=leak"]}
    systems = [
        System(name, "cuda", [args.softwarp, *words, *args.options, "--"])
        for name, words in commands.items()
    ]
    rows = {}
    for kernels in sorted(args.folder.resolve().glob("*.cu")):
        timings = measure(systems, {"cuda": builder.program(kernels, "cuda")}, args.rounds, 120)
        row = {name: timing["ms"] for name, timing in timings.items()}
        rows[kernels.stem] = row | {"ratio": row["check"] / row["run"]}
    print_table("warm pass, ms", rows, 2)
    ratios = {name: row["ratio"] for name, row in rows.items()}
    worst = max(ratios, key=ratios.__getitem__)
    print(f"geomean {geometric_mean(ratios.values()):.2f}, worst {ratios[worst]:.2f} ({worst})")


if __name__ == "__main__":
    main()

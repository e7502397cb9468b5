#!/usr/bin/env python3
"""Check that the includes of src/ point one way, and that no folder has too many files."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import NamedTuple

# From the bottom. A folder may include its own files, and those of the layers before its own.
LAYERS = [
    ["support"],
    ["arch"],
    ["binary"],
    ["ir"],
    ["ptx"],
    ["engine"],
    ["device"],
    ["check", "profile", "debug"],
    ["api", "shim"],
    ["libraries"],
    ["compiler"],
    ["cli", "python"],
]
# No chain of includes among the subfolders of one of these comes back to where it began.
ORDERED = ["api", "check/kernel", "device", "engine"]
MOST_FILES = 30
# These are headers for the user's programs, under names that others have chosen.
FOREIGN = "compiler/include/"


class Include(NamedTuple):
    file: str
    line: int
    header: str

    def __str__(self) -> str:
        return f"src/{self.file}:{self.line} includes {self.header}"


def includes_in(source: Path, files: list[str]) -> Iterator[Include]:
    known = set(files)
    for file in files:
        text = (source / file).read_text(errors="replace")
        for number, line in enumerate(text.splitlines(), 1):
            if found := re.match(r'\s*#\s*include\s*["<](.+?)[">]', line):
                for folder in [source, (source / file).parent]:
                    header = (folder / found[1]).resolve()
                    if header.is_relative_to(source):
                        name = header.relative_to(source).as_posix()
                        if name in known:
                            yield Include(file, number, name)
                            break


def upward_includes(files: list[str], includes: list[Include]) -> Iterator[str]:
    height = {name: number for number, names in enumerate(LAYERS) for name in names}
    for name in sorted({file.split("/")[0] for file in files} - height.keys()):
        yield f"src/{name} is in no layer: add it to .ci/layers.py and docs/architecture.md"
    for include in includes:
        own, other = include.file.split("/")[0], include.header.split("/")[0]
        if own != other and height.get(other, -1) >= height.get(own, len(LAYERS)):
            yield f"{include}, but {other} is not below {own}"


def circles(folder: str, includes: list[Include]) -> Iterator[str]:
    def subfolder(file: str) -> str | None:
        parts = file.removeprefix(folder + "/").split("/")
        return parts[0] if file.startswith(folder + "/") and len(parts) > 1 else None

    edges: dict[str, dict[str, Include]] = defaultdict(dict)
    for include in includes:
        own, other = subfolder(include.file), subfolder(include.header)
        if own and other and own != other:
            edges[own].setdefault(other, include)
    try:
        TopologicalSorter(edges).prepare()
    except CycleError as error:
        steps = [f"\n  {edges[own][other]}" for own, other in pairwise(reversed(error.args[1]))]
        yield f"the subfolders of src/{folder} include each other:" + "".join(steps)


def crowded_folders(files: list[str]) -> Iterator[str]:
    for folder, count in Counter(PurePosixPath(file).parent for file in files).items():
        if count > MOST_FILES:
            yield f"src/{folder} has {count} files directly in it, over the limit of {MOST_FILES}"


def faults_in(source: Path) -> list[str]:
    paths = sorted(path for path in source.rglob("*") if path.is_file())
    files = [path.relative_to(source).as_posix() for path in paths]
    files = [file for file in files if not file.startswith(FOREIGN) and "__pycache__" not in file]
    includes = list(includes_in(source, files))
    faults = [*upward_includes(files, includes), *crowded_folders(files)]
    return faults + [circle for folder in ORDERED for circle in circles(folder, includes)]


if __name__ == "__main__":
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "src"
    sys.exit("\n".join(faults_in(root.resolve())) or 0)

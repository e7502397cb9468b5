"""Leads the lines of CUDA source that was put together in Python back to the Python files.

A client compiles text that it has made from the user's strings, under a temporary name. The string
literals of the user's modules are compared with that text, and #line directives name those that
it holds, perhaps indented or with some lines filled in.
"""

import ast
import difflib
import functools
import hashlib
import linecache
import os
import re
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# Shorter strings are found in any source by chance.
_FEWEST_CHARACTERS = 6


class Literal(NamedTuple):
    file: str
    lines: list[str]  # bare
    numbers: list[int]  # where each stands in the file


def _bare(line: str) -> str:
    return line.strip(" \t\r;")


def _numbers_of(lines: list[str], spelling: list[str], first: int) -> list[int]:
    """`spelling` is the literal's lines in its file, which need not be those of its value."""
    if len(lines) == len(spelling):
        return list(range(first, first + len(lines)))
    numbers, rest, at = [], list(spelling), 0
    for line in lines:
        # These characters may be spelt in another way.
        piece = max(re.split(r"""[\0{}\\"']""", line), key=len) or line
        found = [i for i in range(at, len(rest)) if piece and piece in rest[i]]
        if found:
            at = found[0]
            rest[at] = rest[at].partition(piece)[2]
        numbers.append(first + at)
    return numbers


@functools.lru_cache(maxsize=4096)
def _literals_in(file: str, text: str) -> list[Literal]:
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return []
    literals, pieces, spelling = [], set[ast.AST](), text.split("\n")
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr):
            pieces.update(node.values)
            value = "".join(
                str(p.value) if isinstance(p, ast.Constant) else "\0" for p in node.values
            )
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in pieces:
            value = node.value
        else:
            continue
        if len(value) >= _FEWEST_CHARACTERS:
            lines = [_bare(line) for line in value.split("\n")]
            numbers = _numbers_of(lines, spelling[node.lineno - 1 : node.end_lineno], node.lineno)
            literals.append(Literal(file, lines, numbers))
    return literals


def _users_literals() -> Iterator[Literal]:
    """Those of the running code come first."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe())]
    # Some modules run code when they are asked for an attribute.
    modules = [m for m in list(sys.modules.values()) if type(m) is type(sys)]
    files += [vars(module).get("__file__") or "" for module in modules]
    packages = {
        os.path.dirname(sys.modules[n].__file__ or "")
        for n in ("os", "numpy", "cupy")
        if n in sys.modules
    }
    foreign = tuple(folder + "/" for folder in packages | {os.path.dirname(__file__)})
    for file in dict.fromkeys(files):
        if file and "-packages/" not in file and not file.startswith(foreign):
            yield from _literals_in(file, "".join(linecache.getlines(file)))


def _weight(lines: list[str]) -> int:
    return sum(map(len, lines))


def _origins(lines: list[str]) -> dict[int, tuple[str, int]]:
    """A file and a line for those of `lines` that come from a literal."""
    present = set(lines)
    candidates = []
    for literal in _users_literals():
        shared = _weight([line for line in literal.lines if line in present])
        if shared >= _FEWEST_CHARACTERS and 3 * shared >= _weight(literal.lines):
            candidates.append((shared - _weight(literal.lines) / 2, literal))
    origins: dict[int, tuple[str, int]] = {}
    for _, literal in sorted(candidates, key=lambda candidate: -candidate[0]):
        free = [line if i not in origins else "\0" for i, line in enumerate(lines)]
        steps = difflib.SequenceMatcher(None, literal.lines, free, autojunk=False).get_opcodes()
        matched = sum(_weight(literal.lines[a:b]) for tag, a, b, _, _ in steps if tag == "equal")
        if matched < _FEWEST_CHARACTERS:
            continue
        for tag, first, last, start, end in steps:
            if tag == "equal" or (tag == "replace" and last - first == end - start):
                for i in range(end - start):
                    origins.setdefault(start + i, (literal.file, literal.numbers[first + i]))
    return origins


def _quoted(path: str) -> str:
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def with_origins(source: str, folder: Path) -> str:
    """The source with directives. Its other lines name a copy of it, which is kept in `folder`."""
    encoded = source.encode(errors="replace")
    copy = folder / f"{hashlib.sha1(encoded).hexdigest()[:16]}.cu"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not copy.exists():
            copy.write_bytes(encoded)
    except OSError:
        pass  # reports then name its lines, but cannot show them
    lines = source.split("\n")
    origins = _origins([_bare(line) for line in lines])
    result: list[str] = []
    expected = ("", 0)
    for i, line in enumerate(lines):
        origin = origins.get(i, (str(copy), i + 1))
        if origin != expected and not (i > 0 and lines[i - 1].rstrip("\r").endswith("\\")):
            result.append(f"#line {origin[1]} {_quoted(origin[0])}")
            expected = origin
        result.append(line)
        expected = (expected[0], expected[1] + 1)
    return "\n".join(result)

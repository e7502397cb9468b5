"""The cell magic of `%load_ext softwarp`."""

import ast
import atexit
import functools
import html
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

from IPython.core.error import UsageError
from IPython.display import HTML, display

from softwarp import native

_COMMANDS = ("run", "check", "profile")
_FOUND_PROBLEM = 1


@functools.cache
def _folder() -> Path:
    """One for the session, so that a cell that has not changed is not compiled again."""
    folder = tempfile.mkdtemp(prefix="softwarp-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _is_python(cell: str) -> bool:
    try:
        ast.parse(cell)
    except SyntaxError:
        # Python with a mistake should get Python's message.
        return "#include" not in cell and "main(" not in cell.replace(" ", "")
    return True


def _stream(command: list[str | Path], environment: dict[str, str]) -> int:
    """A notebook shows what is written to sys.stdout, and not what goes to the descriptor."""
    with subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as process:
        try:
            for line in process.stdout or []:
                print(line.replace(f"{_folder()}/", ""), end="", flush=True)
        except KeyboardInterrupt:
            process.kill()
            raise
    return process.returncode


def _show(page: Path) -> None:
    text = html.escape(page.read_text(encoding="utf-8"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # IPython suggests IFrame, which needs a URL
        frame = HTML(
            f'<iframe sandbox="allow-scripts" srcdoc="{text}" '
            'style="width: 100%; height: 720px; border: 0"></iframe>'
        )
    display(frame)


def softwarp(line: str, cell: str) -> None:
    """%%softwarp run|check|profile [OPTIONS] [-- ARGUMENTS]

    Gives the cell, a whole program in CUDA C++ or in Python, to that command of Softwarp's. It runs
    in a process of its own, so a fault does not harm the notebook. `profile` shows its page.
    """
    words = shlex.split(line) or ["run"]
    if words[0] not in _COMMANDS:
        raise UsageError(f"%%softwarp takes one of {', '.join(_COMMANDS)} first, not {words[0]}")
    end = words.index("--") if "--" in words else len(words)
    options, arguments = words[:end], words[end + 1 :]

    source = _folder() / ("cell.py" if _is_python(cell) else "cell.cu")
    text = "\n" + cell  # the magic is the cell's first line
    if not source.exists() or source.read_bytes() != text.encode():
        source.write_bytes(text.encode())
    page = _folder() / "profile.html"
    page.unlink(missing_ok=True)

    # Headers and modules are found beside the notebook.
    environment = {**os.environ, "SOFTWARP_PYTHON": sys.executable, "PYTHONUNBUFFERED": "1"}
    for name in ("CPATH", "PYTHONPATH"):
        environment[name] = os.pathsep.join(filter(None, [os.environ.get(name), os.getcwd()]))
    if words[0] == "profile":
        environment["SOFTWARP_PROFILE_HTML"] = str(page)
    status = _stream([native.COMMAND, *options, "--", source, *arguments], environment)
    if page.exists():
        _show(page)
    if status != 0 and (words[0], status) != ("check", _FOUND_PROBLEM):
        raise UsageError(f"softwarp {words[0]} ended with status {status}")

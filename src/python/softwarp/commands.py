"""The wheel's commands, which become the programs of the same names."""

import os
import signal
import sys
from typing import NoReturn


def _become(name: str) -> NoReturn:
    # A program would inherit that Python ignores these.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    # Called in its environment, active or not, we run FILE.py there. pipx links to us from outside.
    if os.path.dirname(os.path.abspath(sys.argv[0])) == os.path.dirname(sys.executable):
        os.environ.setdefault("SOFTWARP_PYTHON", sys.executable)
    program = os.path.join(os.path.dirname(__file__), "root/bin", name)
    os.execv(program, [program, *sys.argv[1:]])


def softwarp() -> NoReturn:
    _become("softwarp")


def softwarp_nvcc() -> NoReturn:
    _become("softwarp-nvcc")

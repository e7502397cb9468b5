"""The installation that this package belongs to, and its libraries."""

import ctypes
import functools
import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel holds the installation. Elsewhere the package lies in share/softwarp/python.
ROOT = _PACKAGE / "root" if (_PACKAGE / "root").is_dir() else _PACKAGE.parents[3]
COMMAND = ROOT / "bin/softwarp"
LIBRARIES = ROOT / "lib/softwarp"
JOURNAL_VARIABLE = "SOFTWARP_CHECK_JOURNALS"


@functools.cache
def library(name: str) -> ctypes.CDLL:
    return ctypes.CDLL(str(LIBRARIES / name))


def is_checking() -> bool:
    return bool(os.environ.get(JOURNAL_VARIABLE))


def is_observed() -> bool:
    return is_checking() or bool(os.environ.get("SOFTWARP_PROFILE_DIR"))

"""What the tests of the command line share."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["BUILD"])
TOOLKIT = Path(os.environ["TOOLKIT"])
PROGRAMS = Path(__file__).resolve().parent / "programs"
EXAMPLES = PROGRAMS.parents[2] / "examples"
SOFTWARP = BUILD / "bin/softwarp"
OWN_NVCC = BUILD / "bin/softwarp-nvcc"
NVCC = TOOLKIT / "bin/nvcc"


class Case(unittest.TestCase):
    """Runs commands in a folder with an awkward name, and with a cache of its own."""

    folder: Path

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory())) / "a b 目录"
        cls.folder.mkdir()

    @classmethod
    def call(
        cls, *command: str | Path, status: int = 0, **variables: str
    ) -> subprocess.CompletedProcess[str]:
        environment = {**os.environ, "SOFTWARP_CACHE_DIR": str(cls.folder / "cache"), **variables}
        done = subprocess.run(
            command, cwd=cls.folder, env=environment, capture_output=True, text=True, timeout=300
        )
        if done.returncode != status:
            raise AssertionError(f"{command} ended with {done.returncode}: {done.stderr}")
        return done

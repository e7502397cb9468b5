"""`softwarp check` for a process that goes on: its findings are taken from time to time."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from softwarp import activation, native


class Verdict(NamedTuple):
    complaint: str = ""  # the report, if it has findings
    has_kernels: bool = False


def _is_complete(journal: Path) -> bool:
    """Whether its process, which is named in it, will write no more of it."""
    process = int(journal.name.partition(".")[0].partition("-")[2])
    return process == os.getpid() or not Path(f"/proc/{process}").exists()


class Checker:
    def __init__(self, options: Sequence[str]) -> None:
        """Activates Softwarp, with these options of `softwarp check`."""
        self._command = ["check", "--ignore=nothing-checked", *options]
        self._folder = Path(tempfile.mkdtemp(prefix="softwarp-"))
        self._journals = self._folder / "journals"
        self._journals.mkdir()
        # Options may name files, and tests may change the folder or the environment.
        self._start = Path.cwd(), dict(os.environ)
        try:
            activation.activate(self._command, {native.JOURNAL_VARIABLE: str(self._journals)})
        except BaseException:
            shutil.rmtree(self._folder)
            raise

    def restore_variable(self) -> None:
        os.environ[native.JOURNAL_VARIABLE] = str(self._journals)

    def take_findings(self) -> Verdict:
        """Those since the last time. Call softwarp_start_afresh first, which ends our journal."""
        journals = [str(path) for path in self._journals.iterdir() if _is_complete(path)]
        if not journals:
            return Verdict()
        # The command makes a report of what its program leaves in the folder.
        program = ["/bin/sh", "-c", f'mv -- "$@" "${native.JOURNAL_VARIABLE}"', "sh", *journals]
        report = self._folder / "report.json"
        folder, environment = self._start
        done = subprocess.run(
            [native.COMMAND, *self._command, f"--json={report}", "--", *program],
            cwd=folder,
            env=environment,
            capture_output=True,
        )
        if done.returncode != 0:
            return Verdict(done.stderr.decode(errors="replace").strip(), True)
        return Verdict("", json.loads(report.read_bytes())["kernels"] > 0)

    def close(self) -> None:
        os.environ.pop(native.JOURNAL_VARIABLE, None)
        native.library("libsoftwarp_core.so").softwarp_start_afresh()
        shutil.rmtree(self._folder)

"""`pytest --softwarp=h100 --softwarp-check`. Without these options the plug-in does nothing."""

from __future__ import annotations

import ctypes
import os
import shlex
from collections.abc import Generator

import pytest

from softwarp import TooLateError, activation, native
from softwarp.checking import Checker

# A test that has failed may have left a kernel that waits for it.
_MILLISECONDS_AFTER_FAILURE = 10_000


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("softwarp", "a virtual GPU").addoption
    add("--softwarp", metavar="GPU", help="Run on this virtual GPU, such as h100")
    add("--softwarp-check", action="store_true", help="Fail each test that causes a finding")
    add("--softwarp-timeout", metavar="SECONDS", help="Stop a kernel that runs for longer")
    add(
        "--softwarp-options",
        metavar="OPTIONS",
        default="",
        help="More options of `softwarp run` or `softwarp check`",
    )


# Before conftest.py files, which may ask whether there is a GPU.
@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    given = early_config.known_args_namespace
    options = activation.flags_of({"gpu": given.softwarp, "timeout": given.softwarp_timeout})
    try:
        options += shlex.split(given.softwarp_options)
        if not options and not given.softwarp_check:
            return
        checker = Checker(options) if given.softwarp_check else None
        if checker is None:
            activation.activate(["run", *options])
        else:
            early_config.add_cleanup(checker.close)
    except (ValueError, TooLateError) as error:
        raise pytest.UsageError(f"softwarp: {error}") from None
    early_config.pluginmanager.register(Session(checker), "softwarp-session")


def _name_of(error: int) -> str:
    name_of = native.library("libcudart.so.13").cudaGetErrorName
    name_of.restype = ctypes.c_char_p
    return str(name_of(error).decode())


class Session:
    def __init__(self, checker: Checker | None) -> None:
        self._core = native.library("libsoftwarp_core.so")
        self._checker = checker
        self._checked: set[str] = set()

    def _settle(self, has_failed: bool = False) -> tuple[str, bool]:
        """Waits for the GPU and mends it. Returns what was wrong, and whether kernels ran."""
        if has_failed:
            self._core.softwarp_wait_for_work(_MILLISECONDS_AFTER_FAILURE)
        else:
            while not self._core.softwarp_wait_for_work(200):
                pass  # Python handles its signals here
        # A test may have cleared the environment.
        if self._checker is not None:
            self._checker.restore_variable()
        fault = self._core.softwarp_start_afresh()
        complaint, has_kernels = self._checker.take_findings() if self._checker else ("", False)
        if fault and not complaint:
            complaint = f"Work on the GPU failed with {_name_of(fault)}, and nothing waited for it."
        return complaint, has_kernels

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self,
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if (complaint := self._settle(report.failed)[0]) and not report.failed:
            report.outcome, report.longrepr = "failed", complaint
        return report

    # Innermost, so that xfail sees a finding as it does any other failure.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        complaint, has_kernels = self._settle(call.excinfo is not None)
        has_failed = call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception)
        if complaint and not has_failed:
            try:
                pytest.fail(complaint, pytrace=False)
            except pytest.fail.Exception:
                call.excinfo = pytest.ExceptionInfo.from_current()
        report = yield
        if complaint and has_failed:
            report.sections.append(("softwarp", complaint))
        report.has_checked_kernels = has_kernels  # type: ignore[attr-defined]  # xdist passes it on
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if getattr(report, "has_checked_kernels", False):
            self._checked.add(report.nodeid)

    def pytest_report_header(self) -> str:
        gpu = os.environ.get("SOFTWARP_GPU", "the default GPU")
        return f"softwarp: {gpu}" + (", checked" if self._checker else "")

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._checker is not None:
            count = len(self._checked)
            tests = f"the kernels of {count} test{'s' * (count != 1)} were"
            terminalreporter.line(f"softwarp: {tests if count else 'no kernel was'} checked")

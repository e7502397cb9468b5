#!/usr/bin/env python3
"""Time the same kernels as CUDA, on OpenCL CPU runtimes, and as hand-written OpenMP loops.

A workload is NAME.cu (the kernels) beside NAME.cpp (inputs, launches and the OpenMP port).
A ratio is the CUDA time over the other system's time, so below 1 means that CUDA is faster.
"""

import argparse
import hashlib
import json
import os
import platform
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

HERE = Path(__file__).resolve().parent
HARNESS = HERE / "harness"
EMPTY = HARNESS / "empty.cu"
HOST_FLAGS = ["-std=c++20", "-O3", "-march=native", "-fopenmp"]
if platform.machine() == "x86_64":
    HOST_FLAGS.append("-mprefer-vector-width=512")  # the widest there is; GCC may tune for less
CUDA_FLAGS = ["-std=c++17", "-O3", "-arch=sm_90"]

Record = dict[str, Any]


class Failed(Exception):
    """A workload did not build, did not finish, or computed a wrong result."""


@dataclass
class System:
    name: str
    backend: str
    launcher: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    keeps_jit_cache: bool = False


class Builder:
    """Builds programs in a folder, naming each file after everything that went into it."""

    def __init__(self, folder: Path, cxx: list[str], nvcc: list[str], backends: set[str]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.cxx, self.nvcc = folder, cxx, nvcc
        self.common = [self.compile_host(HARNESS / name) for name in ("main.cpp", "workload.cpp")]
        self.backends = {
            backend: (self.compile_cuda if backend == "cuda" else self.compile_host)(
                HARNESS / f"backend_{backend}.cpp"
            )
            for backend in backends
        }

    def make(self, name: str, command: list[str], sources: list[Path]) -> Path:
        key = hashlib.sha256(" ".join(command).encode() + b"".join(s.read_bytes() for s in sources))
        target = self.folder / name.format(key=key.hexdigest()[:12])
        if not target.exists():
            partial = target.with_name(f"partial-{os.getpid()}-{target.name}")
            done = subprocess.run([*command, "-o", str(partial)], capture_output=True, text=True)
            if done.returncode != 0:
                raise Failed(f"{shlex.join(command)}\n{done.stderr.strip()}")
            partial.rename(target)
        return target

    def compile(self, source: Path, compiler: list[str]) -> Path:
        command = [*compiler, f"-I{HARNESS}", "-c", str(source)]
        headers = sorted(HARNESS.glob("*.h"))
        return self.make(f"{source.stem}-{{key}}.o", command, [source, *headers])

    def compile_host(self, source: Path) -> Path:
        extra = re.search(r"^// c\+\+: (.*)$", source.read_text(), re.MULTILINE)
        return self.compile(source, [*self.cxx, *HOST_FLAGS, *(extra[1].split() if extra else [])])

    def compile_cuda(self, source: Path) -> Path:
        prelude = ["-include", "prelude_cuda.h"] if source.suffix == ".cu" else []
        return self.compile(source, [*self.nvcc, *CUDA_FLAGS, *prelude])

    def program(self, kernels: Path, backend: str) -> Path:
        name = f"{kernels.stem}-{backend}-{{key}}"
        host = self.compile_host(kernels.with_suffix(".cpp"))
        objects = [str(path) for path in (host, *self.common, self.backends[backend])]
        if backend == "cuda":
            objects.append(str(self.compile_cuda(kernels)))
            return self.make(name, [*self.nvcc, *CUDA_FLAGS, *objects, "-lgomp"], [])
        if backend == "openmp":
            return self.make(name, [*self.cxx, "-fopenmp", *objects], [])
        # Static, so that a runtime which needs a newer C++ library can load its own.
        libraries = ["-static-libstdc++", "-static-libgcc", "-lOpenCL"]
        sources = [HARNESS / "prelude_opencl.h", kernels]
        program = self.make(name, [*self.cxx, "-fopenmp", *objects, *libraries], sources)
        program.with_suffix(".cl").write_text("\n".join(s.read_text() for s in sources))
        return program


class Contestant:
    """One system's process. It is stopped between its turns, so idle workers cannot spin."""

    def __init__(self, system: System, program: Path, timeout: float, stack: ExitStack) -> None:
        self.name, self.timeout = system.name, timeout
        self.errors = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))  # noqa: SIM115
        if system.keeps_jit_cache:
            cache = program.with_name(f"{program.name}-{system.name}-jit")
            cache.mkdir(exist_ok=True)
        else:
            cache = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        caches = dict.fromkeys(("XDG_CACHE_HOME", "CUDA_CACHE_PATH", "POCL_CACHE_DIR"), str(cache))
        self.process = subprocess.Popen(
            [*system.launcher, str(program), "--paced"],
            env=os.environ | caches | system.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            bufsize=0,
            process_group=0,
        )
        stack.enter_context(self.process)
        stack.callback(self.send_signal, signal.SIGKILL)
        self.first = self.read("first_ms")
        self.send_signal(signal.SIGSTOP)
        self.times: list[float] = []
        # The first pass always counts as it was timed when the cache was empty.
        cold = cache / "first_ms"
        if not cold.exists():
            cold.write_text(str(self.first["first_ms"]))
        self.first["first_ms"] = float(cold.read_text())

    def send_signal(self, number: int) -> None:
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)

    def read(self, key: str) -> Record:
        """Wait for the JSON line that has `key`, skipping whatever else a launcher prints."""
        assert self.process.stdout
        watchdog = threading.Timer(self.timeout, self.send_signal, [signal.SIGKILL])
        watchdog.start()
        try:
            for line in self.process.stdout:
                if line.startswith(b"{") and f'"{key}"'.encode() in line:
                    return dict(json.loads(line))
            status = self.process.wait()
        finally:
            watchdog.cancel()
        if status == -signal.SIGKILL:
            raise Failed(f"{self.name}: killed, or no answer in {self.timeout:g} s")
        self.errors.seek(0)
        raise Failed(f"{self.name}: exit status {status}: {self.errors.read().strip()[-600:]}")

    def time_round(self) -> None:
        assert self.process.stdin
        self.send_signal(signal.SIGCONT)
        with suppress(BrokenPipeError):  # read() says why the process ended
            self.process.stdin.write(b"\n")
        self.times += self.read("pass_ms")["pass_ms"]
        self.send_signal(signal.SIGSTOP)

    def finish(self) -> Record:
        assert self.process.stdin
        self.send_signal(signal.SIGCONT)
        self.process.stdin.close()
        self.read("verified")
        times = self.times
        return {"ms": median(times), "min_ms": min(times), "samples": len(times), **self.first}


def measure(
    systems: list[System], programs: dict[str, Path], rounds: int, timeout: float
) -> Record:
    """Time one workload, with the systems taking turns and a different one leading each round."""
    with ExitStack() as stack:
        contestants = [Contestant(s, programs[s.backend], timeout, stack) for s in systems]
        for number in range(rounds):
            lead = number % len(contestants)
            for contestant in contestants[lead:] + contestants[:lead]:
                contestant.time_round()
        return {contestant.name: contestant.finish() for contestant in contestants}


def ratios(timings: Record) -> dict[str, float]:
    """The ratios that the measured systems allow."""
    peers = [timing["ms"] for name, timing in timings.items() if name not in ("cuda", "openmp")]
    openmp = timings["openmp"]["ms"]
    if "cuda" not in timings:
        return {"best_peer_vs_openmp": min(peers) / openmp} if peers else {}
    cuda = timings["cuda"]["ms"]
    return ({"vs_best_peer": cuda / min(peers)} if peers else {}) | {"vs_openmp": cuda / openmp}


def summarize(workloads: Record) -> Record:
    by_name = {name: workload["ratios"] for name, workload in workloads.items()}
    summary: Record = {}
    for kind in next(iter(by_name.values())):
        values = {name: found[kind] for name, found in by_name.items()}
        worst = max(values, key=values.__getitem__)
        mean = geometric_mean(values.values())
        summary[kind] = {"geomean": mean, "worst": values[worst], "worst_workload": worst}
    return summary


def last_line(report: Record) -> str:
    if report["failures"]:
        return f"FAILED: {', '.join(report['failures'])}"
    parts = []
    for kind, ratio in report["summary"].items():
        parts.append(f"geomean {kind.replace('_', ' ')} {ratio['geomean']:.2f}")
        if kind == "vs_best_peer":
            parts.append(f"worst {ratio['worst']:.2f} ({ratio['worst_workload']})")
    return ", ".join(parts) or "nothing to compare with openmp: give --launcher or --opencl"


def print_table(title: str, rows: dict[str, dict[str, float]], digits: int) -> None:
    if not rows:
        return
    widths = {column: max(len(column) + 2, 10) for column in next(iter(rows.values()))}
    print(f"{title:<24}" + "".join(f"{c.replace('_', ' '):>{w}}" for c, w in widths.items()))
    for name, row in rows.items():
        print(f"{name:<24}" + "".join(f"{row[c]:>{w}.{digits}f}" for c, w in widths.items()))
    print()


def print_report(report: Record) -> None:
    def column(timings: Record, key: str) -> dict[str, float]:
        return {system: timing[key] for system, timing in timings.items()}

    workloads, empty = report["workloads"], report["empty"]
    first = {name: column(w["systems"], "first_ms") for name, w in workloads.items()}
    print_table("first pass with JIT, ms", first, 1)
    if empty:
        launch_us = {system: 1000 * t["ms"] / t["launches"] for system, t in empty.items()}
        overheads = {"start-up, ms": column(empty, "startup_ms"), "empty launch, us": launch_us}
        print_table("overhead", overheads, 2)
    warm = {name: column(w["systems"], "ms") | w["ratios"] for name, w in workloads.items()}
    print_table("warm pass, ms", warm, 3)
    for name, reason in report["failures"].items():
        print(f"{name}: {reason}")
    print(last_line(report))


def opencl_system(text: str) -> System:
    name, _, vendors = text.partition("=")
    if not name or not vendors or not Path(vendors).is_dir():
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=an existing folder")
    return System(name, "opencl", environment={"OCL_ICD_VENDORS": vendors})


def parse_arguments() -> argparse.Namespace:
    """Parse the command line, and add the `systems` and `kernels` that it selects."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", nargs="?", type=Path, default=HERE / "workloads", help="where the workloads are")
    add("--launcher", type=shlex.split, help="runs the CUDA programs; 'env' for a real GPU")
    add("--opencl", type=opencl_system, action="append", default=[], metavar="NAME=VENDORS_DIR")
    add("--only", default="", metavar="REGEX", help="run the workloads whose names match")
    add("--rounds", type=int, default=5)
    add("--timeout", type=float, default=120, help="seconds that one turn of a system may take")
    add("--cold", action="store_true", help="time the peers' JIT again, which takes longer")
    add("--json", action="store_true", help="print JSON instead of tables")
    add("--nvcc", type=shlex.split, default=["nvcc"], help="the CUDA compiler, with any flags")
    add("--cxx", type=shlex.split, default=["g++"], help="the host compiler, with any flags")
    add("--build-dir", type=Path, default=Path(tempfile.gettempdir()) / "softwarp-bench")
    add("--jobs", type=int, default=os.cpu_count(), help="compilers to run at once")
    args = parser.parse_args()

    for peer in args.opencl:
        peer.keeps_jit_cache = not args.cold
    cuda = [] if args.launcher is None else [System("cuda", "cuda", args.launcher)]
    args.systems = [*cuda, *args.opencl, System("openmp", "openmp")]
    names = ["cuda", "openmp", *(system.name for system in args.opencl)]
    if len(set(names)) < len(names):
        parser.error("each --opencl needs a name of its own, other than cuda and openmp")
    found = sorted(args.folder.resolve().glob("*.cu"))
    args.kernels = [path for path in found if re.search(args.only, path.stem)]
    if not args.kernels:
        parser.error(f"no matching workload in {args.folder}")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    return args


def compare(args: argparse.Namespace) -> Record:
    backends = {system.backend for system in args.systems}
    builder = Builder(args.build_dir.resolve(), args.cxx, args.nvcc, backends)
    kernels = [*args.kernels, EMPTY]
    with ThreadPoolExecutor(args.jobs) as pool:
        built = list(pool.map(lambda k: {b: builder.program(k, b) for b in backends}, kernels))

    report: Record = {"workloads": {}, "empty": {}, "failures": {}}
    for path, programs in zip(kernels, built, strict=True):
        print(f"timing {path.stem}", file=sys.stderr)
        try:
            timings = measure(args.systems, programs, args.rounds, args.timeout)
        except Failed as failure:
            report["failures"][path.stem] = str(failure)
            continue
        if path == EMPTY:
            report["empty"] = timings
        else:
            report["workloads"][path.stem] = {"systems": timings, "ratios": ratios(timings)}
    report["summary"] = {} if report["failures"] else summarize(report["workloads"])
    return report


def main() -> int:
    args = parse_arguments()
    try:
        report = compare(args)
    except (Failed, OSError) as failure:
        print(f"FAILED: {failure}", file=sys.stderr)
        return 1
    if args.json:
        print(json.dumps(report, indent=2))
    else:
        print_report(report)
    return 1 if report["failures"] else 0


if __name__ == "__main__":
    sys.exit(main())

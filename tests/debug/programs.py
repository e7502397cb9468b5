"""The programs that the tests debug. Running this file builds them, and fetches the clients."""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ["BUILD"])
SOFTWARP = BUILD / "bin/softwarp"
FOLDER = BUILD / "tests/debug"
CLIENTS = FOLDER / "clients"
NVCC = Path(os.environ["TOOLKIT"]) / "bin/nvcc"
OWN_NVCC = BUILD / "bin/softwarp-nvcc"

RECIPES = {
    "product": (NVCC, "product.cu", "-G"),
    "product-lines": (NVCC, "product.cu", "-lineinfo"),
    "scenes": (NVCC, "scenes.cu", "-G"),
    "scenes-own": (OWN_NVCC, "scenes.cu", "-G"),
}


def line_of(source: str, mark: str) -> int:
    lines = (HERE / source).read_text().splitlines()
    (number,) = [at for at, line in enumerate(lines, 1) if line.endswith(f"// {mark}")]
    return number


def is_current(target: Path, *inputs: Path) -> bool:
    return target.exists() and all(target.stat().st_mtime > one.stat().st_mtime for one in inputs)


def prepare() -> None:
    for name, (compiler, source, flag) in RECIPES.items():
        if not is_current(FOLDER / name, HERE / source, compiler):
            command = [compiler, flag, "-arch=compute_90", HERE / source, "-o", FOLDER / name]
            subprocess.run([str(word) for word in command], check=True)
    requirements = HERE / "requirements.txt"
    if not is_current(CLIENTS / "done", requirements):
        subprocess.run([sys.executable, "-m", "venv", FOLDER / "venv"], check=True)
        pip = [FOLDER / "venv/bin/pip", "install", "--quiet", "--disable-pip-version-check"]
        options = ["--upgrade", "--target", CLIENTS, "--requirement", requirements]
        subprocess.run([str(word) for word in [*pip, *options]], check=True)
        (CLIENTS / "done").touch()


if __name__ == "__main__":
    prepare()

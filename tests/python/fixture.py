"""A folder with kernels.cu as a Python module, built with cubins alone."""

import textwrap
from pathlib import Path

from harness import BUILD, NVCC, Case

SOURCE = Path(__file__).resolve().with_name("kernels.cu")
PACKAGE_PATH = str(BUILD / "share/softwarp/python")

MODULE = """
import ctypes, os
library = ctypes.CDLL(os.path.dirname(os.path.abspath(__file__)) + "/libkernels.so")
allocate, launch, finish = library.allocate, library.launch, library.finish
launch_for_ever, capability = library.launch_for_ever, library.capability
allocate.restype = ctypes.c_void_p
launch.argtypes = ctypes.c_void_p, ctypes.c_int
launch_for_ever.argtypes = [ctypes.c_void_p]
"""


def line_of(path, comment):
    """ "NAME:LINE" for the line that ends in this comment."""
    lines = path.read_text().splitlines()
    return f"{path.name}:{1 + [line.endswith(' ' + comment) for line in lines].index(True)}"


class Scripts(Case):
    @classmethod
    def write(cls, name, text):
        (cls.folder / name).write_text(textwrap.dedent(text))
        return cls.folder / name


class WithKernels(Scripts):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        targets = [f"-gencode=arch=compute_{sm},code=sm_{sm}" for sm in (75, 90)]
        flags = ["-shared", "-Xcompiler=-fPIC", "-lineinfo", *targets]
        cls.call(NVCC, *flags, SOURCE, "-o", "libkernels.so")
        cls.write("kernels.py", MODULE)

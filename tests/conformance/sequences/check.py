#!/usr/bin/env python3
"""Runs each form through the driver API, and compares checksums of its results with a recording."""

import argparse
import ctypes
import json
import sys
import zlib
from pathlib import Path

from form import Form
from inputs import MIXTURES
from scalar_forms import scalar_forms
from tensor_forms import tensor_forms

BUFFER_BYTES = 1 << 21


class DriverError(Exception):
    pass


class Device:
    def __init__(self) -> None:
        self.library = ctypes.CDLL("libcuda.so.1")
        context = ctypes.c_void_p()
        self.input, self.output = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        for pointer in [self.input, self.output]:
            self.call("cuMemAlloc_v2", ctypes.byref(pointer), ctypes.c_size_t(BUFFER_BYTES))

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.library, name)(*arguments):
            raise DriverError(f"{name} gave error {status}")

    def write(self, address: ctypes.c_void_p, data: bytes) -> None:
        self.call("cuMemcpyHtoD_v2", address, data, ctypes.c_size_t(len(data)))

    def read(self, address: ctypes.c_void_p, size: int) -> bytes:
        result = ctypes.create_string_buffer(size)
        self.call("cuMemcpyDtoH_v2", result, address, ctypes.c_size_t(size))
        return result.raw

    def launch(self, ptx: str, blocks: int, threads: int, *arguments: ctypes.c_void_p) -> None:
        """Runs the kernel `form` to its end."""
        module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuModuleLoadData", ctypes.byref(module), ptx.encode())
        self.call("cuModuleGetFunction", ctypes.byref(kernel), module, b"form")
        pointers = (ctypes.c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        self.call("cuLaunchKernel", kernel, blocks, 1, 1, threads, 1, 1, 0, None, pointers, None)
        self.call("cuCtxSynchronize")
        self.call("cuModuleUnload", module)

    def run(self, form: Form) -> list[bytes]:
        """The output of each block."""
        blocks, size = len(MIXTURES), form.output_size
        self.write(self.input, b"".join(form.block_input(block) for block in range(blocks)))
        self.launch(form.ptx(), blocks, form.threads, self.input, self.output)
        result = self.read(self.output, blocks * size)
        return [result[block * size : (block + 1) * size] for block in range(blocks)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    parser.add_argument("--record", action="store_true", help="write the recording")
    parser.add_argument("--only", default="", help="take the forms whose label has this text")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take each Nth form")
    parser.add_argument("--dump", type=Path, help="write all result bytes to this JSON file")
    options = parser.parse_args()

    forms = [form for form in [*scalar_forms(), *tensor_forms()] if options.only in form.label]
    forms = forms[:: options.every]
    recorded: dict[str, list[str]] = {}
    if not options.record:
        rows = (line.split("\t") for line in options.recording.read_text().splitlines())
        recorded = {label: sums.split() for label, sums in rows}
    device, dump, failed = Device(), {}, 0
    for form in forms:
        try:
            outputs = device.run(form)
        except DriverError as error:
            print(f"FAIL {form.label}: {error}")
            failed += 1
            continue
        dump[form.label] = [output.hex() for output in outputs]
        sums = [f"{zlib.crc32(output):08x}" for output in outputs]
        if options.record:
            recorded[form.label] = sums
        elif sums != (wanted := recorded.get(form.label, [""] * len(sums))):
            wrong = [str(block) for block in range(len(sums)) if sums[block] != wanted[block]]
            print(f"FAIL {form.label}: other results for the mixtures {' '.join(wrong)}")
            failed += 1
    if options.record:
        lines = (f"{label}\t{' '.join(sums)}\n" for label, sums in recorded.items())
        options.recording.write_text("".join(lines))
    if options.dump:
        options.dump.write_text(json.dumps(dump))
    print(f"{len(forms) - failed} passed, {failed} failed")
    return 1 if failed or not forms else 0


if __name__ == "__main__":
    sys.exit(main())

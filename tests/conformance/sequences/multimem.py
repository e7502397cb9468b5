#!/usr/bin/env python3
"""Multicast objects and multimem on three devices, against CUDA's documents and the PTX ISA."""

import ctypes
import struct
import subprocess
import sys
import unittest
from collections.abc import Sequence

from check import Device, DriverError

PAGE = 2 << 20
DEVICES = 3
BY_DESCRIPTOR = 1
Handle = ctypes.c_uint64
Size = ctypes.c_size_t

device = Device()
call = device.call


def create(devices: int = DEVICES, size: int = 2 * PAGE) -> Handle:
    team = Handle()
    call(
        "cuMulticastCreate",
        ctypes.byref(team),
        struct.pack("IQQQ", devices, size, BY_DESCRIPTOR, 0),
    )
    return team


def allocate(ordinal: int, size: int = 2 * PAGE, handle_type: int = BY_DESCRIPTOR) -> Handle:
    memory = Handle()
    call(
        "cuMemCreate",
        ctypes.byref(memory),
        Size(size),
        struct.pack("4I16x", 1, handle_type, 1, ordinal),
        Size(0),
    )
    return memory


def mapped(handle: Handle, size: int = 2 * PAGE) -> ctypes.c_void_p:
    """Open to device 0."""
    address = ctypes.c_void_p()
    call("cuMemAddressReserve", ctypes.byref(address), Size(size), Size(0), Size(0), Size(0))
    call("cuMemMap", address, Size(size), Size(0), handle, Size(0))
    call("cuMemSetAccess", address, Size(size), struct.pack("3I", 1, 0, 3), Size(1))
    return address


def bind(team: Handle, memory: Handle, offset: int = 0, size: int = 2 * PAGE) -> None:
    call("cuMulticastBindMem", team, Size(offset), memory, Size(0), Size(size), Size(0))


def run(code: str, address: ctypes.c_void_p, threads: int = 1) -> bytes:
    """Gives what thread 0 leaves in %r0 to %r3."""
    text = f""".version 9.1
.target sm_103a
.address_size 64
.visible .entry form(.param .u64 team, .param .u64 out) {{
  .shared .align 16 .b8 tile[32];
  .reg .b16 %h<8>; .reg .b32 %r<4>, %t; .reg .b64 %team, %out, %x; .reg .pred %first;
  ld.param.u64 %team, [team]; ld.param.u64 %out, [out];
  mov.u32 %t, %tid.x; setp.eq.u32 %first, %t, 0;
  mov.b32 %r0, 0; mov.b32 %r1, 0; mov.b32 %r2, 0; mov.b32 %r3, 0;
  {code}
  @%first st.global.v4.b32 [%out], {{%r0, %r1, %r2, %r3}};
}}"""
    device.launch(text, 1, threads, address, device.output)
    return device.read(device.output, 16)


def in_child(*arguments: str, descriptors: Sequence[int] = ()) -> subprocess.Popen[str]:
    pipe = subprocess.PIPE
    return subprocess.Popen(
        [sys.executable, "-B", __file__, *arguments],
        pass_fds=descriptors,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        text=True,
    )


class Multimem(unittest.TestCase):
    def setUp(self) -> None:
        self.team = create()
        for ordinal in range(DEVICES):
            call("cuMulticastAddDevice", self.team, ordinal)
        memories = [allocate(ordinal) for ordinal in range(DEVICES)]
        self.copies = [mapped(memory) for memory in memories]
        bind(self.team, memories[0])
        # A mapping sees what is bound later.
        self.address = mapped(self.team)
        bind(self.team, memories[1])
        call("cuMulticastBindAddr", self.team, Size(0), self.copies[2], Size(2 * PAGE), Size(0))

    def fill(self, format_: str, *values: Sequence[float]) -> None:
        for copy, numbers in zip(self.copies, values, strict=True):
            device.write(copy, struct.pack(format_, *numbers))

    def contents(self, format_: str) -> list[tuple[float, ...]]:
        size = struct.calcsize(format_)
        return [struct.unpack(format_, device.read(copy, size)) for copy in self.copies]

    def load(
        self, form: str, format_: str, result: str = "%r0", after: str = ""
    ) -> tuple[float, ...]:
        code = f"multimem.ld_reduce.{form} {result}, [%team]; {after}"
        return struct.unpack_from(format_, run(code, self.address))

    def test_reduces_integers_as_it_loads(self) -> None:
        self.fill("i", [-6], [3], [10])
        for form, wanted in [
            ("add.s32", 7),
            ("min.s32", -6),
            ("min.u32", 3),
            ("acquire.sys.global.max.s32", 10),
            ("and.b32", 2),
            ("or.b32", -5),
            ("xor.b32", -13),
        ]:
            self.assertEqual(self.load(form, "i"), (wanted,), form)
        self.fill("q", [1 << 40], [-1], [5])
        self.assertEqual(
            self.load("add.u64", "q", "%x", "mov.b64 {%r0, %r1}, %x;"), ((1 << 40) + 4,)
        )

    def test_reduces_floats_in_the_accumulator_that_is_asked_for(self) -> None:
        self.fill("4f", [1, 2, 3, 4], [0.5] * 4, [-8, 0, 8, 16])
        self.assertEqual(
            self.load("add.v4.f32", "4f", "{%r0, %r1, %r2, %r3}"), (-6.5, 2.5, 11.5, 20.5)
        )
        self.fill("d", [1], [2.0**-40], [2])
        self.assertEqual(
            self.load("add.f64", "d", "%x", "mov.b64 {%r0, %r1}, %x;"), (3 + 2.0**-40,)
        )
        self.fill("2e", [2048, -1], [1, 5], [1, 2])
        self.assertEqual(self.load("add.f16x2", "2e"), (2048, 6))
        self.assertEqual(self.load("add.acc::f32.f16x2", "2e"), (2050, 6))
        self.assertEqual(
            self.load("min.v2.f16", "2e", "{%h0, %h1}", "mov.b32 %r0, {%h0, %h1};"), (1, -1)
        )
        # 16 + 1 + 1, 1 + 1 + 1, 448 + 448 + 0 and 1 - 2 + 0 in e4m3
        self.fill("4B", [0x58, 0x38, 0x7E, 0x38], [0x38, 0x38, 0x7E, 0xC0], [0x38, 0x38, 0, 0])
        self.assertEqual(self.load("add.e4m3x4", "4B"), (0x58, 0x44, 0x7E, 0xB8))
        self.assertEqual(self.load("add.acc::f16.e4m3x4", "4B"), (0x59, 0x44, 0x7E, 0xB8))

    def test_stores_and_reduces_in_every_copy(self) -> None:
        code = "mad.wide.u32 %x, %t, 8, %team; cvt.rn.f32.u32 %r0, %t;"
        code += "multimem.st.v2.f32 [%x], {%r0, 1.5};"
        run(code, self.address, 40)
        self.assertEqual(self.contents("80f"), [tuple(x for t in range(40) for x in (t, 1.5))] * 3)
        self.fill("If2e", [1, 1, 1, 1], [2, 2, 2, 2], [3, 3, 3, 3])
        code = (
            "@!%first multimem.red.release.sys.add.u32 [%team], 2;"
            "multimem.red.add.f32 [%team + 4], 0.5;"
            "mov.b32 %r0, 0x40003c00; multimem.red.add.f16x2 [%team + 8], %r0;"
        )
        run(code, self.address, 40)
        self.assertEqual(
            self.contents("If2e"), [(78 + i, 20 + i, 40 + i, 80 + i) for i in (1, 2, 3)]
        )

    def test_copies_in_bulk(self) -> None:
        self.fill("8I", [1] * 8, [2] * 8, [3] * 8)
        form = "async.bulk.global.shared::cta.bulk_group"
        code = (
            f"st.shared.v4.u32 [tile], {{10, 20, 30, 40}}; fence.proxy.async;"
            f"multimem.cp.{form} [%team], [tile], 16;"
            f"multimem.cp.reduce.{form}.add.u32 [%team + 16], [tile], 16;"
            "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
        )
        run(code, self.address)
        self.assertEqual(
            self.contents("8I"),
            [(10, 20, 30, 40, 10 + i, 20 + i, 30 + i, 40 + i) for i in (1, 2, 3)],
        )

    def test_leaves_out_what_is_unbound(self) -> None:
        self.fill("I", [1], [2], [4])
        self.assertEqual(self.load("add.u32", "I"), (7,))
        call("cuMulticastUnbind", self.team, 0, Size(0), Size(2 * PAGE))
        self.assertEqual(self.load("add.u32", "I"), (6,))
        memory = allocate(0, PAGE)
        device.write(mapped(memory, PAGE), struct.pack("I", 100))
        bind(self.team, memory, PAGE, PAGE)
        call("cuMemRelease", memory)
        self.assertEqual(self.load("add.u32", "I"), (6,))
        self.assertEqual(
            run(f"multimem.ld_reduce.max.u32 %r0, [%team + {PAGE}];", self.address)[0], 100
        )
        call("cuMemUnmap", self.address, Size(2 * PAGE))
        call("cuMemRelease", self.team)

    def test_refuses_what_does_not_fit(self) -> None:
        pair = create(2)
        for ordinal in (0, 1):
            call("cuMulticastAddDevice", pair, ordinal)
        for mistake in [
            lambda: create(0),
            lambda: create(2, 1000),
            lambda: call("cuMulticastAddDevice", pair, 2),
            lambda: call("cuMulticastAddDevice", allocate(0), 0),
            lambda: bind(pair, allocate(2)),
            lambda: bind(pair, allocate(0), PAGE),
            lambda: bind(pair, allocate(0, PAGE)),
            lambda: bind(pair, allocate(0, handle_type=0)),
            lambda: bind(self.team, allocate(0)),
        ]:
            with self.assertRaisesRegex(DriverError, "error 1$"):
                mistake()

    def test_faults_at_an_ordinary_address(self) -> None:
        output, errors = in_child("stray").communicate()
        self.assertIn("error 700", output)
        self.assertIn("not in a multicast object", errors)

    def test_a_team_spans_processes(self) -> None:
        team, descriptor = create(2), ctypes.c_int()
        call("cuMemExportToShareableHandle", ctypes.byref(descriptor), team, BY_DESCRIPTOR, Size(0))
        child = in_child("join", str(descriptor.value), descriptors=[descriptor.value])
        _, address = join(team, 0, 30)
        assert child.stdout is not None
        self.assertEqual(child.stdout.readline(), "bound\n")
        code = "multimem.ld_reduce.add.u32 %r0, [%team]; multimem.st.u32 [%team], %r0;"
        self.assertEqual(run(code, address)[0], 42)
        self.assertEqual(child.communicate("\n"), ("42\n", ""))


def join(team: Handle, ordinal: int, value: int) -> tuple[ctypes.c_void_p, ctypes.c_void_p]:
    """Gives the addresses of the device's own memory, and of the team's."""
    memory = allocate(ordinal)
    own = mapped(memory)
    device.write(own, struct.pack("I", value))
    call("cuMulticastAddDevice", team, ordinal)
    bind(team, memory)
    return own, mapped(team)


def main() -> None:
    if sys.argv[1:2] == ["join"]:
        team = Handle()
        call(
            "cuMemImportFromShareableHandle",
            ctypes.byref(team),
            Size(int(sys.argv[2])),
            BY_DESCRIPTOR,
        )
        own, _ = join(team, 1, 12)
        print("bound", flush=True)
        input()
        print(device.read(own, 4)[0])
    elif sys.argv[1:2] == ["stray"]:
        try:
            run("multimem.st.u32 [%team], 1;", device.input)
        except DriverError as error:
            print(error)
    else:
        unittest.main()


if __name__ == "__main__":
    main()

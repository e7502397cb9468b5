"""The CUDA runtime through ctypes, and arrays of any of the libraries' element types."""

import ctypes
import functools
import math
import struct

runtime = ctypes.CDLL("libcudart.so.13")

# By name: cudaDataType, the struct code of a part, and the number of parts.
TYPES = {
    "f16": (2, "e", 1),
    "bf16": (14, "H", 1),
    "f32": (0, "f", 1),
    "f64": (1, "d", 1),
    "c16": (6, "e", 2),
    "c32": (4, "f", 2),
    "c64": (5, "d", 2),
    "i8": (3, "b", 1),
    "ci8": (7, "b", 2),
    "u8": (8, "B", 1),
    "i32": (10, "i", 1),
    "i64": (24, "q", 1),
    "e4m3": (28, "B", 1),
    "e5m2": (29, "B", 1),
}
FRACTION_BITS = {"e4m3": 3, "e5m2": 2, "bf16": 7}


def decode(kind, code):
    fraction = FRACTION_BITS[kind]
    width = 15 if kind == "bf16" else 7
    bias = 2 ** (width - fraction - 1) - 1
    field, rest = divmod(code % 2**width, 2**fraction)
    size = (rest + (2**fraction if field else 0)) * 2.0 ** (max(field, 1) - bias - fraction)
    return -size if code >> width else size


@functools.cache
def encode(kind, value):
    if kind == "bf16":
        return struct.unpack("I", struct.pack("f", value))[0] >> 16
    return min(range(256), key=lambda code: abs(decode(kind, code) - value))


def pack(kind, parts):
    code = TYPES[kind][1]
    if kind in FRACTION_BITS:
        parts = [encode(kind, part) for part in parts]
    elif code in "bBiq":
        parts = [int(part) for part in parts]
    return struct.pack(f"{len(parts)}{code}", *parts)


def unpack(kind, data):
    parts = [part for (part,) in struct.iter_unpack(TYPES[kind][1], data)]
    return [decode(kind, part) for part in parts] if kind in FRACTION_BITS else parts


def mix(seed):
    seed = (seed + 0x632BE5AB) * 0x9E3779B1 % 2**32
    seed = (seed ^ seed >> 15) * 0x85EBCA77 % 2**32
    return seed ^ seed >> 13


@functools.cache
def eighths(kind, count, seed, diagonal=0):
    """Multiples of 1/8, or integers. Each 8 x 8 matrix in them may have a large, real diagonal."""
    _, code, width = TYPES[kind]
    unit = 1 if code in "biq" else 1 / 8
    parts = [(mix(seed * 4096 + i) % 17 - 8) * unit for i in range(count * width)]
    for i in range(count if diagonal else 0):
        if i % 64 % 9 == 0:
            parts[i * width : (i + 1) * width] = [diagonal + i % 64 // 9, 0][:width]
    return pack(kind, parts)


class Arena:
    """One block of device memory, which each call's arrays take from anew."""

    SIZE = 1 << 27

    def __init__(self):
        self.base = ctypes.c_void_p()
        assert runtime.cudaMalloc(ctypes.byref(self.base), ctypes.c_size_t(self.SIZE)) == 0
        self.used = 0

    def take(self, size):
        address = self.base.value + self.used
        self.used += (size + 1023) // 512 * 512
        assert self.used <= self.SIZE
        return address


def copy(to, source, size):
    assert runtime.cudaMemcpy(to, source, ctypes.c_size_t(size), 4) == 0


class Array:
    """Bytes on the device, or on the host if there is no arena."""

    def __init__(self, kind, data, arena=None):
        self.kind, self.start = kind, data
        self.buffer = ctypes.create_string_buffer(data, len(data))
        self.on_device = arena is not None
        self.address = arena.take(len(data)) if arena else ctypes.addressof(self.buffer)
        if arena:
            copy(ctypes.c_void_p(self.address), self.buffer, len(data))

    def read(self):
        if self.on_device:
            copy(self.buffer, ctypes.c_void_p(self.address), len(self.start))
        return self.buffer.raw

    def digest(self, ignore_signs=False, count=None):
        """Nothing if it is unchanged, or else a weighted sum of the parts that have changed."""
        data = self.read()
        if data == self.start or count == 0:
            return ""
        end = count and count * TYPES[self.kind][2]
        old, new = unpack(self.kind, self.start)[:end], unpack(self.kind, data)[:end]
        if self.kind in ("i32", "i64") and len(new) <= 16:
            return ",".join(str(now) for was, now in zip(old, new, strict=True) if now != was)
        if ignore_signs and TYPES[self.kind][2] == 2:
            old, new = ([*map(math.hypot, v[::2], v[1::2])] for v in (old, new))
        slope = 0 if ignore_signs else 0.5
        total = sum(
            (0.2 + mix(i) % 97 / 50) * (abs(now) + slope * now)
            for i, (was, now) in enumerate(zip(old, new, strict=True))
            if now != was
        )
        return f"~{total:.5g}"

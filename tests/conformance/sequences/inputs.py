"""Seeded numbers of every format, in the mixtures that show how a sum is rounded."""

import functools
import random
import struct
import zlib

POOL_BYTES = 8192

# Exponent and fraction bits.
FLOATS = {
    "e4m3": (4, 3),
    "e5m2": (5, 2),
    "f16": (5, 10),
    "bf16": (8, 7),
    "tf32": (8, 23),
    "f32": (8, 23),
    "f64": (11, 52),
}

# What block i of a launch gets for the operands A, B and C.
MIXTURES = [
    ("plain", "plain", "plain"),
    ("wide", "wide", "wide"),
    ("plain", "plain", "large"),
    ("tiny", "wide", "tiny"),
    ("tiny", "tiny", "zero"),
    ("huge", "plain", "huge"),
    ("special", "special", "special"),
    ("rare", "rare", "zero"),
    ("faint", "faint", "zero"),
]


def float_code(type_: str, kind: str, rng: random.Random) -> int:
    exponent_bits, fraction_bits = FLOATS[type_]
    top = (1 << exponent_bits) - 1
    bias = top // 2
    sign = rng.getrandbits(1) << (exponent_bits + fraction_bits)
    fraction = rng.getrandbits(fraction_bits)
    chance = rng.random()
    if chance < {"zero": 1, "rare": 0.8, "wide": 0.2}.get(kind, 0):
        return sign
    # A NaN's payload would show the order of an f64 chain's operands, which is not pinned.
    if kind == "special" and chance < 0.02:
        is_nan = chance < 0.004 and type_ != "f64"
        return sign | top << fraction_bits | (fraction | 1 if is_nan else 0)
    if kind == "special" and chance < 0.1:
        return sign
    low, high = {
        "wide": (bias - 12, bias + 6),
        "large": (bias + 8, bias + 14),
        "tiny": (-2, 2),
        "faint": (bias // 2 - 10, bias // 2 - 4),  # their products are denormal
        "huge": (top - 6, top - 1),
    }.get(kind, (bias - 3, bias + 2))
    field = rng.randint(low, high)
    if field < 0:
        fraction >>= rng.randrange(fraction_bits)
    return sign | min(max(field, 0), top - 1) << fraction_bits | fraction


def metadata(choices: str, rng: random.Random) -> bytes:
    return bytes.fromhex("".join(rng.choices(choices, k=2 * POOL_BYTES)))


@functools.cache
def pool(type_: str, kind: str) -> bytes:
    rng = random.Random(f"{type_} {kind}")
    if type_ in FLOATS:
        size = (1 + sum(FLOATS[type_])) // 8
        codes = (float_code(type_, kind, rng) for _ in range(POOL_BYTES // size))
        return b"".join(code.to_bytes(size, "little") for code in codes)
    if type_ == "2:4":
        return metadata("489cde", rng)
    if type_ == "1:2":
        return metadata("4e", rng)
    if type_ == "oob":
        halves = [0x7FF7, 0xFFF7, 0x7FFF, 0x7FF8, 0x3C00, 0xC123, 0x4100, 0x3E55]
        return struct.pack(f"<{POOL_BYTES // 2}H", *rng.choices(halves, k=POOL_BYTES // 2))
    if type_ == "s32" and kind == "huge":
        near_limit = (2**31 + rng.randint(-40000, 40000) for _ in range(POOL_BYTES // 4))
        return struct.pack(f"<{POOL_BYTES // 4}I", *near_limit)
    return rng.randbytes(POOL_BYTES)


def draw(type_: str, kind: str, size: int, seed: str) -> bytes:
    """`size` bytes of numbers, as runs from the pool of their type and kind."""
    numbers = pool(type_, kind)
    run = 1000
    starts = (
        zlib.crc32(f"{seed} {i}".encode()) % (POOL_BYTES - run) // 8 * 8
        for i in range(size // run + 1)
    )
    return b"".join(numbers[start : start + run] for start in starts)[:size]

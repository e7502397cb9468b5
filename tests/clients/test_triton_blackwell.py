"""Triton's products in tensor memory, against NumPy. Run them with `--gpu b200`."""

import numpy as np
import pytest

softwarp_triton = pytest.importorskip("softwarp_triton")
import triton  # noqa: E402
import triton.language as tl  # noqa: E402

softwarp_triton.activate()
Tensor = softwarp_triton.Tensor
RNG = np.random.default_rng(1)
M, N, K = 256, 256, 512

pytestmark = pytest.mark.skipif(
    triton.runtime.driver.active.get_device_capability(0)[0] != 10, reason="needs --gpu b200"
)

# Some codes of each format, and their values.
CODES = {
    "e4m3": {0: 0, 0x30: 0.5, 0x38: 1, 0x44: 3, 0xBC: -1.5, 0xC8: -4},
    "e5m2": {0: 0, 0x38: 0.5, 0x3C: 1, 0x42: 3, 0xBE: -1.5, 0xC4: -4},
    "e2m1": {0: 0, 1: 0.5, 2: 1, 5: 3, 11: -1.5, 14: -4},
}


@triton.jit
def dot(a, b, to, n, k, rows: tl.constexpr, columns: tl.constexpr, kind: tl.constexpr):
    row = tl.program_id(0) * rows + tl.arange(0, rows)[:, None]
    column = tl.program_id(1) * columns + tl.arange(0, columns)[None, :]
    total = tl.zeros((rows, columns), to.dtype.element_ty)
    for first in range(0, k, 64):
        term = first + tl.arange(0, 64)
        left = tl.load(a + row * k + term[None, :]).to(kind)
        right = tl.load(b + term[:, None] * n + column).to(kind)
        total = tl.dot(left, right, total, out_dtype=to.dtype.element_ty)
    tl.store(to + row * n + column, total)


@triton.jit
def dot_twice(a, b, to, size: tl.constexpr):
    at = tl.arange(0, size)[:, None] * size + tl.arange(0, size)[None, :]
    right = tl.load(b + at)
    tl.store(to + at, tl.dot(tl.dot(tl.load(a + at), right).to(tl.float16), right.T))


@triton.jit
def specialized_dot(a, b, to, size, k):
    left = tl.make_tensor_descriptor(a, [size, k], [k, 1], [128, 64])
    right = tl.make_tensor_descriptor(b, [size, k], [k, 1], [128, 64])
    result = tl.make_tensor_descriptor(to, [size, size], [size, 1], [128, 128])
    row, column = tl.program_id(0) * 128, tl.program_id(1) * 128
    total = tl.zeros((128, 128), tl.float32)
    for step in tl.range(k // 64, warp_specialize=True):
        total = tl.dot(left.load([row, step * 64]), right.load([column, step * 64]).T, total)
    result.store([row, column], total)


@triton.jit
def load_rows(source, rows, width: tl.constexpr, step, steps):
    return tl.load(source + (rows[:, None] * steps + step) * width + tl.arange(0, width)[None, :])


@triton.jit
def dot_scaled(
    a, a_scales, b, b_scales, to, n, k, kinds: tl.constexpr, block: tl.constexpr, cols: tl.constexpr
):
    row = tl.program_id(0) * 128 + tl.arange(0, 128)
    column = tl.program_id(1) * cols + tl.arange(0, cols)
    total = tl.zeros((128, cols), tl.float32)
    steps = k // 128
    for step in range(steps):
        left = load_rows(a, row, 64 if kinds[0] == "e2m1" else 128, step, steps)
        right = load_rows(b, column, 64 if kinds[1] == "e2m1" else 128, step, steps)
        of_rows = load_rows(a_scales, row, 128 // block, step, steps)
        of_columns = load_rows(b_scales, column, 128 // block, step, steps)
        if block == 16:
            of_rows = of_rows.to(tl.float8e4nv, bitcast=True)
            of_columns = of_columns.to(tl.float8e4nv, bitcast=True)
        total = tl.dot_scaled(left, of_rows, kinds[0], right.T, of_columns, kinds[1], total)
    tl.store(to + row[:, None] * n + column[None, :], total)


def expect_tensor_memory(kernel, result, wanted):
    assert "tcgen05.mma" in kernel.asm["ptx"]
    np.testing.assert_array_equal(result.numpy(), wanted)


@pytest.mark.parametrize(
    ("kind", "stored", "summed", "rows", "columns"),
    [
        (tl.float16, np.float16, np.float32, 128, 128),
        (tl.float16, np.float16, np.float16, 64, 64),
        (tl.bfloat16, np.float32, np.float32, 256, 16),
        (tl.float32, np.float32, np.float32, 64, 32),
        (tl.float8e4nv, np.float16, np.float32, 128, 64),
        (tl.int8, np.int8, np.int32, 128, 64),
    ],
)
def test_dot(kind, stored, summed, rows, columns):
    a, b = RNG.integers(-2, 3, (M, K)).astype(stored), RNG.integers(-2, 3, (K, N)).astype(stored)
    result = Tensor((M, N), summed)
    launch = dot[M // rows, N // columns]
    kernel = launch(Tensor.from_numpy(a), Tensor.from_numpy(b), result, N, K, rows, columns, kind)
    expect_tensor_memory(kernel, result, a.astype(np.float32) @ b)


def test_a_product_as_a_factor():
    a, b = RNG.integers(-2, 3, (2, 128, 128)).astype(np.float16)
    result = Tensor(a.shape, np.float32)
    kernel = dot_twice[(1,)](Tensor.from_numpy(a), Tensor.from_numpy(b), result, 128)
    expect_tensor_memory(kernel, result, a.astype(np.float32) @ b @ b.T)


def test_specialized_warps():
    a, b = RNG.integers(-2, 3, (2, M, K)).astype(np.float16)
    result = Tensor((M, M), np.float32)
    kernel = specialized_dot[2, 2](Tensor.from_numpy(a), Tensor.from_numpy(b), result, M, K)
    expect_tensor_memory(kernel, result, a.astype(np.float32) @ b.T)


def scaled_factor(kind, rows, block):
    """Its codes, its scales, and what they stand for."""
    chosen = RNG.integers(len(CODES[kind]), size=(rows, K))
    codes = np.array(list(CODES[kind]), np.uint8)[chosen]
    if kind == "e2m1":
        codes = codes[:, ::2] | codes[:, 1::2] << 4
    powers = RNG.integers(-1, 2, (rows, K // block))
    scales = (7 + powers << 3 if block == 16 else 127 + powers).astype(np.uint8)
    values = np.array(list(CODES[kind].values()))[chosen] * np.repeat(2.0**powers, block, axis=1)
    return Tensor.from_numpy(codes), Tensor.from_numpy(scales), values


@pytest.mark.parametrize(
    ("kinds", "block", "columns"),
    [
        (("e4m3", "e5m2"), 32, 128),
        (("e4m3", "e2m1"), 32, 256),
        (("e2m1", "e2m1"), 32, 64),
        (("e2m1", "e2m1"), 16, 128),
    ],
)
def test_dot_scaled(kinds, block, columns):
    *a, left = scaled_factor(kinds[0], M, block)
    *b, right = scaled_factor(kinds[1], N, block)
    result = Tensor((M, N), np.float32)
    kernel = dot_scaled[M // 128, N // columns](*a, *b, result, N, K, kinds, block, columns)
    expect_tensor_memory(kernel, result, left @ right.T)


@triton.jit
def move_rows(source, to, picked, placed, height, width, rows: tl.constexpr, columns: tl.constexpr):
    reader = tl.make_tensor_descriptor(source, [height, width], [width, 1], [1, columns])
    writer = tl.make_tensor_descriptor(to, [height, width], [width, 1], [1, columns])
    first = tl.program_id(0) * columns
    tile = reader.gather(tl.load(picked + tl.arange(0, rows)), first)
    number = tl.arange(0, rows)[:, None] + tl.arange(0, columns)[None, :]
    writer.scatter(tile + number.to(tile.dtype), tl.load(placed + tl.arange(0, rows)), first)


@pytest.mark.parametrize(("stored", "columns"), [(np.int8, 32), (np.float16, 32), (np.int32, 128)])
def test_gathers_and_scatters_rows(stored, columns):
    """The last rows and columns lie outside the tensors."""
    height, width, rows = 40, 2 * columns - 16, 32
    source = RNG.integers(-50, 50, (height, width)).astype(stored)
    picked, placed = (RNG.permutation(height + 8)[:rows].astype(np.int32) for _ in range(2))
    result = Tensor.from_numpy(np.zeros_like(source))
    inputs = [Tensor.from_numpy(source), result, *map(Tensor.from_numpy, (picked, placed))]
    ptx = move_rows[(2,)](*inputs, height, width, rows, columns).asm["ptx"]
    assert "tile::gather4" in ptx
    assert "tile::scatter4" in ptx
    wanted = np.zeros((height + 8, width), stored)
    number = np.arange(rows)[:, None] + np.arange(width) % columns
    wanted[placed] = np.pad(source, ((0, 8), (0, 0)))[picked] + number
    np.testing.assert_array_equal(result.numpy(), wanted[:height])


@triton.jit
def dot_padded(a, a_scales, b, b_scales, to, k):
    left = tl.make_tensor_descriptor(a, [128, k], [k, 1], [128, 128])
    right = tl.make_tensor_descriptor(b, [128, k // 2], [k // 2, 1], [128, 64])
    line = tl.arange(0, 128)
    total = tl.zeros((128, 128), tl.float32)
    for step in range(k // 128):
        x, x_scales = left.load([0, step * 128]), load_rows(a_scales, line, 4, step, k // 128)
        y, y_scales = right.load([0, step * 64]), load_rows(b_scales, line, 4, step, k // 128)
        total = tl.dot_scaled(x, x_scales, "e4m3", y.T, y_scales, "e2m1", total)
    tl.store(to + line[:, None] * 128 + line[None, :], total)


def test_a_tensor_copy_pads_fp4():
    *a, left = scaled_factor("e4m3", 128, 32)
    *b, right = scaled_factor("e2m1", 128, 32)
    result = Tensor((128, 128), np.float32)
    kernel = dot_padded[(1,)](*a, *b, result, K)
    assert "fp4Padded = true" in kernel.asm["ttgir"]
    expect_tensor_memory(kernel, result, left @ right.T)

"""Triton, through softwarp_triton, against NumPy."""

import numpy as np
import pytest

softwarp_triton = pytest.importorskip("softwarp_triton")
import triton  # noqa: E402
import triton.language as tl  # noqa: E402

softwarp_triton.activate()
Tensor = softwarp_triton.Tensor
RNG = np.random.default_rng(1)


@triton.jit
def add(a: tl.tensor, b: tl.tensor, to: tl.tensor, count: tl.tensor, block: tl.constexpr) -> None:
    at = tl.program_id(0) * block + tl.arange(0, block)
    inside = at < count
    tl.store(to + at, tl.load(a + at, inside) + tl.load(b + at, inside), inside)


@triton.jit
def softmax(rows: tl.tensor, to: tl.tensor, width: tl.tensor, block: tl.constexpr) -> None:
    column = tl.arange(0, block)
    at = tl.program_id(0) * width + column
    row = tl.load(rows + at, column < width, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(to + at, powers / tl.sum(powers), column < width)


@triton.autotune([triton.Config({"tile": 32}), triton.Config({"tile": 64})], key=["size"])
@triton.jit
def matmul(a: tl.tensor, b: tl.tensor, to: tl.tensor, size: tl.tensor, tile: tl.constexpr) -> None:
    span = tl.arange(0, tile)
    rows = (tl.program_id(0) * tile + span)[:, None]
    columns = (tl.program_id(1) * tile + span)[None, :]
    total = tl.zeros((tile, tile), tl.float32)
    for k in range(0, size, tile):
        left = tl.load(a + rows * size + k + span[None, :])
        right = tl.load(b + (k + span[:, None]) * size + columns)
        total = tl.dot(left, right, total)
    tl.store(to + rows * size + columns, total)


@triton.jit
def transpose(source: tl.tensor, to: tl.tensor, size: tl.tensor, tile: tl.constexpr) -> None:
    rows = tl.make_tensor_descriptor(source, [size, size], [size, 1], [tile, tile])
    columns = tl.make_tensor_descriptor(to, [size, size], [size, 1], [tile, tile])
    i, j = tl.program_id(0) * tile, tl.program_id(1) * tile
    columns.store([j, i], rows.load([i, j]).T)


def test_tensor_maps_made_in_a_kernel() -> None:
    a = RNG.random((100, 100), np.float32)
    result = Tensor(a.shape, a.dtype)
    transpose[(4, 4)](Tensor.from_numpy(a), result, 100, 32)
    np.testing.assert_array_equal(result.numpy(), a.T)


def test_vector_add() -> None:
    a, b = RNG.random((2, 5000), np.float32)
    result = Tensor(a.shape, a.dtype)
    add[(5,)](Tensor.from_numpy(a), Tensor.from_numpy(b), result, a.size, 1024)
    np.testing.assert_array_equal(result.numpy(), a + b)


def test_softmax() -> None:
    a = RNG.random((20, 300), np.float32)
    result = Tensor(a.shape, a.dtype)
    softmax[(20,)](Tensor.from_numpy(a), result, 300, 512)
    expected = np.exp(a) / np.exp(a).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(result.numpy(), expected, rtol=1e-5)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("tile", [32, 64, None])
def test_matmul(dtype: type, tile: int | None) -> None:
    a, b = RNG.integers(-3, 3, (2, 256, 256)).astype(dtype)
    result = Tensor(a.shape, np.float32)
    kernel, chosen = (matmul.fn, {"tile": tile}) if tile else (matmul, {})
    launch = kernel[lambda options: (256 // options["tile"],) * 2]
    launch(Tensor.from_numpy(a), Tensor.from_numpy(b), result, 256, **chosen)
    np.testing.assert_array_equal(result.numpy(), a.astype(np.float32) @ b)

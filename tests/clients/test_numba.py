"""Numba's CUDA target against NumPy."""

from typing import Any

import numpy as np
import pytest

cuda = pytest.importorskip("numba.cuda")
RNG = np.random.default_rng(1)
TILE = 8


@cuda.jit
def multiply(a: Any, b: Any, c: Any) -> None:
    left = cuda.shared.array((TILE, TILE), np.int32)
    right = cuda.shared.array((TILE, TILE), np.int32)
    x, y = cuda.grid(2)
    i, j = cuda.threadIdx.x, cuda.threadIdx.y
    total = 0
    for start in range(0, a.shape[1], TILE):
        left[j, i] = a[y, start + i]
        right[j, i] = b[start + j, x]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[j, k] * right[k, i]
        cuda.syncthreads()
    c[y, x] = total


@cuda.jit
def add_up(values: Any, total: Any) -> None:
    value = values[cuda.grid(1)]
    for distance in (16, 8, 4, 2, 1):
        value += cuda.shfl_down_sync(0xFFFFFFFF, value, distance)
    if cuda.laneid == 0:
        cuda.atomic.add(total, 0, value)


@cuda.jit
def mirror_rows(rows: Any) -> None:
    column, grid = cuda.grid(1), cuda.cg.this_grid()
    for row in range(1, rows.shape[0]):
        rows[row, column] = rows[row - 1, rows.shape[1] - 1 - column] + 1
        grid.sync()


def test_grid_sync() -> None:
    rows = cuda.to_device(np.zeros((20, 256), np.int32))
    mirror_rows[8, 32](rows)
    np.testing.assert_array_equal(rows.copy_to_host().T, np.tile(np.arange(20), (256, 1)))


def test_shared_memory() -> None:
    a, b = RNG.integers(-9, 9, (2, 32, 32), np.int32)
    c = cuda.device_array_like(a)
    multiply[(4, 4), (TILE, TILE)](cuda.to_device(a), cuda.to_device(b), c)
    np.testing.assert_array_equal(c.copy_to_host(), a @ b)


def test_shuffles() -> None:
    values = RNG.integers(0, 100, 1024).astype(np.float32)
    total = cuda.to_device(np.zeros(1, np.float32))
    add_up[8, 128](cuda.to_device(values), total)
    assert total.copy_to_host()[0] == values.sum()


def test_managed_memory_in_a_stream() -> None:
    values = cuda.managed_array(64, np.float32)
    total = cuda.managed_array(1, np.float32)
    values[:], total[:] = np.arange(64), 0
    stream = cuda.stream()
    add_up[1, 64, stream](values, total)
    stream.synchronize()
    assert total[0] == np.arange(64).sum()

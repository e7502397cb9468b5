"""tinygrad's CUDA back end against NumPy."""

from typing import Any

import numpy as np
import pytest

tinygrad = pytest.importorskip("tinygrad")
RNG = np.random.default_rng(1)


def on_device(array: Any) -> Any:
    return tinygrad.Tensor(array, device="CUDA").realize()


def test_product_and_reduction() -> None:
    a, b = RNG.integers(-9, 9, (2, 64, 64)).astype(np.float32)
    result = (on_device(a) @ on_device(b)).relu().sum(axis=1)
    np.testing.assert_array_equal(result.numpy(), np.maximum(a @ b, 0).sum(axis=1))


def test_tensor_cores() -> None:
    a, b = RNG.integers(-3, 3, (2, 64, 64)).astype(np.float16)
    np.testing.assert_array_equal((on_device(a) @ on_device(b)).numpy(), a @ b)


def test_jit_replays_a_graph() -> None:
    @tinygrad.TinyJit
    def step(x: Any) -> Any:
        return (x + 1).contiguous().softmax().realize()

    for a in RNG.random((4, 8, 32), np.float32):
        expected = np.exp(a) / np.exp(a).sum(axis=1, keepdims=True)
        np.testing.assert_allclose(step(on_device(a)).numpy(), expected, rtol=1e-5)

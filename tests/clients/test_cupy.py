"""CuPy against NumPy."""

import numpy as np
import pytest

cp = pytest.importorskip("cupy")
RNG = np.random.default_rng(1)


def test_elementwise() -> None:
    a, b = RNG.random((2, 70, 33), np.float32)
    x, y = cp.asarray(a), cp.asarray(b)
    np.testing.assert_array_equal((x * y + 2).get(), a * b + 2)
    np.testing.assert_array_equal(cp.where(x > y, x, y).T[::2].get(), np.maximum(a, b).T[::2])
    np.testing.assert_allclose(cp.exp(x).get(), np.exp(a), rtol=1e-6)
    np.testing.assert_array_equal(x.astype(cp.float16).get(), a.astype(np.float16))
    np.testing.assert_array_equal(x[x > 0.5].get(), a[a > 0.5])


@pytest.mark.parametrize("name", ["sum", "max", "argmin", "cumsum"])
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_reductions(name: str, axis: int | None) -> None:
    a = RNG.integers(-1000, 1000, (130, 257))
    result = getattr(cp.asarray(a), name)(axis=axis)
    np.testing.assert_array_equal(result.get(), getattr(a, name)(axis=axis))


@pytest.mark.parametrize("shape", [(100,), (50_000,), (9, 300)])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_sort(shape: tuple[int, ...], dtype: type) -> None:
    a = (RNG.random(shape) * 1000).astype(dtype)
    np.testing.assert_array_equal(cp.sort(cp.asarray(a)).get(), np.sort(a))
    np.testing.assert_array_equal(cp.argsort(cp.asarray(a)).get(), np.argsort(a, kind="stable"))


@pytest.mark.parametrize("backend", ["nvrtc", "nvcc"])
def test_raw_kernel(backend: str) -> None:
    source = """extern "C" __global__ void flip(float* x) {
      __shared__ float tile[64];
      tile[threadIdx.x] = x[blockIdx.x * 64 + threadIdx.x];
      __syncthreads();
      x[blockIdx.x * 64 + threadIdx.x] = tile[63 - threadIdx.x];
    }"""
    a = RNG.random((5, 64), np.float32)
    x = cp.asarray(a)
    cp.RawKernel(source, "flip", backend=backend)((5,), (64,), (x,))
    np.testing.assert_array_equal(x.get(), a[:, ::-1])


def test_captured_graph() -> None:
    x = cp.arange(100)
    x += 1
    with cp.cuda.Stream() as stream:
        stream.begin_capture()
        x += 1
        graph = stream.end_capture()
        graph.launch()
        graph.launch()
        np.testing.assert_array_equal(x.get(), np.arange(100) + 3)

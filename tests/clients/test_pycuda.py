"""PyCUDA against NumPy."""

import numpy as np
import pytest

pytest.importorskip("pycuda.autoinit")
compiler = pytest.importorskip("pycuda.compiler")
driver = pytest.importorskip("pycuda.driver")
gpuarray = pytest.importorskip("pycuda.gpuarray")
RNG = np.random.default_rng(1)

SOURCE = """__global__ void product(float* to, const float* a, const float* b) {
  to[threadIdx.x] = a[threadIdx.x] * b[threadIdx.x];
}"""


@pytest.mark.parametrize("module", ["SourceModule", "DynamicSourceModule"])
def test_source_module(module: str) -> None:
    a, b, result = RNG.random((3, 400), np.float32)
    product = getattr(compiler, module)(SOURCE).get_function("product")
    product(driver.Out(result), driver.In(a), driver.In(b), block=(400, 1, 1))
    np.testing.assert_array_equal(result, a * b)


def test_arrays() -> None:
    a = RNG.integers(-99, 99, 10_000, np.int32)
    x = gpuarray.to_gpu(a)
    np.testing.assert_array_equal((2 * x + x).get(), 3 * a)
    assert gpuarray.dot(x, x).get() == a @ a

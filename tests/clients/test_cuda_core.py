"""cuda.core against NumPy."""

import numpy as np
import pytest

core = pytest.importorskip("cuda.core")

SOURCE = """template <class T> __global__ void scale(T* x, T factor, size_t count) {
  const size_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) x[i] *= factor;
}"""


@pytest.mark.parametrize("form", ["ptx", "cubin", "ltoir"])
def test_compile_and_launch(form: str) -> None:
    device = core.Device()
    device.set_current()
    stream = device.create_stream()
    arch, links = f"sm_{device.arch}", form == "ltoir"
    options = core.ProgramOptions(arch=arch, link_time_optimization=links or None)
    code = core.Program(SOURCE, "c++", options).compile(form, name_expressions=["scale<float>"])
    name = code.symbol_mapping["scale<float>"].decode()
    if links:
        link_options = core.LinkerOptions(arch=arch, link_time_optimization=True)
        code = core.Linker(code, options=link_options).link("cubin")

    a = np.random.default_rng(1).random(1000, np.float32)
    pinned = core.LegacyPinnedMemoryResource().allocate(a.nbytes)
    host = np.from_dlpack(pinned).view(np.float32)
    host[:] = a
    buffer = device.allocate(a.nbytes, stream=stream)
    buffer.copy_from(pinned, stream=stream)
    config = core.LaunchConfig(grid=4, block=256)
    core.launch(stream, config, code.get_kernel(name), buffer, np.float32(3), np.uint64(a.size))
    buffer.copy_to(pinned, stream=stream)
    stream.sync()
    np.testing.assert_array_equal(host, a * 3)

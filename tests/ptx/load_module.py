"""load_module.py FILE KERNEL...: loads an image, and prints what each kernel stores.

REGISTERS=1 asks for register counts too. SYMBOL=NAME gives that variable an address.
"""

import os
import sys
from ctypes import CDLL, addressof, byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path

GLOBAL_SYMBOL_OPTIONS = (17, 18, 19)
NUM_REGS = 4

cuda = CDLL("libcuda.so.1")


def call(name: str, *arguments: object) -> None:
    if error := getattr(cuda, name)(*arguments):
        print(name, error)
        sys.exit(1)


context, module, kernel, word, value = c_void_p(), c_void_p(), c_void_p(), c_uint64(), c_int()
call("cuInit", 0)
call("cuDevicePrimaryCtxRetain", byref(context), 0)
call("cuCtxSetCurrent", context)
call("cuMemAlloc_v2", byref(word), c_size_t(4))
call("cuMemsetD32_v2", word, 40, c_size_t(1))
symbol = c_char_p(os.environb.get(b"SYMBOL"))
options = (c_int * 3)(*GLOBAL_SYMBOL_OPTIONS)
values = (c_void_p * 3)(addressof(symbol), addressof(word), 1)
image = Path(sys.argv[1]).read_bytes()
call("cuModuleLoadDataEx", byref(module), image, 3 if symbol.value else 0, options, values)
for name in sys.argv[2:]:
    call("cuModuleGetFunction", byref(kernel), module, name.encode())
    if "REGISTERS" in os.environ:
        call("cuFuncGetAttribute", byref(value), NUM_REGS, kernel)
    call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, (c_void_p * 1)(addressof(word)), None)
    call("cuMemcpyDtoH_v2", byref(value), word, c_size_t(4))
    print(value.value)

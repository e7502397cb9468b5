# What softwarp.pytorch calls through ctypes. It knows nothing of Python's or PyTorch's headers.
add_compile_options(-O2)
softwarp_library(torch)

"""The operators that the CPU lacks, or does differently. table.py shows how to add one."""


def load() -> None:
    from softwarp.pytorch.kernels import (  # noqa: F401
        attention,
        convolution,
        copies,
        distributions,
        linalg,
        normalization,
        products,
        recurrent,
        sampling,
        sparse,
        various,
    )

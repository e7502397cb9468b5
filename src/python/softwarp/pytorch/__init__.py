"""PyTorch on the virtual GPU."""


def install() -> None:
    """Called once, when torch has been imported."""

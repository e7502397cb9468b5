"""What the cases share: inputs made on the CPU, and figures that rounding cannot move."""

import sys
import zlib

import numpy as np
import torch

torch.backends.cudnn.allow_tf32 = False
torch.set_num_threads(1)
torch.manual_seed(0)

TOLERANCE = {
    torch.float64: 1e-10,
    torch.complex128: 1e-10,
    torch.float32: 1e-4,
    torch.complex64: 1e-4,
    torch.float16: 1e-2,
    torch.bfloat16: 6e-2,
}
_inputs = np.random.RandomState(1)


def noise(*shape):
    """A CPU tensor in [-1, 1), with values that half and bfloat16 hold exactly."""
    return torch.from_numpy((_inputs.randint(-128, 128, shape) + 0.5) / 128).float()


def integers(limit, *shape):
    return torch.from_numpy(_inputs.randint(0, limit, shape))


def flat(value):
    """The real numbers in a tensor, or in a sequence of tensors, as a NumPy vector of float64."""
    if not torch.is_tensor(value):
        return np.concatenate([flat(part) for part in value])
    value = value.detach().cpu().to_dense().resolve_conj().resolve_neg()
    return (torch.view_as_real(value) if value.is_complex() else value).double().numpy().ravel()


def checksum(value):
    """A sum that depends on places and signs, but in which nothing cancels."""
    v = flat(value)
    weights = 0.05 + (np.arange(1, v.size + 1) ** 2 * 0.6180339887 % 1) ** 3
    return f"~{np.dot(weights, abs(v) + v / 2):.6g}"


def near(label, value):
    print(f"{label}: norm ~{np.linalg.norm(flat(value)):.6g} sum {checksum(value)}")


def exact(label, value):
    v = flat(value) + 0.0
    shown = " ".join(f"{x:.10g}" for x in v[: 16 if v.size <= 16 else 4])
    print(f"{label}: {shown}" + (f" ... hash {zlib.crc32(v.tobytes()):08x}" if v.size > 16 else ""))


def verdict(label, got, want, tolerance):
    """Judges the distance from a reference, as a fraction of the reference's norm."""
    error = np.linalg.norm(flat(got) - flat(want)) / max(np.linalg.norm(flat(want)), 1e-30)
    if not error <= tolerance / 4:
        print(f"{label}: off by {error:.3g}, of {tolerance:g} allowed", file=sys.stderr)
    return "agrees" if error <= tolerance else "DIFFERS"


def agree(label, got, want, tolerance=None):
    dtype = (got if torch.is_tensor(got) else got[0]).dtype
    print(f"{label}: {verdict(label, got, want, tolerance or TOLERANCE[dtype])}")


def gradients(model):
    return [p.grad for p in model.parameters()]


def raised(action):
    """The name of the exception that an action raises."""
    try:
        action()
    except Exception as error:
        return type(error).__name__
    return "nothing"


def refusal(label, action, words=8):
    """Prints the exception that an action raises, with the start of its message."""
    try:
        action()
        torch.cuda.synchronize()
        print(f"{label}: nothing")
    except Exception as error:
        print(f"{label}: {type(error).__name__}", *str(error).split()[:words])

"""Compares `cuda` with `cpu` on the samples of PyTorch's own table of operators, op_db.

    softwarp run -- python tests/pytorch/operators.py [--share 0.1] [NAME...]

An operator agrees if each sample gives the CPU's results and gradients. For one that gives random
or unwritten values, which differ on a GPU too, only shapes and types are compared.
"""

import argparse
import itertools
import random
import sys
import warnings

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

UNWRITTEN = ("empty", "new_empty", "resize_")


def to_cpu(value):
    if isinstance(value, torch.Tensor):
        return value.detach().cpu().requires_grad_(value.requires_grad)
    return "cpu" if isinstance(value, (str, torch.device)) and "cuda" in str(value) else value


def keep_storage(value):
    """as_strided and its like see more than a tensor's elements."""
    if not (isinstance(value, torch.Tensor) and value.layout == torch.strided):
        return to_cpu(value)
    layout = value.untyped_storage().cpu(), value.storage_offset(), value.shape, value.stride()
    made = torch.empty(0, dtype=value.dtype).set_(*layout)
    return (made.conj() if value.is_conj() else made).requires_grad_(value.requires_grad)


def evaluate(op, arguments, with_gradients):
    """The results and the gradients."""
    torch.manual_seed(0)
    first, args, kwargs = arguments
    results = tree_leaves(op(first, *args, **kwargs))
    tensors = [each for each in tree_leaves(arguments) if torch.is_tensor(each)]
    inputs = [each for each in tensors if each.requires_grad]
    outputs = [each.to_dense() for each in results if torch.is_tensor(each) and each.requires_grad]
    if with_gradients and inputs and outputs:
        slopes = [
            torch.linspace(0.5, 1.5, each.numel()).view(each.shape).to(each) for each in outputs
        ]
        results += torch.autograd.grad(outputs, inputs, slopes, allow_unused=True)
    return results


def is_random(op, arguments):
    """By whether the CPU's generator matters, which some entries seed themselves."""

    class Watch(torch.utils._python_dispatch.TorchDispatchMode):
        has_drawn = False

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            before = torch.get_rng_state()
            result = function(*args, **(kwargs or {}))
            self.has_drawn |= not torch.equal(before, torch.get_rng_state())
            return result

    with Watch() as watch:
        op(arguments[0], *arguments[1], **arguments[2])
    return watch.has_drawn


def check(op, dtype, most_samples):
    """Gives "values" or "shapes", for what agrees, or raises."""
    compared = "values"
    needs_grad = op.supports_autograd and dtype in op.supported_backward_dtypes("cuda")
    needs_grad &= dtype in op.supported_backward_dtypes("cpu") and dtype.is_floating_point
    samples = op.sample_inputs("cuda:0", dtype, requires_grad=needs_grad)
    for sample in itertools.islice(samples, most_samples):
        arguments = sample.input, sample.args, sample.kwargs
        on_host = tree_map(keep_storage, arguments)
        try:
            want, has_gradients = evaluate(op, on_host, True), True
        except RuntimeError:  # a sum of eigenvectors has no gradient, for one
            try:
                want, has_gradients = evaluate(op, on_host, False), False
            except RuntimeError:  # an option that only a GPU has
                evaluate(op, arguments, False)
                continue
        # A repeated call takes another way.
        got = [each for _ in range(2) for each in evaluate(op, arguments, has_gradients)]
        want *= 2
        tolerance = (
            {"rtol": 1e-4, "atol": 1e-4} if dtype.itemsize > 2 else {"rtol": 5e-2, "atol": 5e-2}
        )
        try:
            torch.testing.assert_close(got, want, equal_nan=True, check_device=False, **tolerance)
        except AssertionError:
            if not (op.name.startswith(UNWRITTEN) or is_random(op, on_host)):
                raise
            forms = [[(x.shape, x.dtype) for x in side if x is not None] for side in (got, want)]
            assert forms[0] == forms[1], forms
            compared = "shapes"
    return compared


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="default: all")
    parser.add_argument("--share", type=float, default=1, help="take a seeded sample of them")
    parser.add_argument("--samples", type=int, help="at most so many for each")
    parser.add_argument("--dtype", type=lambda name: getattr(torch, name), default=torch.float)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    warnings.filterwarnings("error", "An output with one or more elements was resized")
    torch.set_num_threads(1)
    ops = [
        op
        for op in op_db
        if all(op.supports_dtype(args.dtype, device) for device in ("cpu", "cuda"))
        and not op.name.startswith("jiterator")  # which has no form for the CPU
        and (not args.names or op.name in args.names)
    ]
    ops = sorted(random.Random(1).sample(ops, round(len(ops) * args.share)), key=ops.index)
    outcomes = []
    for op in ops:
        try:
            outcomes.append(check(op, args.dtype, args.samples))
        except Exception as error:
            print(f"{op.full_name}: {type(error).__name__}:", *str(error).split()[:40], flush=True)
            torch.cuda.synchronize()  # nothing can be learnt after a fault
    print(f"{len(outcomes)} of {len(ops)} agree, {outcomes.count('shapes')} of them in shapes only")
    return 0 if len(outcomes) >= 0.98 * len(ops) > 0 else 1


if __name__ == "__main__":
    sys.exit(main())

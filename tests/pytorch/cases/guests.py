"""PyTorch's other machinery around the operators: modes, subclasses, transforms and storages."""

import pickle

import torch
import torch.nn.functional as F
from support import agree, exact, noise, refusal
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

host = noise(4, 6)
x = host.cuda()
calls = []


class Functions(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        calls.append(function.__name__)
        return function(*args, **(kwargs or {}))


class Operators(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        calls.append(function.__name__)
        return function(*args, **(kwargs or {}))


class Marked(torch.Tensor):
    pass


for _ in range(2):
    with Functions():
        (x + x).flip(0)
    with Operators():
        (x + x).flip(0)
    print(*calls, type(x.as_subclass(Marked) * 2).__name__)
    calls.clear()


def function(tensor):
    return F.softmax(tensor @ tensor.T, 1).sin().sum()


agree(
    "vmap",
    torch.vmap(torch.func.grad(function))(x.view(2, 2, 6)),
    torch.vmap(torch.func.grad(function))(host.view(2, 2, 6)),
)
agree("hessian", torch.func.hessian(function)(x), torch.func.hessian(function)(host))
with torch.inference_mode():
    inferred = [x.clone().mul_(3) + 1 for _ in range(2)]
with torch.autocast("cpu"):
    print((x @ x.T).dtype, (x @ x.T).dtype, (x.clone().mul_(3) + 1).equal(inferred[1]))
torch.set_default_dtype(torch.double)
print((x.long() / 2).dtype, (x.long() / 2).dtype, (x.long() + True).dtype, (x.long() + 1.0).dtype)
torch.set_default_dtype(torch.float)
print((x.long() / 2).dtype, (x.long() + 1).dtype, [F.mse_loss(x, x * 2).shape for _ in range(2)])
complex_ = torch.view_as_complex(x.view(4, 3, 2))
exact(
    "lazy bits", [complex_.conj() @ complex_.T, complex_.conj().imag * 2, complex_.conj().clone()]
)

weight = x.clone().requires_grad_()
torch.manual_seed(1)
checkpoint(F.dropout, weight, use_reentrant=False).sum().backward()
exact("checkpointed dropout", weight.grad)
loss = weight.square().sum()
torch.optim.SGD([weight], 0.1, foreach=True).step()
refusal("backward after a step", loss.backward)

exact("pickled", pickle.loads(pickle.dumps(x[1:, ::2])))
exact("through DLPack", torch.from_dlpack(x.T)[0])
quantized = torch.quantize_per_tensor(x, 0.125, 8, torch.quint8)
exact("quantised", [quantized.dequantize(), quantized.int_repr(), quantized.relu().dequantize()])

side = torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    torch.cuda._sleep(400_000_000)
    doubled = x * 2
torch.cuda.current_stream().wait_stream(side)
exact("after a sleep", doubled[0])

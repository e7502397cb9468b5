"""One process with two GPUs."""

import copy
import io

import torch
from torch import nn

x = torch.arange(12.0).view(3, 4)
first, second = x.to("cuda:0"), x.to("cuda:1")
assert (second @ second.T).device == second.device and torch.cuda.current_device() == 0
assert torch.equal(first.T.to("cuda:1", torch.half).cpu(), x.T.half())
target = torch.zeros(3, 8, device="cuda:1")
target[:, ::2] = first[0]
assert torch.equal(target.cpu()[:, ::2], x[0].expand(3, 4))
assert [each.device.index for each in torch._foreach_mul([first, second], 2)] == [0, 1]
try:
    first + second
    raise AssertionError("tensors of two GPUs were added")
except RuntimeError as error:
    assert "cuda:0 and cuda:1" in str(error), error

torch.manual_seed(1)
assert torch.equal(torch.rand(5, device="cuda:1").cpu(), torch.rand(5, device="cuda:0").cpu())

model = nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 2))
parallel = nn.DataParallel(copy.deepcopy(model).cuda())
model(x).square().sum().backward()
parallel(first).square().sum().backward()
grads = [[each.grad.cpu() for each in side.parameters()] for side in (parallel, model)]
torch.testing.assert_close(*grads)

# Loading validates a sparse tensor, with a kernel that no operator stands for.
file = io.BytesIO()
torch.save(second.to_sparse(), file)
with torch.sparse.check_sparse_tensor_invariants():
    loaded = torch.load(io.BytesIO(file.getvalue()))
assert torch.equal(loaded.to_dense(), second)
print("all agree")

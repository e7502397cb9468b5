"""Trains a small model on `cuda`, and then runs a Triton kernel whose store lacks its mask.

softwarp run examples/pytorch_triton.py      # all seems well, as it would on a GPU
softwarp check examples/pytorch_triton.py    # names the line
"""

import torch
import triton
import triton.language as tl


@triton.jit
def double(source, target, count, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(source + i, mask=i < count, other=0)
    tl.store(target + i, 2 * x)


torch.manual_seed(0)
model = torch.nn.Linear(8, 1).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
x = torch.randn(100, 8, device="cuda")
for _ in range(50):
    optimizer.zero_grad()
    loss = (model(x) - x.sum(1, keepdim=True)).square().mean()
    loss.backward()
    optimizer.step()
print(f"{torch.cuda.get_device_name()}: loss {loss.item():.5f}")

y = torch.empty_like(x)
double[(triton.cdiv(x.numel(), 128),)](x, y, x.numel(), BLOCK=128)
print("doubled:", torch.equal(y, 2 * x))

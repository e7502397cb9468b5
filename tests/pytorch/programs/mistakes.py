"""Correct use of operators, and then three mistakes that a GPU does not report."""

import sys

import torch
from torch import nn

model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.Flatten(2))
model.append(nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)).cuda()
optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
for _ in range(2):
    optimizer.zero_grad()
    model(torch.randn(2, 3, 6, 6, device="cuda")).square().mean().backward()
    optimizer.step()
cache = torch.empty(1 << 20, 4, device="cuda")
cache[:2] = 1
print(cache.index_select(0, torch.tensor([1], device="cuda")).sum().item())
sparse = torch.eye(3, device="cuda").to_sparse()
assert sparse.clone().add_(sparse).to_dense().sum() == 6
x = torch.ones(64, 32, device="cuda")
side = torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    product = x @ x.T
torch.cuda.current_stream().wait_stream(side)
print(product.sum().item())

if "wrong" in sys.argv:
    x.mul_(2)
    with torch.cuda.stream(side):
        x.sum()  # <- race
    torch.cuda.synchronize()
    cache.exp()  # <- uninitialized
    torch.embedding(x, torch.tensor([64], device="cuda"))  # <- kernel-fault

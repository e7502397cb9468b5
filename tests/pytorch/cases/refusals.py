"""What a GPU refuses, and what it takes though the CPU would not."""

import warnings

import torch
import torch.nn.functional as F
from support import exact, noise, refusal

host, x = noise(4, 4), noise(4, 4).cuda()
places = torch.tensor([0, 2])
refusal("add", lambda: x + host, 30)
refusal("in place", lambda: host.mul_(x), 30)
refusal("product", lambda: x @ host, 20)
refusal("out", lambda: torch.add(x, x, out=host))
refusal("cat", lambda: torch.cat([x, host]))
refusal("index_select", lambda: x.index_select(0, places), 20)
refusal("embedding", lambda: F.embedding(places, x))
refusal("the host by the device", lambda: host[places.cuda()])
refusal("the device by the host", lambda: x[places])
refusal("store by the host", lambda: x.clone().index_put_((places,), torch.tensor(1.0)))
refusal("loss", lambda: F.cross_entropy(x[:2], places))
refusal("norm", lambda: F.layer_norm(x, [4], host[0]))
refusal("mask", lambda: x.masked_fill(host > 0, 1), 0)
refusal("a host scalar", lambda: x * host[0, 0])
refusal("a device scalar", lambda: host * x[0, 0])
refusal("foreach", lambda: torch._foreach_add([x, host], [x, host]))
refusal("foreach mixed", lambda: torch._foreach_add([x], [host]))
refusal("convolution", lambda: F.conv1d(host[None], x[None]), 0)
refusal("generator", lambda: torch.rand(3, device="cuda", generator=torch.Generator()), 12)
refusal("numpy", x.numpy)
refusal("integer product", lambda: x.long() @ x.long())
refusal("integer batches", lambda: x.int()[None] @ x.int()[None])
refusal("types", lambda: x.half() @ x, 0)
refusal("overlap", lambda: x.view(-1)[1:].add_(x.view(-1)[:-1]))
refusal("repeats", lambda: x[:1].expand(4, 4).add_(1))
refusal("range", lambda: x.clone().uniform_(2, 1), 4)
refusal("dimension", lambda: x.index_select(2, places.cuda()))

odd = torch.tensor([float("nan"), float("inf"), -float("inf"), 3e9, -3e9, 1e19, 300.7, -1.5]).cuda()
for dtype in (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8):
    print(dtype, odd.to(dtype).tolist())
for dtype in (torch.int64, torch.int32, torch.uint8):
    top, bottom = torch.tensor([[7, 0, -7, 9], [0, 0, 0, 2]]).to("cuda", dtype)
    results = top // bottom, top % bottom, top.fmod(bottom), top.div(bottom, rounding_mode="trunc")
    print("by zero:", *(each.tolist() for each in results))
print(torch.histc(torch.arange(9).cuda(), 3), (x.half() % 0.3).dtype, (places.cuda() & 3).dtype)

with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    for size in (0, 3, 40):
        both = torch.zeros(2, size, device="cuda")
        exact(f"out of {size}", torch.add(x, 1, out=both[1]))
        print("beside it:", both[0].sum().item())
print("warnings:", len(caught))

torch.cuda.set_sync_debug_mode("error")
refusal("nonzero waits", x.nonzero, 5)
refusal("so does a mask", lambda: x[x > 0], 5)
torch.cuda.set_sync_debug_mode("default")

torch.use_deterministic_algorithms(True)
refusal("histogram", lambda: torch.histc(x), 6)
refusal("median", lambda: x.median(0), 6)
refusal(
    "pooling",
    lambda: F.adaptive_avg_pool2d(x.clone().requires_grad_()[None], 3).sum().backward(),
    6,
)
refusal("a sum", lambda: x.index_add(0, places.cuda(), x[:2]))

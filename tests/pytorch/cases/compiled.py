"""torch.compile: Triton's kernels among operators, with a graph break and in CUDA graphs."""

import torch
import torch.nn.functional as F
from support import agree, noise

weight = noise(12, 12).cuda().requires_grad_()


def model(x):
    hidden = F.gelu(x @ weight).softmax(-1)
    torch._dynamo.graph_break()
    return hidden.cummax(0).values


def step(function, x):
    result = function(x)
    return [result, *torch.autograd.grad(result.square().sum(), weight)]


x = noise(5, 12).cuda()
agree("with gradients", step(torch.compile(model), x), step(model, x))
print("frames compiled:", torch._dynamo.utils.counters["frames"]["ok"])


def predict(x):
    return (x @ weight).tanh() + 1


replayed = torch.compile(predict, mode="reduce-overhead")
with torch.no_grad():
    for number in range(4):
        x = noise(5, 12).cuda()
        agree(f"call {number}", replayed(x), predict(x))

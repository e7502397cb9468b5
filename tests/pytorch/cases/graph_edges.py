"""Graphs of operators that allocate their results, draw random numbers, or meet a bad index."""

import torch
import torch.nn.functional as F
from support import agree, exact, noise, refusal

x, image, weight = noise(4, 8).cuda(), noise(2, 3, 6, 8).cuda(), noise(4, 3, 3, 3).cuda()
places = torch.tensor([3, 0], device="cuda")


def work():
    heads = image.half()
    attended = F.scaled_dot_product_attention(heads, heads, heads, is_causal=True).float()
    rows = F.layer_norm(x, [8]).index_select(0, places).abs()
    return [attended, rows, F.conv2d(image, weight), x.sort().values, x[places].roll(1), x.std()]


def capture(action):
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.graph(graph, stream=side):
        return graph, action()


work()
graph, results = capture(work)
for _ in range(2):
    x.copy_(noise(4, 8)), image.mul_(0.5), places.copy_(places.flip(0))
    graph.replay()
    agree("replayed", results, work())

torch.manual_seed(9)
dice, numbers = capture(lambda: [F.dropout(torch.ones_like(x)), torch.randint_like(places, 99)])
for _ in range(2):
    dice.replay()
    exact("random", numbers)
print("offset:", torch.cuda.default_generators[0].get_offset())

layer = torch.nn.Linear(8, 2).cuda()
want = torch.autograd.grad(layer(x).square().sum(), layer.weight)
graphed = torch.cuda.make_graphed_callables(layer, (torch.zeros_like(x),))
agree("graphed layer", torch.autograd.grad(graphed(x).square().sum(), layer.weight), want)

places.fill_(4)
graph.replay()
refusal("an index out of range", torch.cuda.synchronize, 5)

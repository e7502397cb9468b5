"""Sampling in a graph, and then from probabilities that have become NaN."""

import torch
from support import exact, refusal

chances = torch.tensor([[0.0, 0, 1], [0, 1, 0]], device="cuda")
torch.multinomial(chances, 1)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    choices = torch.multinomial(chances, 1)
for _ in range(2):
    graph.replay()
    exact("choices", choices)
    chances.copy_(chances.flip(0))
refusal("NaN", lambda: torch.multinomial(chances / 0, 1), 5)

"""An operator that waits for the device cannot be captured."""

import torch
from support import noise, refusal

x = noise(4, 8).cuda()
graph = torch.cuda.CUDAGraph()
with torch.cuda.stream(torch.cuda.Stream()):
    graph.capture_begin()
    refusal("in a capture", x.nonzero, 2)
    refusal("its end", graph.capture_end, 2)

"""A loader that copies pinned batches on one stream while another computes."""

import threading

import torch
from support import exact, noise
from torch.utils.data import DataLoader, TensorDataset

data, weights = noise(40, 16), noise(16, 16).cuda()
copier, main = torch.cuda.Stream(priority=-1), torch.cuda.current_stream()
begin, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
results = torch.zeros(5, 8, 16).pin_memory()

begin.record()
for i, (batch,) in enumerate(DataLoader(TensorDataset(data), batch_size=8, pin_memory=True)):
    with torch.cuda.stream(copier):
        on_device = batch.to("cuda", non_blocking=True)
    main.wait_stream(copier)
    on_device.record_stream(main)
    results[i].copy_((on_device @ weights).relu(), non_blocking=True)
end.record()
end.synchronize()
exact("pipeline", results)
print("pinned:", batch.is_pinned(), results.is_pinned(), data.is_pinned())
print("done:", end.query(), main.query(), begin.elapsed_time(end) > 0)
print("priority:", copier.priority, "default:", main == torch.cuda.default_stream())

ready = main.record_event()
sums = {}


def worker(factor):
    stream = torch.cuda.Stream()
    stream.wait_event(ready)
    with torch.cuda.stream(stream):
        x = (weights * factor).requires_grad_()
        (x @ weights).sum().backward()
        sums[factor] = (x.grad + x).cpu()


threads = [threading.Thread(target=worker, args=(factor,)) for factor in (1, 2, 3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
exact("three threads", [sums[factor] for factor in (1, 2, 3)])

"""Under torchrun: collectives, and training that must equal one process's on the whole batch."""

import copy
import os

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard

rank = int(os.environ["LOCAL_RANK"])
torch.cuda.set_device(rank)
dist.init_process_group("nccl", device_id=torch.device("cuda", rank))
assert dist.get_world_size() == 2

mine = torch.full((4,), rank + 1.0, device="cuda")
total = mine.clone()
dist.all_reduce(total, async_op=True).wait()
assert (total * 2).tolist() == [6] * 4
parts = [torch.empty_like(mine) for _ in range(2)]
dist.all_gather(parts, mine)
assert torch.stack(parts)[:, 0].tolist() == [1, 2]
swap = [dist.P2POp(dist.isend, mine, 1 - rank), dist.P2POp(dist.irecv, total, 1 - rank)]
for request in dist.batch_isend_irecv(swap):
    request.wait()
assert total.tolist() == [2 - rank] * 4
names = [None, None]
dist.all_gather_object(names, f"rank {rank}")
assert names == ["rank 0", "rank 1"]


def train(model, batch):
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    for _ in range(3):
        optimizer.zero_grad()
        model(batch).sin().mean().backward()
        optimizer.step()
    return model


torch.manual_seed(0)
start = nn.Sequential(nn.Conv1d(2, 4, 3), nn.BatchNorm1d(4), nn.ReLU(), nn.Linear(6, 2))
batch = torch.randn(8, 2, 8)
share = batch.chunk(2)[rank].cuda()
want = train(copy.deepcopy(start), batch).state_dict()
synchronized = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(start)).cuda()
got = train(nn.parallel.DistributedDataParallel(synchronized), share).module.state_dict()
torch.testing.assert_close(got, want, check_device=False)

del start[1]
want = train(copy.deepcopy(start), batch).state_dict()
got = {
    name: each.full_tensor() for name, each in train(fully_shard(start), share).state_dict().items()
}
torch.testing.assert_close(got, want, check_device=False)

dist.barrier()
dist.destroy_process_group()
print(f"rank {rank} agrees\n", end="")

"""Layers that use cuDNN or fused kernels, against the CPU's, forward and backward."""

import copy

import torch
import torch.nn.functional as F
from support import agree, gradients, integers, noise, refusal
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence


def run(model, device, dtype, tensor, call):
    model = copy.deepcopy(model).to(device, dtype)
    tensor = tensor.to(device, dtype).detach().requires_grad_()
    result = call(model, tensor)
    result.backward(torch.linspace(-1, 2, result.numel()).view(result.shape).to(result))
    return [result, tensor.grad, *gradients(model), *model.buffers()]


def compare(label, model, tensor, call=lambda model, x: model(x), dtype=torch.float):
    got = run(model, "cuda", dtype, tensor, call)
    agree(label, got, run(model, "cpu", torch.double, tensor, call))
    return got


images = noise(3, 4, 9, 8)
last = images.contiguous(memory_format=torch.channels_last)
for is_enabled in (False, True):
    torch.backends.cudnn.enabled = is_enabled
    print("cuDNN:", is_enabled)
    compare("1d", nn.Conv1d(4, 6, 3, stride=2, padding=1), images[..., 0])
    compare("dilated", nn.Conv2d(4, 6, 3, dilation=2, groups=2), images)
    compare("depthwise", nn.Conv2d(4, 8, 3, groups=4), images)
    compare("transposed", nn.ConvTranspose2d(4, 2, 3, 2, output_padding=1), images)
    compare("3d", nn.Conv3d(3, 3, 2, groups=3), images[None])
    compare("batch norm", nn.BatchNorm2d(4), images)
    compare("frozen", nn.BatchNorm2d(4).eval(), images)
    compare("instance norm", nn.InstanceNorm2d(4, affine=True), images)
for dtype in (torch.float, torch.half, torch.bfloat16):
    got = compare(f"channels last {dtype}", nn.Conv2d(4, 8, 3), last, dtype=dtype)
    print("  strides:", got[0].stride(), got[1].stride())
    for norm in (nn.LayerNorm(8), nn.RMSNorm([9, 8], 1e-5), nn.GroupNorm(2, 4), nn.BatchNorm2d(4)):
        compare(type(norm).__name__, norm, images, dtype=dtype)
    compare(
        "pool", nn.Sequential(nn.AvgPool3d(2), nn.Upsample(scale_factor=2)), images, dtype=dtype
    )
    compare(
        "softmax", nn.Identity(), images, lambda _, x: x.log_softmax(1, torch.float).to(x), dtype
    )
print(
    *(each.dtype for each in torch.native_layer_norm(images.cuda().half(), [8], None, None, 1e-5))
)


def warp(_, x):
    grid = F.affine_grid(x[:, 0, :2, :3], [3, 4, 5, 5], align_corners=True)
    return F.grid_sample(x, grid, align_corners=True)


compare("sampler", nn.Identity(), images, warp)
labels = integers(7, 3, 3).int() + 1
compare(
    "ctc",
    nn.Identity(),
    noise(9, 3, 8),
    lambda _, x: F.ctc_loss(x.log_softmax(2), labels.flatten(), [9] * 3, [3] * 3),
)

words = noise(6, 3, 5)
for network in (
    nn.LSTM(5, 7, 2, bidirectional=True),
    nn.LSTM(5, 7, proj_size=3, batch_first=True),
    nn.GRU(5, 7, 2),
    nn.GRU(5, 7, bias=False),
    nn.RNN(5, 7, nonlinearity="relu"),
):
    compare(network, network, words, lambda model, x: model(x)[0])
compare(
    "packed", nn.LSTM(5, 4), words, lambda model, x: model(pack_padded_sequence(x, [6, 4, 1]))[1][1]
)
compare("cell", nn.LSTMCell(5, 4), words[0], lambda model, x: model(x)[0])
compare("half", nn.GRU(5, 8), words, lambda model, x: model(x)[0], torch.half)
network = nn.LSTM(5, 4).cuda().eval()
print("buffers:", len({each.untyped_storage().data_ptr() for each in network.parameters()}))
refusal("backward in eval", lambda: network(words.cuda())[0].sum().backward())

# The steps of SyncBatchNorm, for two halves of a batch.
x, grad, weight = noise(6, 4, 5).cuda(), noise(6, 4, 5).cuda(), noise(4).cuda()
means, factors = map(
    torch.stack, zip(*(torch.batch_norm_stats(h, 1e-5) for h in x.split([2, 4])), strict=True)
)
running, counts = [torch.zeros(4).cuda(), torch.ones(4).cuda()], torch.tensor([10.0, 20.0]).cuda()
mean, factor = torch.batch_norm_gather_stats_with_counts(
    x, means, factors, *running, 0.1, 1e-5, counts
)
*sums, of_weight, of_bias = torch.batch_norm_backward_reduce(
    grad, x, mean, factor, weight, True, True, True
)
of_x = torch.batch_norm_backward_elemt(grad, x, mean, factor, weight, *sums, counts.int())
got = (
    torch.batch_norm_elemt(x, weight, None, mean, factor, 1e-5),
    of_x,
    of_weight,
    of_bias,
    *running,
)
norm = nn.BatchNorm1d(4)
norm.weight.data, x = weight.cpu(), x.cpu().requires_grad_()
want = norm(x)
want.backward(grad.cpu())
agree("in steps", got, [want, x.grad, *gradients(norm), norm.running_mean, norm.running_var])

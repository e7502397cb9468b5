"""Attention in each back end, with gradients, masks, shared heads, dropout and packed sequences."""

import torch
import torch.nn.functional as F
from support import agree, exact, near, noise
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import causal_lower_right

FLASH, EFFICIENT = SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION
CUDNN, MATH = SDPBackend.CUDNN_ATTENTION, SDPBackend.MATH


def attend(backend, device, dtype, tensors, **options):
    inputs = [each.to(device, dtype).requires_grad_() for each in tensors]
    with sdpa_kernel(backend):
        result = F.scaled_dot_product_attention(*inputs, **options)
    slope = torch.linspace(-1, 2, result.numel()).view(result.shape).to(result)
    return [result, *torch.autograd.grad(result, inputs, slope)]


def compare(label, backend, dtype, tensors, **options):
    got = attend(backend, "cuda", dtype, tensors, **options)
    agree(f"{backend.name} {label}", got, attend(MATH, "cpu", torch.double, tensors, **options))
    print("  strides:", *(each.stride() for each in got[:4]))


square = [noise(2, 40, 4, 16).transpose(1, 2) for _ in range(3)]
oblong = [noise(2, 4, 24, 16), noise(2, 4, 56, 16), noise(2, 4, 56, 16)]
shared = [noise(2, 4, 24, 16), noise(2, 2, 24, 16), noise(2, 2, 24, 16)]
for backend, dtype in ((FLASH, torch.half), (CUDNN, torch.bfloat16), (EFFICIENT, torch.float)):
    compare("plain", backend, dtype, oblong, scale=0.5)
    compare("causal", backend, dtype, square, is_causal=True)
for backend in (FLASH, CUDNN):
    compare("shared heads", backend, torch.half, shared, enable_gqa=True)
compare("odd width", FLASH, torch.half, [noise(2, 2, 9, 20) for _ in range(3)])
compare("causal oblong", EFFICIENT, torch.half, oblong, is_causal=True)
compare("wider values", EFFICIENT, torch.float, [*oblong[:2], noise(2, 4, 56, 32)])
compare("bias", EFFICIENT, torch.float, [*oblong, noise(2, 1, 24, 56)])
compare("math", MATH, torch.float, oblong)
mask = causal_lower_right(24, 56)
for dtype in (torch.half, torch.float):
    got = F.scaled_dot_product_attention(*(each.to("cuda", dtype) for each in oblong), mask)
    agree(f"lower right {dtype}", got, F.scaled_dot_product_attention(*oblong, mask))

# With these values, the result shows which weights were kept.
probe = [torch.zeros(2, 3, 40, 64), torch.zeros(2, 3, 64, 64), torch.eye(64).expand(2, 3, -1, -1)]
for backend, dtype in ((FLASH, torch.half), (EFFICIENT, torch.float)):
    torch.manual_seed(3)
    exact(f"{backend.name} keeps", attend(backend, "cuda", dtype, probe, dropout_p=0.3)[0] > 0)
    near("with gradients", attend(backend, "cuda", dtype, oblong, dropout_p=0.3))
    print("offset:", torch.cuda.default_generators[0].get_offset())

parts = [[noise(length, 2, 16) for length in (5, 19, 8)] for _ in range(3)]
want = [
    F.scaled_dot_product_attention(*(each.transpose(0, 1) for each in one)).transpose(0, 1)
    for one in zip(*parts, strict=True)
]
for backend, dtype in ((FLASH, torch.half), (EFFICIENT, torch.float)):
    packed = [
        torch.nested.nested_tensor(
            each, layout=torch.jagged, device="cuda", dtype=dtype, requires_grad=True
        )
        for each in parts
    ]
    with sdpa_kernel(backend):
        got = F.scaled_dot_product_attention(*(each.transpose(1, 2) for each in packed))
    values = got.transpose(1, 2).values()
    agree(f"{backend.name} packed", values, torch.cat(want))
    values.square().sum().backward()
    near("its gradients", [each.grad.values() for each in packed])

layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
encoder, words = nn.TransformerEncoder(layer, 2).eval(), noise(3, 7, 16)
padding = torch.arange(7) >= torch.tensor([[7], [3], [5]])
with torch.no_grad():
    want = [encoder(words, src_key_padding_mask=padding), encoder(words)]
    words = words.cuda()
    got = encoder.cuda()(words, src_key_padding_mask=padding.cuda()), encoder(words)
agree("the encoder's fast path", got, want)

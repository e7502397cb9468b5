"""linalg, fft, sparse tensors, and products in narrow types."""

import torch
from support import agree, exact, noise, refusal
from torch import fft, linalg


def compare(label, function, *tensors):
    got = function(*(each.cuda() for each in tensors))
    assert all(each.is_cuda for each in ([got] if torch.is_tensor(got) else got))
    agree(label, got, function(*tensors))


a, b = noise(2, 6, 6) + 3 * torch.eye(6), noise(2, 6, 3)
compare("inv", linalg.inv, a)
compare("solve", linalg.solve, a, b)
compare("cholesky", lambda x: linalg.cholesky(x @ x.mT), a)
compare("qr", lambda x: linalg.qr(x).R.abs(), b)
compare("svd", lambda x: (linalg.svdvals(x), linalg.pinv(x)), b)
compare("eigenvalues", lambda x: (linalg.eigvalsh(x), linalg.eigvals(x).sum(-1).real), a)
compare("det", lambda x: (linalg.det(x), *linalg.slogdet(x), linalg.matrix_exp(x)), a)
compare("lstsq", lambda x, y: linalg.lstsq(x, y).solution, b, a)
_, lower, upper = linalg.lu(a.cuda(), pivot=False)
agree("lu without pivots", lower @ upper, a)
exact("its pivots", linalg.lu_factor(a.cuda(), pivot=False).pivots)
agree("a driver", linalg.svdvals(b.cuda(), driver="gesvd"), linalg.svdvals(b))
refusal("singular", lambda: linalg.inv(torch.zeros(3, 3).cuda()), 3)
refusal("lstsq's driver", lambda: linalg.lstsq(b.cuda(), a.cuda(), driver="gelsd"))

signal = noise(3, 64)
compare("fft", lambda x: (fft.fft(x), fft.rfft2(x), fft.irfft(fft.rfft(x), 50)), signal)
compare("stft", lambda x: torch.stft(x, 16, window=x.new_ones(16), return_complex=True), signal)
half = fft.rfft(signal.cuda().half())
print(half.dtype)
agree("half", half.cfloat(), fft.rfft(signal), 1e-2)

dense, other = noise(8, 8) * (noise(8, 8) > 0.4), noise(8, 8)
for layout in (torch.sparse_coo, torch.sparse_csr, torch.sparse_csc):
    sparse = dense.to_sparse(layout=layout)
    compare(f"{layout} from dense", lambda x: x.to_sparse(layout=layout), dense)
    compare("product", torch.mm, sparse, other)
    compare("scaled", lambda x: (x * 2).sin().abs_(), sparse)
    if layout != torch.sparse_csc:
        compare("sums", lambda x, y: (x + x, y + x, x.sum(), x.clone().add_(x)), sparse, other)
        compare("of two", lambda x, y: (x @ x, x @ y[0], y.sparse_mask(x)), sparse, other)
compare("softmax", lambda x: torch.sparse.softmax(x, 1), dense.to_sparse())
compare("rows", lambda x: torch.sparse.sum(x, 0), dense.to_sparse())
compare("sampled", lambda x, y: torch.sparse.sampled_addmm(x, y, y), dense.to_sparse_csr(), other)
repeated = torch.sparse_coo_tensor([[0, 2, 0], [1, 1, 1]], [1.0, 2, 4], (3, 3), device="cuda")
print(repeated.is_coalesced(), repeated.coalesce().indices().tolist(), repeated.coalesce().values())
table = torch.nn.Embedding.from_pretrained(other.cuda(), freeze=False, sparse=True)
table(torch.tensor([1, 5, 1]).cuda()).sum().backward()
torch.optim.SparseAdam(table.parameters(), lr=0.25).step()
exact("sparse gradient", (table.weight.cpu() - other)[:, 0].round(decimals=3))

left, right = noise(32, 64).cuda(), noise(48, 64).cuda()
exact("int8", torch._int_mm((left * 100).char(), (right * 100).char().T))
refusal("too few rows", lambda: torch._int_mm(left[:8].char(), right.char().T))
agree("float32 of halves", torch.mm(left.half(), right.half().T, torch.float), left @ right.T)
left, right = left.to(torch.float8_e4m3fn), right.to(torch.float8_e4m3fn).T
product, scale, bias = left.float() @ right.float(), torch.tensor(0.5).cuda(), noise(48).cuda()
got = torch._scaled_mm(left, right, scale, scale, bias.bfloat16(), out_dtype=torch.bfloat16)
agree("fp8", got, product / 4 + bias)
rows, columns = noise(32, 1).cuda(), noise(1, 48).cuda()
got = torch._scaled_mm(left, right, rows, columns, out_dtype=torch.bfloat16)
agree("fp8 by rows", got, product * rows * columns)
got = torch._scaled_mm(left, right, scale, scale, scale_result=scale * 4)
print(got.dtype, round((got.float().norm() / product.norm()).item(), 1))
refusal("row-major", lambda: torch._scaled_mm(left, right.contiguous(), scale, scale), 0)

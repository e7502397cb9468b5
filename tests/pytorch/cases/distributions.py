"""Every kind of random kernel, also where a grid of 132 SMs goes round more than once."""

import torch
import torch.nn.functional as F
from support import exact, near

LARGE = 1_300_000
torch.cuda.init()
generator = torch.cuda.default_generators[0]
torch.set_default_device("cuda")


def draw(label, make, show=exact):
    torch.manual_seed(77)
    value = make()
    show(f"{label} (offset {generator.get_offset()})", value)


def low_bits(value):
    return value.long() % 1000003


for dtype in (torch.float, torch.double, torch.half, torch.bfloat16, torch.cfloat):
    draw(f"rand {dtype}", lambda: torch.rand(LARGE, dtype=dtype))
    draw(f"uniform {dtype}", lambda: torch.empty(999, dtype=dtype).uniform_(-0.3, 1.7))
    draw(f"randn {dtype}", lambda: torch.randn(LARGE, dtype=dtype)[::1001], near)
draw("transposed", lambda: torch.empty(30, 20).T.uniform_())
draw("with gaps", lambda: torch.zeros(30, 20)[::2, ::3].uniform_())
draw("nothing", lambda: torch.rand(0))
draw("normal", lambda: torch.normal(torch.arange(6.0), torch.arange(1.0, 4)[:, None]), near)
draw("normal of means", lambda: torch.normal(torch.arange(6.0), 3.0), near)
draw("normal of widths", lambda: torch.normal(1.0, torch.arange(6.0)), near)
draw("truncated", lambda: torch.empty(50).uniform_(-0.9, 0.9).erfinv_(), near)
draw("log-normal", lambda: torch.empty(99).log_normal_(0.5, 0.25), near)
draw("exponential", lambda: torch.empty(99, dtype=torch.double).exponential_(3), near)
draw("cauchy", lambda: torch.empty(20).cauchy_(1, 2), near)
draw("geometric", lambda: torch.empty(99, dtype=torch.int32).geometric_(0.2))
for dtype in (
    torch.bool,
    torch.int8,
    torch.int32,
    torch.int64,
    torch.half,
    torch.float,
    torch.double,
):
    draw(f"random {dtype}", lambda: low_bits(torch.empty(99, dtype=dtype).random_()))
for ends in (
    (7,),
    (-(2**27), 2**27),
    (-5, 2**62 + 9),
    (-(2**63), 2**63 - 1),
    (-(2**63), None),
    (9, None),
):
    draw(f"random {ends}", lambda: low_bits(torch.empty(99, dtype=torch.int64).random_(*ends)))
draw("randint", lambda: torch.randint(50257, (LARGE,)))
for count in (1, 5, 1000, 25000, 100000):
    draw(f"randperm {count}", lambda: torch.randperm(count))
draw("ties", lambda: torch.stack([torch.randperm(10) for _ in range(60)]))
draw("bernoulli", lambda: torch.empty(LARGE).bernoulli_(0.3))
draw("of a tensor", lambda: torch.bernoulli(torch.arange(LARGE) % 8 / 8))
draw("transposed too", lambda: torch.empty(30, 20).T.bernoulli_(torch.full((30, 20), 0.5).T))
draw("broadcast", lambda: torch.empty(30, 20).bernoulli_(torch.arange(20) / 32))
draw("choices", lambda: torch.multinomial(torch.arange(15.0).view(3, 5), 300, replacement=True))
weights = torch.arange(40.0, dtype=torch.double)
draw("one choice", lambda: torch.multinomial(weights.view(8, 5), 1))
for dtype in (torch.float, torch.half, torch.double):
    for count in (LARGE * 2, LARGE + 4, LARGE + 2, LARGE + 1):
        draw(f"dropout {dtype} {count}", lambda: F.dropout(torch.ones(count, dtype=dtype), 0.1))
draw("dropout transposed", lambda: F.dropout(torch.ones(30, 20).T))
draw("dropout transposed, odd", lambda: F.dropout(torch.ones(31, 21).T))
draw("dropout with gaps", lambda: F.dropout(torch.ones(30, 20)[:, :16]))
draw("dropout unaligned", lambda: F.dropout(torch.ones(402)[2:]))
draw("dropout of channels", lambda: F.dropout2d(torch.ones(4, 9, 2, 2)))
draw("rrelu", lambda: F.rrelu(torch.linspace(-2, 1, 50), training=True), near)
for mean in (0.5, 20.0, 100.0, 9000.0):
    draw(f"poisson {mean}", lambda: torch.poisson(torch.full((40,), mean)))
draw("gamma", lambda: torch._standard_gamma(torch.linspace(0.2, 9, 50)), near)
draw("dirichlet", lambda: torch._sample_dirichlet(torch.linspace(0.5, 3, 12).view(3, 4)), near)
for trials, chance in ((9.0, 0.3), (200.0, 0.4), (200.0, 0.9)):
    parameters = torch.full((1200,), trials), torch.full((1200,), chance)
    draw(f"binomial {trials} {chance}", lambda: torch.binomial(*parameters))

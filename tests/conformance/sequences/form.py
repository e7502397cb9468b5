"""A short PTX sequence, and the kernel that runs it."""

from dataclasses import dataclass, field

from inputs import MIXTURES, draw


@dataclass(frozen=True)
class Registers:
    """%NAME0, %NAME1 and so on. `role` picks the column of MIXTURES."""

    name: str
    count: int
    type: str
    role: int = 0

    @property
    def size(self) -> int:
        return 8 if self.type == "f64" else 4

    def __str__(self) -> str:
        return "{" + ", ".join(f"%{self.name}{i}" for i in range(self.count)) + "}"


@dataclass(frozen=True)
class Tile:
    """A part of the shared array `tile`, whose address is in %tile."""

    size: int
    type: str
    role: int = 0


@dataclass(frozen=True)
class Form:
    """Without an output register, the result is the shared array. %t is the thread's index."""

    label: str
    code: str
    inputs: list[Registers]
    output: Registers | None
    tiles: list[Tile] = field(default_factory=list)
    threads: int = 32
    target: str = "sm_90a"
    version: str = "8.8"

    @property
    def tile_size(self) -> int:
        return sum(tile.size for tile in self.tiles)

    @property
    def input_size(self) -> int:
        return self.tile_size + sum(r.count * r.size for r in self.inputs) * self.threads

    @property
    def output_size(self) -> int:
        if self.output is None:
            return self.tile_size
        return self.output.count * self.output.size * self.threads

    def block_input(self, block: int) -> bytes:
        """The shared array, then each register's value in every thread."""
        parts = [(tile.type, tile.role, tile.size) for tile in self.tiles]
        parts += [(r.type, r.role, r.count * r.size * self.threads) for r in self.inputs]
        return b"".join(
            draw(type_, MIXTURES[block][role], size, f"{self.label} {block} {i}")
            for i, (type_, role, size) in enumerate(parts)
        )

    def copy_tile(self, label: str, pointer: str, move: str) -> str:
        return f"""
  mul.lo.u32 %i, %t, 8;
{label}:
  cvt.u64.u32 %at, %i; add.u64 %at, %at, {pointer}; add.u32 %j, %i, %tile;
  {move}
  add.u32 %i, %i, {8 * self.threads};
  setp.lt.u32 %more, %i, {self.tile_size};
  @%more bra {label};"""

    def ptx(self) -> str:
        registers = {*self.inputs, *filter(None, [self.output])}
        lines = [
            f".version {self.version}\n.target {self.target}\n.address_size 64",
            ".visible .entry form(.param .u64 in, .param .u64 out) {",
            ".reg .b32 %t, %block, %tile, %i, %j; .reg .b64 %in, %out, %at, %word;",
            ".reg .pred %more;",
            *sorted(f".reg .b{8 * r.size} %{r.name}<{r.count}>;" for r in registers),
            "mov.u32 %t, %tid.x; mov.u32 %block, %ctaid.x;",
            f"ld.param.u64 %in, [in]; mad.wide.u32 %in, %block, {self.input_size}, %in;",
            f"ld.param.u64 %out, [out]; mad.wide.u32 %out, %block, {self.output_size}, %out;",
        ]
        if self.tiles:
            move = "ld.global.b64 %word, [%at]; st.shared.b64 [%j], %word;"
            lines += [
                f".shared .align 1024 .b8 tile[{self.tile_size}]; mov.u32 %tile, tile;",
                self.copy_tile("fill", "%in", move),
                "fence.proxy.async.shared::cta;" if self.threads == 128 else "",
                "bar.sync 0;",
            ]
        offset = self.tile_size
        for r in self.inputs:
            lines.append(f"mad.wide.u32 %at, %t, {r.size}, %in;")
            for i in range(r.count):
                lines.append(f"ld.global.b{8 * r.size} %{r.name}{i}, [%at+{offset}];")
                offset += r.size * self.threads
        lines.append(self.code)
        if (d := self.output) is None:
            move = "ld.shared.b64 %word, [%j]; st.global.b64 [%at], %word;"
            lines += ["bar.sync 0;", self.copy_tile("drain", "%out", move)]
        else:
            lines.append(f"mad.wide.u32 %at, %t, {d.size}, %out;")
            step = d.size * self.threads
            lines += [
                f"st.global.b{8 * d.size} [%at+{i * step}], %{d.name}{i};" for i in range(d.count)
            ]
        return "\n".join([*lines, "ret;\n}\n"])

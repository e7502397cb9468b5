"""Makes instructions and modules that are nearly valid: a valid one, with a change or two."""

import math
import random
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

HERE = Path(__file__).parent
words_of = str.split

# Most forms are tried on the targets that have most instructions.
USUAL_HEADERS = ["9.0 sm_90a", "9.0 sm_100a", "9.0 sm_120a"]
OTHER_HEADERS = """
    4.0 sm_35, 4.3 sm_50, 5.0 sm_60, 6.0 sm_70, 6.3 sm_75, 6.5 sm_75, 7.0 sm_80, 7.1 sm_86,
    7.4 sm_80, 7.7 sm_86, 7.8 sm_90, 8.0 sm_90a, 8.1 sm_89, 8.2 sm_90, 8.4 sm_90a, 8.6 sm_100a,
    8.7 sm_120a, 8.8 sm_100f, 9.0 sm_52, 9.0 sm_61, 9.0 sm_70, 9.0 sm_75, 9.0 sm_80, 9.0 sm_89,
    9.0 sm_90, 9.0 sm_100, 9.0 sm_103a, 9.0 sm_110a, 9.0 sm_110f, 9.0 sm_120, 9.0 sm_120f"""
HEADERS = [header.strip() for header in OTHER_HEADERS.split(",")]

REGISTER_TYPES = words_of(
    "pred b8 b16 b32 b64 b128 u8 u16 u32 u64 s8 s16 s32 s64 f16 f16x2 f32 f64"
)
OTHER_TYPES = words_of("bf16 bf16x2 tf32 f32x2 u16x2 s16x2 e4m3 e4m3x2 e5m2x2 e2m1x2 u4 b1")
TYPES = REGISTER_TYPES + OTHER_TYPES
REGISTERS = [f"%{name}" for name in REGISTER_TYPES]
CONSTANTS = words_of("0 1 -1 2 3 7 16 33 256 65536 0x100000000 1.5 0f3f800000 0d3ff0000000000000")
NAMES = words_of("""_ %tid.x %laneid %clock64 %vector %vector.x in_global in_shared in_const
    in_local in_param argument callee label texture""")
ATOM = re.compile(r"(?<![\w.])[-!]?[%\w][\w.]*")


@dataclass(frozen=True, order=True)
class Form:
    """`header` is a version and a target."""

    header: str
    text: str

    @property
    def capability(self) -> int:
        return int(re.sub(r"\D", "", self.header.split()[1]))

    @property
    def is_module(self) -> bool:
        return self.text.startswith(".")

    @property
    def opcode(self) -> str:
        return self.text.rstrip(";").split()[0]

    @property
    def name(self) -> str:
        return self.opcode.split(".")[0]

    @property
    def operands(self) -> list[str]:
        rest = self.text.rstrip(";").removeprefix(self.opcode).strip()
        return re.findall(r"(?:\[[^]]*]|{[^}]*}|\([^)]*\)|[^, ])+", rest)

    def rebuilt(self, words: list[str] | None = None, operands: list[str] | None = None) -> "Form":
        opcode = self.opcode if words is None else ".".join(words)
        listed = ", ".join(self.operands if operands is None else operands)
        return replace(self, text=f"{opcode} {listed}".strip() + ";")


def register_for(name: str) -> str:
    """A register that holds the type."""
    if name in REGISTER_TYPES:
        return f"%{name}"
    size, _, count = name.partition("x")
    bits = int(size.lstrip("bfstu")) if "m" not in size else 4 if size == "e2m1" else 8
    return f"%b{max(bits * int(count or 1), 8)}"


def expand(pattern: str, chance: random.Random) -> str:
    named: dict[str, str] = {}

    def choose(match: re.Match[str]) -> str:
        named[match[1]] = chance.choice(match[2].split("|"))
        return named[match[1]]

    pattern = re.sub(r"<([A-Z]):([^<>]*)>", choose, pattern)
    pattern = re.sub(r"<([A-Z])>", lambda match: named[match[1]], pattern)
    pattern = re.sub(r"()<([^<>]*)>", lambda match: chance.choice(match[2].split("|")), pattern)
    pattern = re.sub(r"%(bf16\w*|tf32|e\dm\d\w*)", lambda match: register_for(match[1]), pattern)
    pattern = re.sub(r"(%\w+)\*(\d)", lambda match: ", ".join([match[1]] * int(match[2])), pattern)
    return pattern.translate(str.maketrans("¦‹›", "|<>"))


def lines_of(path: Path) -> list[str]:
    return [line for line in path.read_text().splitlines() if line and not line.startswith("#")]


def recorded_instructions() -> list[str]:
    found = []
    for line in lines_of(HERE / "../../conformance/isa/forms.txt"):
        _, outputs, inputs, _, code = line.split(" | ")
        for name, kind in re.findall(r"(\w+):(\w+)", f"{outputs} {inputs}"):
            is_type = re.fullmatch(r"pred|[bfstu]+\d+(x\d)?|u?e\dm\dx\d", kind)
            code = re.sub(rf"%{name}\b", register_for(kind) if is_type else "%u32", code)
        found += [f"{part.strip()};" for part in code.split(";") if re.match(r" ?\w[^:]*$", part)]
    return found


def starting_forms(chance: random.Random) -> list[Form]:
    """Those of them that are valid are what mutation starts from."""
    patterns = lines_of(HERE / "instructions.txt")
    texts = {expand(line, chance) for line in patterns for _ in range(1 + 4 * line.count("<"))}
    forms = {Form(header, text) for text in texts for header in USUAL_HEADERS}
    forms |= {Form("5.0 sm_60", text) for text in texts if text.startswith(("shfl", "vote"))}
    return sorted(forms | {Form(USUAL_HEADERS[0], text) for text in recorded_instructions()})


class Mutator:
    def __init__(self, valid: list[Form], chance: random.Random) -> None:
        self.chance = chance
        self.families: dict[str, list[Form]] = defaultdict(list)
        for form in valid:
            self.families[form.name].append(form)
        self.modifiers = {
            name: sorted({word for form in forms for word in form.opcode.split(".")[1:]})
            for name, forms in self.families.items()
        }
        self.names = list(self.families)
        self.weights = [math.sqrt(len(self.families[name])) for name in self.names]

    def draw(self) -> Form:
        pick = self.chance.choice
        form = pick(self.families[self.any_name()])
        changes = [self.change_opcode] * 5 + [self.change_operand] * 4 + [self.change_list]
        for _ in range(pick([1, 1, 1, 2])):
            form = pick([*changes, self.change_type, self.change_header])(form)
        return form

    def any_name(self) -> str:
        return self.chance.choices(self.names, self.weights)[0]

    def change_header(self, form: Form) -> Form:
        return replace(form, header=self.chance.choice(HEADERS))

    def change_opcode(self, form: Form) -> Form:
        pick = self.chance.choice
        words = form.opcode.split(".")
        word = pick(self.modifiers[pick([form.name, self.any_name()])] or TYPES)
        at = self.chance.randrange(len(words))
        other = self.chance.randint(1, len(words))
        kind = pick(["insert", "insert", "replace", "replace", "drop", "move", "repeat"])
        if kind == "insert" or (at == 0 and kind != "replace"):
            words.insert(other, word)
        elif kind == "replace":
            words[at] = self.any_name() if at == 0 else pick(TYPES) if words[at] in TYPES else word
        elif kind == "drop":
            del words[at]
        else:
            words.insert(other, words.pop(at) if kind == "move" else words[at])
        return form.rebuilt(words)

    def change_type(self, form: Form) -> Form:
        """A type, together with the registers that hold it."""
        words = form.opcode.split(".")
        old = self.chance.choice([word for word in words if word in TYPES] or TYPES)
        new = self.chance.choice(TYPES)
        held = re.compile(rf"{register_for(old)}\b")
        operands = [held.sub(register_for(new), operand) for operand in form.operands]
        return form.rebuilt([new if word == old else word for word in words], operands)

    def change_operand(self, form: Form) -> Form:
        pick = self.chance.choice
        operands = form.operands or ["0"]
        at = self.chance.randrange(len(operands))
        old = pick(ATOM.findall(operands[at]) or ["0"])
        bits = re.sub(r"\D", "", old)
        alike = [name for name in REGISTERS + ["%f16x2"] if re.sub(r"\D", "", name) == bits]
        dressed = [f"-{old}", f"!{old}", f"{old}+4", f"{old}.b0", f"{old}.h1", f"{old}|%pred"]
        dressed += [f"{{{old}}}", f"{{{old}}}", f"[{old}]", f"{{{old}, {old}}}"]
        new = pick(pick([REGISTERS, alike or CONSTANTS, CONSTANTS, NAMES, dressed]))
        places = [match for match in ATOM.finditer(operands[at]) if match[0] == old]
        for match in reversed(pick([places, places[:1], places[-1:]])):
            operands[at] = operands[at][: match.start()] + new + operands[at][match.end() :]
        return form.rebuilt(operands=operands)

    def change_list(self, form: Form) -> Form:
        pick = self.chance.choice
        operands = form.operands or ["0"]
        at, other = (self.chance.randrange(len(operands)) for _ in range(2))
        kind = pick(["add", "drop", "swap", "bare", "shorten"])
        if kind == "add":
            operands.insert(at + 1, pick([operands[other], pick(REGISTERS), pick(CONSTANTS)]))
        elif kind == "drop":
            del operands[at]
        elif kind == "swap":
            operands[at], operands[other] = operands[other], operands[at]
        elif kind == "bare":
            operands[at] = re.sub(r"^[\[{(](.*)[\]})]$", r"\1", operands[at])
        else:
            operands[at] = re.sub(r", [^,{}]*}", "}", operands[at])
        return form.rebuilt(operands=operands)


def starting_modules(chance: random.Random) -> list[Form]:
    patterns = lines_of(HERE / "modules.txt")
    texts = {expand(line, chance) for line in patterns for _ in range(1 + 6 * line.count("<"))}
    return sorted(Form(USUAL_HEADERS[0], " ".join(text.split())) for text in texts)


def mutate_module(valid: list[Form], chance: random.Random) -> Form:
    form = chance.choice(valid)
    words = form.text.split()
    at = chance.randrange(len(words))
    kind = chance.choice(["insert", "replace", "replace", "drop", "repeat", "swap", "header"])
    other = chance.choice(chance.choice(valid).text.split())
    while kind == "replace" and other.startswith(".") != words[at].startswith("."):
        other = chance.choice(chance.choice(valid).text.split())
    if kind == "header":
        return replace(form, header=chance.choice(HEADERS))
    words[at : at + 2] = {
        "insert": [other, *words[at : at + 2]],
        "replace": [other, *words[at + 1 : at + 2]],
        "drop": words[at + 1 : at + 2],
        "repeat": [words[at], *words[at : at + 2]],
        "swap": words[at : at + 2][::-1],
    }[kind]
    return replace(form, text=" ".join(words)) if words[0].startswith(".") else form

#!/usr/bin/env python3
"""Counts the mutated forms that ptxas and Softwarp judge differently. See README.md."""

import argparse
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path

from mutations import HERE, Form, Mutator, mutate_module, starting_forms, starting_modules

# Why ptxas refuses a form: "" if it does not. Forms on which it crashes or hangs are left out.
Verdicts = dict[Form, str]

BATCH = 300
WRONG_ONE_IN = 400
KNOWN = ", but not to Softwarp"
PRELUDE = (HERE / "prelude.ptx").read_text()
# ptxas also reports faults in the text of its own macros, by lines of that text.
BLANK_LINES = 3000
ERROR = re.compile(r"line (\d+); (error|fatal) *: (.*)|32-bit address on line '(\d+)'")


def opening(form: Form) -> str:
    version, target = form.header.split()
    text = f".version {version}\n.target {target}\n.address_size 64\n"
    if form.is_module:
        return text
    text += PRELUDE
    text += ".reg .b128 %b128;" if version >= "8.3" and form.capability >= 70 else ""
    text += ".reg .f16x2 %f16x2;" if version >= "4.2" and form.capability >= 53 else ""
    return text + ("targets: .branchtargets label;\n" if version >= "6.0" else "\n")


def module_of(forms: list[Form], blank_lines: int = 0) -> str:
    """A module, or instructions with one header, each on its own line."""
    if forms[0].is_module:
        return opening(forms[0]) + forms[0].text + "\n"
    lines = [f"{{ .param .b32 argument; .param .b32 result; {form.text} }}\n" for form in forms]
    return opening(forms[0]) + "\n" * blank_lines + "".join(lines) + "ret;\n}\n"


def assemble(ptxas: str, forms: list[Form]) -> subprocess.CompletedProcess[str]:
    target = forms[0].header.split()[1] if forms[0].capability >= 75 else "sm_75"
    with tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
        file.write(module_of(forms, BLANK_LINES))
        file.flush()
        command = ["prlimit", "--cpu=1", "--core=0", ptxas, f"-arch={target}", "-o", "/dev/null"]
        return subprocess.run([*command, file.name], capture_output=True, text=True)


def judge_batch(ptxas: str, forms: list[Form]) -> Verdicts:
    """Takes out the forms that ptxas names, until it takes the rest. A fault without a line is
    found by splitting the batch."""
    verdicts: Verdicts = {}
    while forms:
        done = assemble(ptxas, forms)
        if done.returncode == 0:
            return verdicts | dict.fromkeys(forms, "")
        if len(forms) == 1:
            reason = re.search(r"(?:error|fatal) *: *(.*)", done.stderr)
            return verdicts | ({forms[0]: reason[1]} if reason and done.returncode > 0 else {})
        first = opening(forms[0]).count("\n") + BLANK_LINES + 1
        for match in ERROR.finditer(done.stderr):
            if 0 <= (index := int(match[1] or match[4]) - first) < len(forms):
                verdicts.setdefault(forms[index], match[3] or "32-bit address")
        rest = [form for form in forms if form not in verdicts]
        if rest == forms:
            for part in (forms[: len(forms) // 2], forms[len(forms) // 2 :]):
                verdicts |= judge_batch(ptxas, part)
            break
        forms = rest
    return verdicts


def judge(ptxas: str, forms: Iterable[Form]) -> Verdicts:
    batches = []
    for _, group in groupby(sorted(set(forms)), lambda form: form.header):
        alike = list(group)
        size = 1 if alike[0].is_module else BATCH
        batches += [alike[start : start + size] for start in range(0, len(alike), size)]
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(lambda batch: judge_batch(ptxas, batch), batches)
        return {form: verdict for part in parts for form, verdict in part.items()}


def measure(ptxas: str, seed: int, count: int) -> Verdicts:
    """One form in twenty is a module."""
    instructions, modules = (
        sorted(
            form for form, verdict in judge(ptxas, start(random.Random(0))).items() if not verdict
        )
        for start in (starting_forms, starting_modules)
    )
    chance = random.Random(seed)
    mutator = Mutator(instructions, chance)
    forms: set[Form] = set()
    while len(forms) < count - count // 20:
        forms.add(mutator.draw())
    verdicts = judge(ptxas, forms)
    return verdicts | judge(ptxas, [mutate_module(modules, chance) for _ in range(count // 20)])


def differences(loader: str, verdicts: Verdicts) -> Verdicts:
    """Softwarp's verdicts, where they are not those of ptxas."""
    texts = "\0".join(module_of([form]) for form in verdicts)
    done = subprocess.run([loader], input=texts, stdout=subprocess.PIPE, text=True, check=True)
    ours = zip(verdicts, done.stdout.splitlines(), strict=True)
    return {form: log for form, log in ours if bool(log) != bool(verdicts[form])}


def read(path: Path) -> tuple[Verdicts, set[Form]]:
    """Also the forms that were known to differ."""
    rows = [line.split("\t") for line in path.read_text().splitlines()]
    verdicts = {Form(*row[:2]): "" if row[2].startswith("valid") else "refused" for row in rows}
    return verdicts, {Form(*row[:2]) for row in rows if row[2].endswith(KNOWN)}


def write(path: Path, verdicts: Verdicts, differing: Verdicts) -> None:
    with path.open("w") as file:
        for form in sorted(verdicts):
            verdict = ("refused" if verdicts[form] else "valid") + KNOWN * (form in differing)
            print(form.header, form.text, verdict, sep="\t", file=file)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loader", help="the program ptx_verdicts")
    parser.add_argument("--ptxas", help="ask this ptxas about new forms")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=40000)
    parser.add_argument("--file", type=Path, help="the verdicts: written with --ptxas, else read")
    options = parser.parse_args()
    known: set[Form] = set()
    if options.ptxas:
        verdicts = measure(options.ptxas, options.seed, options.count)
    else:
        verdicts, known = read(options.file or HERE / "ptxas.tsv")
    differing = differences(options.loader, verdicts)
    if options.ptxas and options.file:
        write(options.file, verdicts, differing)
    for form, log in differing.items():
        if form not in known:
            print(f"{form.header}: {form.text}\n    {log or 'taken; ptxas: ' + verdicts[form]}")
    valid = sum(not verdict for verdict in verdicts.values())
    refused = sum(map(bool, differing.values()))
    taken = len(differing) - refused
    print(f"{len(verdicts)} forms, {valid} valid: {taken} wrongly taken, {refused} wrongly refused")
    if options.ptxas:
        return int(max(taken, refused) >= len(verdicts) / WRONG_ONE_IN)
    return int(not known.issuperset(differing))


if __name__ == "__main__":
    sys.exit(main())

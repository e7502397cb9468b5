"""What an operator's schema says of its tensors."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

Kernel = Callable[..., Any]

_NUMBERS = {bool, int, float, complex}
# Arguments that a GPU's kernels take from the host's memory too.
_MAY_BE_ON_HOST = {
    "index": {"indices"},
    "_index_put_impl_": {"indices"},
    "_ctc_loss": {"input_lengths", "target_lengths"},
    "_ctc_loss_backward": {"input_lengths", "target_lengths"},
    "bernoulli_": {"p"},
    "_nested_from_padded": {"cpu_nested_shape_example"},
    "_fused_adam_": {"lr"},
    "_fused_adamw_": {"lr"},
    "_fused_sgd_": {"lr"},
    "_fused_adagrad_": {"lr"},
}


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    key: Any  # its position, or its name if it is a keyword
    is_written: bool
    is_out: bool
    may_be_on_host: bool


class Signature:
    def __init__(self, name: str) -> None:
        self.name = name  # "aten::add.out"
        self.label = name.partition(".")[0]  # "aten::add"
        space, _, self.stem = self.label.partition("::")
        packet = getattr(getattr(torch.ops, space), self.stem)
        self.overload = getattr(packet, name.partition(".")[2] or "default")
        schema = self.overload._schema
        self.names = [each.name for each in schema.arguments]
        self.parameters = [
            Parameter(
                each.name,
                each.name if each.kwarg_only else position,
                each.is_write,
                each.is_out,
                each.name in _MAY_BE_ON_HOST.get(self.stem, ()),
            )
            for position, each in enumerate(schema.arguments)
            if "Tensor" in str(each.type)
        ]
        self.makes_results = any(each.alias_info is None for each in schema.returns)
        self.takes_numbers = torch._C._should_allow_numbers_as_tensors(self.stem)

    def find(self, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        """The argument of that name, or None if it was left out."""
        position = self.names.index(name) if name in self.names else len(args)
        return args[position] if position < len(args) else kwargs.get(name)

    def out_form(self) -> "Signature":
        """The overload with the same arguments, and its results after them."""
        wanted = [(each.name, str(each.type)) for each in self.overload._schema.arguments]
        for schema in torch._C._jit_get_schemas_for_operator(self.label):
            inputs = [(each.name, str(each.type)) for each in schema.arguments if not each.is_out]
            if inputs == wanted and len(schema.arguments) > len(wanted):
                return Signature(f"{self.label}.{schema.overload_name}")
        raise LookupError(f"{self.name} has no out= form")

    def restore_numbers(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """The 2 of `x % 2` reaches Python as a number, which few operators take back."""
        if self.takes_numbers:
            return args
        for parameter in self.parameters:
            at = parameter.key
            if type(at) is int and at < len(args) and type(args[at]) in _NUMBERS:
                other = next(each for each in args if isinstance(each, Tensor))
                wide = {float: torch.double, complex: torch.cdouble}.get(type(args[at]))
                number = torch.tensor(args[at], dtype=wide).to(torch.result_type(other, args[at]))
                args = (*args[:at], number, *args[at + 1 :])
        return args


Maker = Callable[[Signature], Kernel]
signature = functools.cache(Signature)

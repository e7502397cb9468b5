"""Kernels for `cuda` that call a function of CPU tensors.

The function gets views of the operands, so it reads and writes the device's memory. Results that
it allocates itself are moved there afterwards. Where results are needed without the work (in a
capture, and after a failed assertion), a rehearsal on zeros tells their shapes.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from softwarp.pytorch import declarations, refusals, stream, views
from softwarp.pytorch.declarations import Operand
from softwarp.pytorch.signatures import Kernel, Parameter, Signature

_ABOVE_KERNELS = torch.DispatchKeySet(torch.DispatchKey.ADInplaceOrView)
for _key in (
    "AutogradFunctionality",
    "AutogradOther",
    "AutogradNestedTensor",
    "AutocastCPU",
    "AutocastCUDA",
):
    _ABOVE_KERNELS = _ABOVE_KERNELS.add(getattr(torch.DispatchKey, _key))
_RESULT = Parameter("the result", None, is_written=True, is_out=True, may_be_on_host=False)


def as_kernel(kernel: Kernel, /, *args: Any, **kwargs: Any) -> Any:
    """Calls it so that autograd, autocast, subclasses and modes see none of its own calls."""
    with torch._C.DisableTorchFunction(), torch._C._ExcludeDispatchKeyGuard(_ABOVE_KERNELS):
        return kernel(*args, **kwargs)


def never_compiled(function: Kernel) -> Kernel:
    """Or torch.compile would take a kernel that runs between two graphs for the user's code."""
    frames = torch._C._dynamo.eval_frame
    never = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
    frames.set_code_exec_strategy(function.__code__, never)
    return function


@dataclass
class OnHost:
    """A result that is to stay there."""

    tensor: Tensor


class Call:
    """An operator's arguments as its function gets them, and the way back for its results."""

    def __init__(
        self,
        signature: Signature,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        convert: Callable[[Tensor, bool], Tensor] = views.view,
    ) -> None:
        self.signature, self.convert = signature, convert
        self.args, self.kwargs = list(args), dict(kwargs)
        self.device = -1
        self.operands: list[Operand] = []
        self.written: dict[int, tuple[Tensor, Tensor]] = {}  # by the id of the CPU's tensor
        self.moves: list[tuple[Tensor, Tensor]] = []  # to a view, from the CPU's own memory
        self.has_results = signature.makes_results
        for parameter in signature.parameters:
            holder: Any = self.args if type(parameter.key) is int else self.kwargs
            try:
                value = holder[parameter.key]
            except LookupError:
                continue
            if type(value) is list:
                holder[parameter.key] = [self._bring(parameter, each) for each in value]
            else:
                holder[parameter.key] = self._bring(parameter, value)
        if "device" in kwargs:
            self.device = torch.cuda._get_device_index(kwargs["device"], optional=True)
            self.kwargs["device"] = views.CPU

    def _bring(self, parameter: Parameter, tensor: Any) -> Any:
        if not isinstance(tensor, Tensor):
            return tensor
        device = tensor.get_device()
        if device < 0 and (parameter.may_be_on_host or not (tensor.dim() or parameter.is_written)):
            return tensor.clone()  # a launch takes its value along
        if device < 0 or self.device not in (-1, device):
            raise refusals.MixedDevices
        self.device = device
        self.operands.append((parameter, tensor))
        if not parameter.is_written:
            return self.convert(tensor, False)
        if not views.is_dense(tensor) and not (tensor.is_nested or tensor.is_quantized):
            stream.current(device).take_turn()  # a sparse tensor may grow, so it is copied now
            made, self.has_results = views.view(tensor).clone(), True
        elif tensor.numel() == 0:
            made, self.has_results = torch.empty(tensor.shape, dtype=tensor.dtype), True
        else:
            made = self.convert(tensor, True)
        self.written[id(made)] = made, tensor
        return made

    def place(self, result: Any) -> Any:
        """Finds room on the device for what the function has made. `moves` then fill it."""
        for made, tensor in self.written.values():
            if made.layout is not torch.strided:
                _assign_sparse(tensor, made)
            elif not made.is_nested and made.shape != tensor.shape:
                self._reshape(tensor, made)
        return self._place(result)

    def _reshape(self, tensor: Tensor, made: Tensor) -> None:
        is_in_place = not made.untyped_storage().resizable()
        strides = (made if is_in_place else torch.empty_like(made, device="meta")).stride()
        tensor.resize_(made.shape).as_strided_(made.shape, strides)
        if not is_in_place:
            self.moves.append((views.view(tensor), made))

    def _place(self, result: Any) -> Any:
        if isinstance(result, (tuple, list)):
            return type(result)(map(self._place, result))
        if not isinstance(result, Tensor):
            return result.tensor if isinstance(result, OnHost) else result
        if id(result) in self.written:
            return self.written[id(result)][1]
        if not views.is_dense(result):
            return views.rebuild(result, self._place)
        tensor = torch.empty_like(result, device=self.device)
        self.operands.append((_RESULT, tensor))
        self.moves.append((views.view(tensor), result))
        return tensor


def _assign_sparse(tensor: Tensor, made: Tensor) -> None:
    source = views.rebuild(made, lambda part: part.to(tensor.device))
    if tensor.is_sparse:
        tensor.sparse_resize_and_clear_(source.shape, source.sparse_dim(), source.dense_dim())
    else:
        tensor.resize_as_sparse_(source)
    tensor.copy_(source)


def _new_tensors(result: Any, given: set[int]) -> Iterator[Tensor]:
    """In the order in which Call.place comes to them."""
    if isinstance(result, (tuple, list)):
        for each in result:
            yield from _new_tensors(each, given)
    elif isinstance(result, Tensor) and id(result) not in given:
        yield result


class Operator:
    def __init__(self, signature: Signature, function: Kernel) -> None:
        self.signature, self.function = signature, function
        self.waits = refusals.waits_for_device(signature)
        self.check = refusals.further_check(signature)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.launch(self.function, args, kwargs)

    def launch(self, function: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        args = self.signature.restore_numbers(args)
        try:
            call = Call(self.signature, args, kwargs)
        except refusals.MixedDevices:
            raise refusals.explain_devices(self.signature, args, kwargs) from None
        if self.check:
            self.check(*args)
        queue = stream.current(call.device)
        if self.waits and self.waits(args, kwargs):
            queue.synchronize()
        with queue.lock:
            is_declared = queue.is_observed and not call.has_results
            if not queue.take_turn(self._declare(call) if is_declared else None):
                return self._capture(queue, function, args, kwargs)
            try:
                result = function(*call.args, **call.kwargs)
            except (RuntimeError, IndexError) as error:
                return self._recover(queue, error, function, args, kwargs)
            result = call.place(result)
            # The allocator may have given out memory that another thread's kernel still uses.
            if call.has_results:
                queue.take_turn(self._declare(call) if queue.is_observed else None)
            for target, source in call.moves:
                target.copy_(source)
            return result

    def _declare(self, call: Call) -> stream.Declaration:
        return declarations.declare(self.signature, call.operands)

    def _rehearse(
        self, function: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Call, Any]:
        def attempt(value: int) -> tuple[Call, Any]:
            call = Call(self.signature, args, kwargs, functools.partial(views.stand_in, value))
            return call, function(*call.args, **call.kwargs)

        try:
            return attempt(0)
        except refusals.DeviceAssertion:  # of a condition, or of probabilities
            return attempt(1)

    def _recover(
        self,
        queue: stream.Stream,
        error: Exception,
        function: Kernel,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        outs = [kwargs[each.key] for each in self.signature.parameters if each.is_out]
        if "not resizable" in str(error) and any(out.numel() for out in outs):
            for out in outs:
                out.resize_(0)
            return self.launch(function, args, kwargs)
        if not refusals.may_be_assertion(self.signature, error):
            raise error
        # If zeros fail too, the fault is in the shapes, which a GPU's host code finds as well.
        try:
            call, result = self._rehearse(function, args, kwargs)
        except (RuntimeError, IndexError):
            raise error from None
        result = call.place(result)
        queue.take_turn(self._declare(call), refusals.assertion(self.signature, error))
        if refusals.IS_LAUNCH_BLOCKING:
            queue.synchronize()
        return result

    def _capture(
        self, queue: stream.Stream, function: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        rehearsal, made = self._rehearse(function, args, kwargs)
        fresh = list(_new_tensors(made, set(rehearsal.written)))
        if not all(map(views.is_dense, fresh + [each for _, each in rehearsal.written.values()])):
            queue.synchronize()  # which fails: the result's size may depend on values
        result = rehearsal.place(made)
        # The graph holds only views, so that its pool can use the tensors' memory again.
        targets = [target for target, _ in rehearsal.moves[len(rehearsal.moves) - len(fresh) :]]
        call = Call(self.signature, args, kwargs)
        work = Captured(
            self.signature, function, call.args, call.kwargs, set(call.written), targets
        )
        queue.capture(self._declare(rehearsal), work)
        return result


class Captured:
    """The body of a graph's node."""

    def __init__(
        self,
        signature: Signature,
        function: Kernel,
        args: list[Any],
        kwargs: dict[str, Any],
        given: set[int],
        targets: list[Tensor],
    ) -> None:
        self.signature, self.function, self.args, self.kwargs = signature, function, args, kwargs
        self.given, self.targets = given, targets

    def __call__(self) -> str | None:
        try:
            as_kernel(self._run)
        except Exception as error:
            return refusals.assertion(self.signature, error)
        return None

    def _run(self) -> None:
        result = self.function(*self.args, **self.kwargs)
        for target, source in zip(self.targets, _new_tensors(result, self.given), strict=True):
            target.copy_(source)

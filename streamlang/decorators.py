"""`@sl.kernel`, and what it shares with `@sl.program`."""

import sys
from collections.abc import Callable
from types import FrameType, FunctionType
from typing import Any, ParamSpec, TypeVar, overload

from .errors import CompileError, HidingInternals
from .ir.statements import Hints
from .lang.definitions.kernel import Kernel
from .lang.definitions.source import Source, position_of_frame

P = ParamSpec("P")
R = TypeVar("R")

_LANE_COUNTS = (1, 2, 4, 8, 16, 32, 64)
_MAX_UNROLL = 8


class CallableKernel(Kernel):
    """What users hold. The front end knows nothing of running kernels, or of showing them."""

    is_users = True

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        from .direct_call import call_kernel

        with HidingInternals():
            return call_kernel(self, args, keywords)

    def _repr_html_(self) -> str:
        from .pictures.notebook import kernel_html

        place = self.source.position(self.source.tree).place
        return kernel_html(self.name, place, self.source.text)


@overload
def kernel(function: Callable[P, R], /) -> Callable[P, R]: ...
@overload
def kernel(source: str, /) -> Callable[..., Any]: ...
@overload
def kernel(
    *,
    checked: bool = ...,
    fastmath: bool = ...,
    inline: bool | None = ...,
    lanes: int | None = ...,
    unroll: int | None = ...,
) -> Callable[[Callable[P, R]], Callable[P, R]]: ...
def kernel(
    function: Any = None,
    /,
    *,
    checked: bool = True,
    fastmath: bool = False,
    inline: bool | None = None,
    lanes: int | None = None,
    unroll: int | None = None,
) -> Any:
    """Makes a function, or the text of one, a kernel: the work for one record.

    `checked=False` drops the run-time checks, and `fastmath=True` lets floats be regrouped. The
    rest are hints that never change an answer: whether calls to it are inlined, how many records
    run in lock step, and how many iterations of an outer loop are unrolled and jammed.
    """
    frame = sys._getframe(1)
    if lanes not in (None, *_LANE_COUNTS):
        fix = f"use one of {', '.join(map(str, _LANE_COUNTS))}"
        raise CompileError(f"a kernel cannot have {lanes} lanes", fix, position_of_frame(frame))
    if unroll not in (None, *range(1, _MAX_UNROLL + 1)):
        fix = f"use 1 to {_MAX_UNROLL}"
        raise CompileError(
            f"a loop cannot be unrolled {unroll} times", fix, position_of_frame(frame)
        )

    def define(function: Any, frame: FrameType) -> Kernel:
        if not isinstance(function, str):
            require_function(function, "kernel", frame)
        made = CallableKernel(
            Source(function, frame), Hints(inline, lanes, unroll), checked, fastmath
        )
        return made if isinstance(function, str) else named_after(made, function)

    if function is None:
        return lambda function: define(function, sys._getframe(1))
    return define(function, frame)


def require_function(candidate: object, decorator: str, frame: FrameType) -> FunctionType:
    if not isinstance(candidate, FunctionType):
        problem = f"@sl.{decorator} needs a plain function, not {type(candidate).__name__}"
        raise CompileError(problem, "put it directly above a def", position_of_frame(frame))
    return candidate


def named_after(made: R, function: Any) -> R:
    for name in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(made, name, getattr(function, name))
    return made

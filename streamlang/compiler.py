"""`sl.compile`."""

from collections.abc import Callable
from typing import Any

from .errors import InputError
from .lang.kernel import Kernel
from .lang.program import Program
from .runtime.backend import Options
from .runtime.executable import Executable


def compile(
    program: Callable[..., Any], backend: str = "native", *, checked: bool | None = None
) -> Executable:
    """Compiles a program. `checked` overrides what its kernels say about run-time checks."""
    if not isinstance(program, Program):
        is_kernel = isinstance(program, Kernel)
        fix = "map it over a stream in a @sl.program" if is_kernel else "add @sl.program"
        raise InputError(f"{program!r} is not a program: {fix}")
    return Executable(program, backend, Options(checked))

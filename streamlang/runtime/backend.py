"""What the runtime asks of a backend, and how backends are found."""

import ctypes
import mmap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ..ir.task import Task
from ..plan.costs import Machine
from .columns import Column
from .plugins import load_plugin


class Cancelled(Exception):
    pass


class Cancellation:
    """A flag that running kernels poll. They raise `Cancelled` soon after it is set."""

    def __init__(self, memory: mmap.mmap | None = None) -> None:
        self.flag = ctypes.c_uint8() if memory is None else ctypes.c_uint8.from_buffer(memory)

    def cancel(self) -> None:
        self.flag.value = 1


@dataclass(frozen=True)
class Options:
    checked: bool | None = None
    lanes: int | None = None


class Team(Protocol):
    """One call of a task, with its `sl.parallel` loops shared among the threads that help."""

    wants_help: bool

    def __call__(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column: ...

    def help(self, cancellation: Cancellation) -> None:
        """Works on the call's loops until the call is over."""


class Runner(Protocol):
    """A task, ready to run. It may be called from several threads at once."""

    compile_seconds: float  # the processor time that its calls have spent compiling

    def __call__(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column:
        """The outputs, in order. A `KernelError` numbers its record within the batch."""

    def team(self) -> Team | None:
        """None if this backend cannot share loops among nodes."""

    def listing(self, kind: str) -> str | None:
        """The task as `--emit` shows it, or None if this backend has no such form."""


class Backend(Machine, Protocol):
    description: str
    default_nodes: int

    def load(self, task: Task, options: Options) -> Runner: ...


def find_backend(name: str) -> Backend:
    backend: Backend = load_plugin("backend", name)()
    return backend

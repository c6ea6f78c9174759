"""What the runtime asks of a backend, and how backends are found."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ..ir.task import Task
from .columns import Column
from .plugins import load_plugin


class Cancelled(Exception):
    pass


class Cancellation:
    """A flag that running kernels poll. They raise `Cancelled` soon after it is set."""

    def __init__(self) -> None:
        self.flag = ctypes.c_bool(False)

    def cancel(self) -> None:
        self.flag.value = True


@dataclass(frozen=True)
class Options:
    checked: bool | None = None
    lanes: int | None = None


class Runner(Protocol):
    """A task, ready to run. It may be called from several threads at once."""

    def __call__(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column:
        """The outputs, in order. A `KernelError` numbers its record within the batch."""

    def listing(self, kind: str) -> str | None:
        """The task as `--emit` shows it, or None if this backend has no such form."""


class Backend(Protocol):
    description: str

    def load(self, task: Task, options: Options) -> Runner: ...


def find_backend(name: str) -> Backend:
    backend: Backend = load_plugin("backend", name)()
    return backend

"""What the runtime asks of a backend, and how backends are found."""

import ctypes
import mmap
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

    def __init__(self, memory: mmap.mmap | None = None) -> None:
        self.flag = ctypes.c_uint8() if memory is None else ctypes.c_uint8.from_buffer(memory)

    def cancel(self) -> None:
        self.flag.value = 1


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

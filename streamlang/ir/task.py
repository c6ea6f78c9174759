"""The unit of work that a backend is given."""

from dataclasses import dataclass

from .nodes import Function
from .types import Type


@dataclass(frozen=True)
class Task:
    """A function to run on each record of a batch or, given two batches, on each pair.

    Its parameters are the parts of the `records`, then those of the `fixed` values.
    """

    function: Function
    records: tuple[Type, ...]
    fixed: tuple[Type, ...]
    # It is given one long record at a time, so lanes of records would be no use.
    serial: bool = False

    @property
    def output(self) -> Type:
        return self.function.yields or self.function.returns

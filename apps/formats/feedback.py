"""What a command tells its user as it goes: doubts about the input, and progress."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from streamlang.app import InputFile

Batch = TypeVar("Batch")
Progress = Callable[[float], None]  # takes the fraction that is done


def note(text: object) -> None:
    import click

    click.echo(f"streamlang: {text}", err=True)


class FirstOfKind:
    """Warns about lines of a file, but gives each warning only once."""

    def __init__(self, file: InputFile) -> None:
        self._file, self._given = file, set[str]()

    def __call__(self, problem: str, line: int) -> None:
        if problem not in self._given:
            self._given.add(problem)
            note(self._file.error(problem, line))


def with_progress(
    batches: Iterable[Batch], file: InputFile, overall: Callable[[float | None], None]
) -> Iterator[tuple[Batch, Progress]]:
    """Each batch of `file`, with a way to say how much of that batch is done."""
    done = 0.0
    for batch in batches:
        read = file.fraction_read

        def progress(part: float, done: float = done, read: float | None = read) -> None:
            overall(read and done + part * (read - done))

        yield batch, progress
        done = read or 0.0

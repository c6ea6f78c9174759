"""The three kinds of error that users can cause, and the source positions that they name."""

from typing import Any, NamedTuple


class Position(NamedTuple):
    """A span of one source line. `text` is kept because the file may change or not exist."""

    kernel: str
    file: str
    line: int
    column: int
    end: int
    text: str

    def excerpt(self) -> str:
        """The line, with carets under the span."""
        code = self.text.strip()
        indent = len(self.text) - len(self.text.lstrip())
        carets = " " * (self.column - indent) + "^" * max(1, self.end - self.column)
        return f"    {code}\n    {carets}" if code else ""


NOWHERE = Position("", "<generated>", 0, 0, 0, "")


def _lines(*lines: str) -> str:
    return "\n".join(line for line in lines if line)


class Error(Exception):
    """The base of every error that streamlang raises."""

    __module__ = "streamlang"


class CompileError(Error):
    """A kernel or program is unsupported or ill-typed."""

    __module__ = "streamlang"

    def __init__(self, problem: str, fix: str, position: Position) -> None:
        super().__init__(problem, fix, position)
        self.file = position.file
        self.line = position.line

    def __str__(self) -> str:
        problem, fix, position = self.args
        return _lines(f"{self.file}:{self.line}: {problem}", position.excerpt(), f"fix: {fix}")


class KernelError(Error):
    """A kernel met a fault, such as a bad index, while it ran on record number `record`."""

    __module__ = "streamlang"

    def __init__(self, problem: str, position: Position, record: int = 0) -> None:
        super().__init__(problem, position, record)
        self.kernel = position.kernel
        self.file = position.file
        self.line = position.line
        self.record = record

    def _moved(self, records: int) -> "KernelError":
        """The same fault, numbered in a stream that has `records` more records before it."""
        return KernelError(self.args[0], self.args[1], self.record + records)

    def __str__(self) -> str:
        problem, position, _ = self.args
        where = f"{self.file}:{self.line}: kernel '{self.kernel}', record {self.record}"
        return _lines(f"{where}: {problem}", position.excerpt())


class InputError(Error):
    """An argument or a file is unfit."""

    __module__ = "streamlang"


def suggestion(word: str, known: Any) -> str:
    """ "did you mean ...? " for a near miss among the `known` names, else nothing."""
    import difflib

    close = difflib.get_close_matches(word, list(known), n=1)
    return f"did you mean '{close[0]}'? " if close else ""

"""Counts what a reader leaves out or has to guess, and tells the user once for each cause."""

from streamlang.app import InputFile

from ...formats.feedback import note


class Doubts:
    """`unit` is what the file's places are counted in: lines, records or packets."""

    def __init__(self, file: InputFile, unit: str = "line") -> None:
        self._file, self._unit = file, unit
        self._causes: dict[str, list[int]] = {}  # each one's first place and count

    def add(self, cause: str, place: int, count: int = 1) -> None:
        self._causes.setdefault(cause, [place, 0])[1] += count

    def leave_out(self, what: str, place: int, count: int = 1) -> None:
        self.add(f"left out {what}", place, count)

    def report(self) -> None:
        for cause, (place, count) in self._causes.items():
            where = f"{'the first is ' if count > 1 else ''}{self._unit} {place}"
            note(f"{self._file.name}: {cause}: {count:,} ({where})")

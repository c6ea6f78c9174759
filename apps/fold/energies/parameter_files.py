"""Reads ViennaRNA's parameter files, in version 2.0 of their format."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from streamlang.app import InputFile

from ...formats.feedback import note

Table = NDArray[np.int64]

FORBIDDEN = 10**7  # INF in a file
LONGEST_LISTED = 30  # loop sizes are tabulated up to this
GROWTH = 107.856  # of the energy of longer loops. ViennaRNA takes none from a file

_LARGEST_FILE = 1 << 23  # bytes; a whole set takes a twentieth of this
_TURNER_2004 = Path(__file__).parents[1] / "data" / "turner2004.par"
_FIRST_LINE = "## RNAfold parameter file v2.0"
# One of ViennaRNA's own files leaves a comment open, so a new section also ends one.
_COMMENT = re.compile(r"(?s)/\*.*?(\*/|(?=\n#)|\Z)")
_WORDS = {"INF": FORBIDDEN, "DEF": -50, "NST": 0}
_MISMATCHES = ("hairpin", "internal", "internal_1n", "internal_23", "multi", "exterior")
SHAPES = {
    "stack": (7, 7),
    **{f"mismatch_{loop}": (7, 5, 5) for loop in _MISMATCHES},
    **dict.fromkeys(["dangle5", "dangle3"], (7, 5)),
    "int11": (7, 7, 5, 5),
    "int21": (7, 7, 5, 5, 5),
    "int22": (6, 6, 4, 4, 4, 4),
    **dict.fromkeys(["hairpin", "bulge", "internal"], (LONGEST_LISTED + 1,)),
}
_COUNTS = {
    **{name + twin: math.prod(x) for name, x in SHAPES.items() for twin in ("", "_enthalpies")},
    "ML_params": 6,
    "NINIO": 3,
    "Misc": 4,
}
_HAIRPIN_LETTERS = {"Triloops": 5, "Tetraloops": 6, "Hexaloops": 8}


@dataclass
class Measured:
    """A file's sections: free energies at 37 degrees, and enthalpies."""

    numbers: dict[str, Table] = field(default_factory=dict)
    hairpins: dict[str, dict[str, list[int]]] = field(default_factory=dict)


def read_parameters(path: str | os.PathLike[str] | None) -> Measured:
    """Turner 2004, with each section of the file at `path` in place of its own."""
    return _turner_2004() if path is None else _read(InputFile(path), _turner_2004())


@cache
def _turner_2004() -> Measured:
    return _read(InputFile(_TURNER_2004), Measured())


_Line = tuple[int, list[str]]  # its number and its words


def _read(file: InputFile, defaults: Measured) -> Measured:
    measured = Measured(dict(defaults.numbers), dict(defaults.hairpins))
    for start, name, lines in _sections(file):
        if name in _HAIRPIN_LETTERS:
            measured.hairpins[name] = _hairpins(file, lines, _HAIRPIN_LETTERS[name])
            continue
        if name not in _COUNTS:
            raise file.error(f"there is no section called {name[:40]!r}", start)
        if name == "Misc":
            lines = _without_growth(file, lines)
        values = _all_numbers(file, lines)
        if len(values) != _COUNTS[name]:
            raise file.error(f"'{name}' needs {_COUNTS[name]} values, but has {len(values)}", start)
        measured.numbers[name] = np.array(values, np.int64)
    return measured


def _text(file: InputFile) -> str:
    text = ""
    for number, block in file.text():
        text += block.decode(errors="replace")
        if number == 1 and text.lower().split(maxsplit=5)[:5] != _FIRST_LINE.lower().split():
            raise file.error(f"a parameter file starts with '{_FIRST_LINE}'", 1)
        if len(text) > _LARGEST_FILE:
            raise file.error(f"a parameter file has at most {_LARGEST_FILE:,} bytes")
    return text


def _sections(file: InputFile) -> Iterator[tuple[int, str, list[_Line]]]:
    """Each section's line number, its name, and those of its lines that hold anything."""
    bare = _COMMENT.sub(lambda x: " " + "\n" * x[0].count("\n"), _text(file))
    section: tuple[int, str, list[_Line]] | None = None
    names: list[str] = []
    for number, line in enumerate(bare.split("\n"), 1):
        if not (words := line.split()) or words[0].startswith("##"):
            continue
        if words[0].startswith("#"):
            if section:
                yield section
            name = line.strip()[1:].strip().replace("interior", "internal")  # as before 2.7
            if name == "END":
                return
            section = number, name, []
            names.append(name)
        elif section:
            section[2].append((number, words))
        else:
            raise file.error("expected the name of a section, such as '# stack'", number)
    if not section:
        raise file.error("there are no parameters in this file")
    yield section
    if names[0] == "stack":  # as every whole set starts; a few changes by hand need no end
        note(file.error("there is no '#END'; if the file is cut short, the rest is Turner 2004"))


def _all_numbers(file: InputFile, lines: list[_Line]) -> list[int]:
    """A section has few distinct words, so each is read once."""
    known: dict[str, int] = {}
    for number, words in lines:
        if not known.keys() >= {*words}:
            known.update(zip(words, _numbers(file, number, words), strict=True))
    return [known[word] for _, words in lines for word in words]


def _numbers(file: InputFile, line: int, words: list[str]) -> list[int]:
    values = []
    for word in words:
        try:
            values.append(_WORDS[word] if word in _WORDS else int(word))
        except ValueError:
            raise file.error(f"{word[:40]!r} is not a whole number, INF or DEF", line) from None
    if max(map(abs, values), default=0) > FORBIDDEN:
        raise file.error(f"values must lie between -{FORBIDDEN} and {FORBIDDEN}", line)
    return values


def _without_growth(file: InputFile, lines: list[_Line]) -> list[_Line]:
    """`Misc` has four whole numbers, and then perhaps the growth and its enthalpy."""
    words = [(number, [word]) for number, line in lines for word in line]
    if len(words) not in (5, 6):
        return lines
    number, (growth,) = words[4]
    if not re.fullmatch(r"[-+]?\d+(\.\d*)?", growth):
        raise file.error(f"{growth[:40]!r} is not a number", number)
    if float(growth) != GROWTH:
        note(file.error(f"as in ViennaRNA, long loops grow by {GROWTH}, not {growth[:40]}", number))
    return words[:4]


def _hairpins(file: InputFile, lines: list[_Line], letters: int) -> dict[str, list[int]]:
    listed: dict[str, list[int]] = {}
    for number, (text, *words) in lines:
        if len(text) != letters or not text.isalpha() or len(words) != 2:
            raise file.error(f"expected {letters} bases, an energy and an enthalpy", number)
        listed.setdefault(text.upper(), _numbers(file, number, words))
    return listed

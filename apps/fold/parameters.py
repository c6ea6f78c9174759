"""Nearest-neighbour energies: reads ViennaRNA's parameter files, and scales them to a temperature.

Energies are whole numbers of 0.01 kcal/mol. A base axis is N A C G U. A pair axis is
CG GC GU UG AU UA, and then any other pair.
"""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import streamlang as sl
from streamlang.app import InputFile

Table = NDArray[np.int64]

BASES = "NACGU"
PAIRS = ("CG", "GC", "GU", "UG", "AU", "UA")
FORBIDDEN = 10**7  # INF in a file
LONGEST_LISTED = 30  # loop sizes are tabulated up to this

_TURNER_2004 = Path(__file__).parent / "data" / "turner2004.par"
_FIRST_LINE = "## RNAfold parameter file v2.0"
# One of ViennaRNA's own files leaves a comment open, so a new section also ends one.
_COMMENT = re.compile(r"(?s)/\*.*?(\*/|(?=\n#)|\Z)")
_WORDS = {"INF": FORBIDDEN, "DEF": -50, "NST": 0}
_ZERO_CELSIUS, _MEASURED_AT = 273.15, 37.0
_GROWTH = 107.856  # unless a file gives its own
_MISMATCHES = ("hairpin", "internal", "internal_1n", "internal_23", "multi", "exterior")
_SHAPES = {
    "stack": (7, 7),
    **{f"mismatch_{loop}": (7, 5, 5) for loop in _MISMATCHES},
    **dict.fromkeys(["dangle5", "dangle3"], (7, 5)),
    "int11": (7, 7, 5, 5),
    "int21": (7, 7, 5, 5, 5),
    "int22": (6, 6, 4, 4, 4, 4),
    **dict.fromkeys(["hairpin", "bulge", "internal"], (LONGEST_LISTED + 1,)),
}
_NEVER_POSITIVE = ("mismatch_multi", "mismatch_exterior", "dangle5", "dangle3")
_COUNTS = {
    **{name + twin: math.prod(x) for name, x in _SHAPES.items() for twin in ("", "_enthalpies")},
    "ML_params": 6,
    "NINIO": 3,
    "Misc": 4,
}
_HAIRPIN_LETTERS = {"Triloops": 5, "Tetraloops": 6, "Hexaloops": 8}


@dataclass(frozen=True)
class Energies:
    """The parameters at one temperature. `tables` go by the names that a file gives them."""

    tables: dict[str, Table]
    special_hairpins: dict[str, int]  # by their text, with the closing pair
    multi_unpaired: int
    multi_closing: int
    multi_branch: int
    terminal_au: int
    asymmetry: int
    most_asymmetry: int
    growth: float  # beyond the listed sizes, a loop costs this times the log of its excess

    def of_size(self, loop: str, size: int) -> int:
        listed = int(self.tables[loop][min(size, LONGEST_LISTED)])
        return listed + int(self.growth * math.log(max(size / LONGEST_LISTED, 1)))


@dataclass
class _Measured:
    """A file's sections: free energies at 37 degrees, and enthalpies."""

    numbers: dict[str, Table] = field(default_factory=dict)
    hairpins: dict[str, dict[str, list[int]]] = field(default_factory=dict)
    growth: float = _GROWTH


def load_energies(path: str | os.PathLike[str] | None, celsius: float) -> Energies:
    """Turner 2004, with each section of the file at `path` in place of its own."""
    if not -_ZERO_CELSIUS < celsius <= 200:
        problem = f"must be above -273.15 and at most 200 degrees Celsius, not {celsius:g}"
        raise sl.InputError(f"the temperature {problem}")
    measured = _turner_2004() if path is None else _read(InputFile(path), _turner_2004())
    ratio = (celsius + _ZERO_CELSIUS) / (_MEASURED_AT + _ZERO_CELSIUS)

    def scaled(energy: Table, enthalpy: Table) -> Table:
        exact = enthalpy - (enthalpy - energy) * ratio
        return np.where(energy >= FORBIDDEN, FORBIDDEN, exact.astype(np.int64))

    numbers, tables = measured.numbers, {}
    for name, shape in _SHAPES.items():
        twins = [numbers[name + twin].reshape(shape) for twin in ("", "_enthalpies")]
        table = scaled(*(map(_with_unknowns, twins) if name == "int22" else twins))
        tables[name] = np.minimum(table, 0) if name in _NEVER_POSITIVE else table
    hairpins = {
        text: int(scaled(*np.array(pair)))
        for listed in measured.hairpins.values()
        for text, pair in listed.items()
    }
    pairs = np.concatenate([numbers["ML_params"], numbers["Misc"][2:], numbers["NINIO"][:2]])
    unpaired, closing, branch, terminal_au, asymmetry = scaled(pairs[::2], pairs[1::2]).tolist()
    return Energies(
        tables=tables,
        special_hairpins=hairpins,
        multi_unpaired=unpaired,
        multi_closing=closing,
        multi_branch=branch,
        terminal_au=terminal_au,
        asymmetry=asymmetry,
        most_asymmetry=int(numbers["NINIO"][2]),
        growth=measured.growth * ratio,
    )


def _with_unknowns(int22: Table) -> Table:
    """Files leave out N and other pairs here. Those get the worst of the entries on their axis."""
    for axis in range(int22.ndim):
        worst = int22.max(axis, keepdims=True)
        int22 = np.concatenate([int22, worst] if axis < 2 else [worst, int22], axis)
    return int22


@cache
def _turner_2004() -> _Measured:
    return _read(InputFile(_TURNER_2004), _Measured())


_Line = tuple[int, list[str]]  # its number and its words


def _read(file: InputFile, defaults: _Measured) -> _Measured:
    measured = _Measured(dict(defaults.numbers), dict(defaults.hairpins), defaults.growth)
    for start, name, lines in _sections(file):
        if name in _HAIRPIN_LETTERS:
            measured.hairpins[name] = _hairpins(file, lines, _HAIRPIN_LETTERS[name])
            continue
        if name not in _COUNTS:
            raise file.error(f"there is no section called {name[:40]!r}", start)
        if name == "Misc":
            lines, measured.growth = _split_growth(file, lines, measured.growth)
        values = [value for line in lines for value in _numbers(file, *line)]
        if len(values) != _COUNTS[name]:
            raise file.error(f"'{name}' needs {_COUNTS[name]} values, but has {len(values)}", start)
        measured.numbers[name] = np.array(values, np.int64)
    return measured


def _sections(file: InputFile) -> Iterator[tuple[int, str, list[_Line]]]:
    """Each section's line number, its name, and those of its lines that hold anything."""
    text = b"".join(block for _, block in file.text()).decode(errors="replace")
    if text.lower().split(maxsplit=5)[:5] != _FIRST_LINE.lower().split():
        raise file.error(f"a parameter file starts with '{_FIRST_LINE}'", 1)
    bare = _COMMENT.sub(lambda x: " " + "\n" * x[0].count("\n"), text)
    section: tuple[int, str, list[_Line]] | None = None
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
        elif section:
            section[2].append((number, words))
        else:
            raise file.error("expected the name of a section, such as '# stack'", number)
    if not section:
        raise file.error("there are no parameters in this file")
    yield section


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


def _split_growth(file: InputFile, lines: list[_Line], default: float) -> tuple[list[_Line], float]:
    """`Misc` has four whole numbers, and then perhaps the growth and its enthalpy."""
    words = [(number, [word]) for number, line in lines for word in line]
    if len(words) not in (5, 6):
        return lines, default
    number, (growth,) = words[4]
    if not re.fullmatch(r"\d{1,3}(\.\d*)?", growth):
        raise file.error(f"{growth[:40]!r} is not a number from 0 to 1000", number)
    return words[:4], float(growth)


def _hairpins(file: InputFile, lines: list[_Line], letters: int) -> dict[str, list[int]]:
    listed: dict[str, list[int]] = {}
    for number, (text, *words) in lines:
        if len(text) != letters or not text.isalpha() or len(words) != 2:
            raise file.error(f"expected {letters} bases, an energy and an enthalpy", number)
        listed.setdefault(text.upper(), _numbers(file, number, words))
    return listed

"""Cuts a HMMER2 or HMMER3 text file into models, and reads each one's header and numbers."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import streamlang as sl
from streamlang.app import InputFile

from .alphabets import AMINO, DNA

MAX_NODES = 100_000
_LONGEST_TEXT = 1000 * MAX_NODES
_FORMATS = re.compile(r"HMMER(2\.\d|3/[b-f])\b")
_MODEL_LINE = re.compile(rb"\n[ \t]*HMM[ \t]")
_BEFORE_MODEL = re.compile(rb"(?:\s+|#[^\n]*|\xef\xbb\xbf)*+")
_ALPHABETS = {"amino": AMINO, "nucleic": DNA, "dna": DNA, "rna": DNA}
_BINARY_MARK = b"\xe8\xed\xed"


class ModelText:
    """One model as written. Its `rows` are the lines after `HMM` that are not blank."""

    def __init__(self, file: InputFile, line: int, text: bytes) -> None:
        self.file, self.line, self.name = file, line, ""
        found = _MODEL_LINE.search(text)
        header = text[: found.start() if found else 1 << 16].decode(errors="backslashreplace")
        self.version = int(header[len("HMMER")])
        self.tags: dict[str, tuple[int, str]] = {}
        for number, words in enumerate(map(str.split, header.split("\n")), line):
            if words:
                size = 3 if words[0] == "STATS" else 1
                self.tags[" ".join(words[:size])] = number, " ".join(words[size:])
        self.name = self.word("NAME")
        if not found:
            raise self.error("there is no line that starts with HMM")
        self.body, self.body_line = text[found.start() + 1 :], line + header.count("\n") + 1
        self.values: NDArray[np.float64] = np.empty(0)
        self.counts: NDArray[np.int32] = np.empty(0, np.int32)

    def error(self, problem: str, line: int | None = None) -> sl.InputError:
        which = f"model '{self.name}'" if self.name else "this model"
        return self.file.error(f"{which} is damaged: {problem}", line or self.line)

    def _tag(self, tag: str) -> tuple[int, str]:
        if not self.tags.get(tag, (0, ""))[1]:
            for line, text in self.tags.values():
                if tag in text.split():
                    raise self.error(f"{tag} must start a line; have lines run together?", line)
            raise self.error(f"it has no {tag} line")
        return self.tags[tag]

    def word(self, tag: str) -> str:
        return self._tag(tag)[1].split()[0]

    def numbers(self, tag: str, count: int) -> NDArray[np.float64]:
        """The numbers on a header line. A `*` is infinity."""
        line, text = self._tag(tag)
        try:
            values = [math.inf if x == "*" else _finite(x) for x in text.replace(";", " ").split()]
        except ValueError:
            values = []
        if len(values) != count:
            wanted = f"{count} numbers" if count > 1 else "a number"
            raise self.error(f"{tag} should be followed by {wanted}, not '{text[:60]}'", line)
        return np.array(values)

    def pair(self, tag: str) -> tuple[float, float]:
        """The two numbers of an optional line, or NaNs. A lone cutoff stands for both."""
        if tag not in self.tags:
            return math.nan, math.nan
        lone = tag in ("GA", "TC", "NC") and len(self.tags[tag][1].split()) == 1
        values = self.numbers(tag, 1 if lone else 2)
        return values[0], values[-1]

    @property
    def accession(self) -> str:
        return self.tags.get("ACC", (0, ""))[1].partition(" ")[0]

    @cached_property
    def alphabet(self) -> str:
        word = self.word("ALPH")
        if word.lower() not in _ALPHABETS:
            raise self.error(
                f"the alphabet '{word}' is not amino, DNA or RNA", self.tags["ALPH"][0]
            )
        return _ALPHABETS[word.lower()]

    @cached_property
    def nodes(self) -> int:
        (length,) = self.numbers("LENG", 1)
        if not 1 <= length <= MAX_NODES or length % 1:
            problem = f"LENG must be a whole number from 1 to {MAX_NODES:,}"
            raise self.error(problem, self.tags["LENG"][0])
        return int(length)

    @cached_property
    def rows(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.counts)

    def row_error(self, problem: str, row: int) -> sl.InputError:
        offset = self.rows[row] if row < len(self.rows) else len(self.counts)
        return self.error(problem, self.body_line + int(offset))

    def columns(
        self, rows: Sequence[int] | NDArray[np.intp], skip: int, count: int, notes: int = 0
    ) -> NDArray[np.float64]:
        """`count` numbers from each row, after `skip` words and before `notes` more."""
        lines = self.rows[rows]
        if len(wrong := np.flatnonzero(self.counts[lines] != skip + count + notes)):
            problem = f"expected {skip + count + notes} fields, not {self.counts[lines[wrong[0]]]}"
            raise self.row_error(problem, rows[wrong[0]])
        starts = np.cumsum(self.counts)[lines] - self.counts[lines] + skip
        table: NDArray[np.float64] = self.values[starts[:, None] + np.arange(count)]
        # A probability of more than 1, or in HMMER2 odds that overflow, can only be damage.
        sound = table >= 0 if self.version == 3 else (table < 1e5) | (table == math.inf)
        if not sound.all():
            row, column = np.argwhere(~sound)[0]
            word = self.body.split(b"\n")[lines[row]].split()[skip + column : skip + column + 1]
            shown = b"".join(word)[:20].decode(errors="replace")
            raise self.row_error(f"{shown!r} is not a possible score", rows[row])
        return table

    def node_rows(self, first: int) -> NDArray[np.intp]:
        """The first of each node's three rows, given that of the first node."""
        rows = np.arange(first, len(self.rows), 3)[: self.nodes]
        lines = self.rows[rows]
        indices = self.values[np.cumsum(self.counts)[lines] - self.counts[lines]]
        if len(wrong := np.flatnonzero(indices != np.arange(1, len(rows) + 1))):
            raise self.row_error(f"expected node {wrong[0] + 1} here", rows[wrong[0]])
        if len(self.rows) != (end := first + 3 * self.nodes):
            found = "ends too soon" if len(self.rows) < end else "has no '//' here"
            raise self.row_error(f"LENG is {self.nodes}, but the model {found}", end)
        return rows

    def match_columns(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """The match scores. How many notes follow them varies, but not within a model."""
        size, usual = len(self.alphabet), int(np.sort(self.counts[self.rows[rows]])[len(rows) // 2])
        return self.columns(rows, 1, size, max(usual - 1 - size, 0))


def _finite(word: str) -> float:
    if not math.isfinite(value := float(word)):
        raise ValueError
    return value


@cache
def _word_reader() -> Callable[[list[bytes]], Any]:
    from .number_scan import words_of

    return sl.compile(words_of, nodes=1)


def model_texts(file: InputFile) -> Iterator[ModelText]:
    if _BINARY_MARK in (file.head()[:3], file.head()[3:0:-1]):
        fix = "make a text one with `hmm2convert -a` or HMMER3's `hmmconvert -a`"
        raise file.error(f"this is a binary HMMER model; {fix}")
    for batch in _batches(file):
        read = _word_reader()([model.body for model in batch])
        for model, (values, counts) in zip(batch, read.tolist(), strict=True):
            model.values, model.counts = values, counts
            yield model


def _batches(file: InputFile) -> Iterator[list[ModelText]]:
    """The models that end in each block of the file."""
    text, line, count = b"", 1, 0
    for _, block in file.text():
        batch, start, searched = [], 0, len(text)
        text += block
        while True:
            gap = _BEFORE_MODEL.match(text, start)
            assert gap
            line, start = line + text.count(b"\n", start, gap.end()), gap.end()
            if start < len(text):
                _require_format(file, line, text[start : start + 40])
            if (end := _end_mark(text, max(start, searched))) < 0:
                break
            batch.append(ModelText(file, line, text[start:end]))
            line, start = line + text.count(b"\n", start, end), text.index(b"//", end) + 2
        text, count = text[start:], count + len(batch)
        if len(text) > _LONGEST_TEXT:
            raise file.error(f"this model has no '//' within {_LONGEST_TEXT:,} bytes", line)
        if batch:
            yield batch
    if text:
        raise file.error("the model that starts here has no '//'; the file is cut short", line)
    if not count:
        raise file.error("there are no models in this file")


def _require_format(file: InputFile, line: int, start: bytes) -> None:
    text = start.partition(b"\n")[0].decode(errors="replace")
    if not _FORMATS.match(text):
        hint = "; the models come first, then the sequences" if text[:1] in ">@" else ""
        problem = f"expected a model (HMMER2.0, or HMMER3/b to /f), not {text!r}{hint}"
        raise file.error(problem, line)


def _end_mark(text: bytes, start: int) -> int:
    """Where the next line that starts with `//` begins, or -1."""
    while (at := text.find(b"/", start)) >= 0:
        begin = text.rfind(b"\n", 0, at) + 1
        if text.startswith(b"//", at) and not text[begin:at].strip():
            return begin
        start = text.index(b"\n", at)
    return -1

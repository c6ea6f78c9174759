"""Finds how a text file is laid out: its separator, its header and its first row of data."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from streamlang.app import InputFile

from ...formats.delimited import CsvDialect, not_csv
from .notation import Malformed, shown

BLANKS = " "
# For less text than this, loading a parsing kernel takes longer than it saves.
WORTH_A_KERNEL = 1 << 15

Block = tuple[int, bytes]

_COMMENT = re.compile(r"( #|\s[#;] ).*")
# A spreadsheet's #N/A or #REF! is a cell that went wrong, and starts no comment.
_NO_DATA = re.compile(
    r"[\s,;|\"]*$|[-=+|\s]{3,}$|\"?(#(?!(N/A|DIV/0!|REF!|VALUE!|NAME\?|NUM!))|!|//|sep=.$)"
)
_ADDRESS_LIKE = re.compile(
    r"\[?(\d+\.\d+\.\d+\.[\w.]*|\d+\.[\d.]+/\d+|[\da-f:]*::|([\da-f]+:){3})|default$", re.IGNORECASE
)
_INVISIBLE = str.maketrans({"\ufeff": None, "\u200b": None, "\xa0": " "})
_TWO_WORD_NAME = re.compile("next hop|ip address|prefix length|subnet mask|network destination")
_MOST_TITLES = 20


class Start(NamedTuple):
    """The first row of data. `names` are the header's, in lower-case letters and digits."""

    line: int
    separator: str
    fields: list[str]
    names: list[str]

    def columns_named(self, choices: Sequence[str]) -> list[int]:
        return [self.names.index(name) for name in choices if name in self.names]

    def address_columns(self) -> list[int]:
        return [k for k, field in enumerate(self.fields) if looks_like_address(field)]


def looks_like_address(field: str) -> bool:
    """It may be a mistyped one, or a prefix."""
    return bool(_ADDRESS_LIKE.match(field))


def content(line: bytes, separator: str = BLANKS) -> str:
    """The line without its comment, which is empty if it holds no data."""
    text = line.decode(errors="replace")
    text = (text if text.isascii() else text.translate(_INVISIBLE)).strip(" ").rstrip()
    bare = text.lstrip()
    if _NO_DATA.match(bare) or (bare[0] == ";" and separator != ";"):
        return ""
    may_have_comment = ("#" in text or ";" in text) and '"' not in text and separator != ";"
    return _COMMENT.sub("", text, 1) if may_have_comment else text


def lines_of(blocks: Iterable[Block]) -> Iterator[tuple[int, str]]:
    """The lines that hold data, with their numbers."""
    for first, block in blocks:
        for number, line in enumerate(io.BytesIO(block), first):
            if text := content(line).strip():
                yield number, text


def separator_of(text: str) -> str:
    return CsvDialect.of(text).delimiter


def split(text: str, separator: str, keep_gaps: bool = True) -> list[str]:
    """Without `keep_gaps`, a run of tabs is taken for alignment and not for empty fields."""
    try:
        fields = CsvDialect(separator).cells(text)
    except csv.Error as error:
        raise Malformed(not_csv(error)) from None
    return fields if keep_gaps or separator != "\t" else list(filter(None, fields))


def find_start(
    file: InputFile, blocks: Iterator[Block], known_names: Sequence[str], what: str
) -> tuple[Start | None, Iterator[Block]]:
    """The first row of data, if any, and the blocks from that row on."""
    titles: list[tuple[int, str]] = []
    for first, block in blocks:
        offset = 0
        for number, line in enumerate(io.BytesIO(block), first):
            if text := content(line):
                try:
                    start = _as_data(number, text, titles, known_names)
                except csv.Error as problem:
                    raise file.error(not_csv(problem), number) from None
                except Malformed as problem:
                    raise file.error(str(problem), number) from None
                if start and (start.names or not titles):
                    return start, chain([(number, block[offset:])], blocks)
                titles.append((number, text))
                if start or len(titles) > _MOST_TITLES:
                    raise _stray_line(file, titles, known_names, what)
            offset += len(line)
    if titles and not _has_known_name(titles[-1][1], known_names):
        raise _stray_line(file, titles, known_names, what)
    return None, iter(())


def _has_known_name(text: str, known_names: Sequence[str]) -> bool:
    separator = separator_of(text)
    names = _names(text, separator)
    return (separator != BLANKS or names[0] in known_names) and bool(set(names) & set(known_names))


def _stray_line(
    file: InputFile, lines: list[tuple[int, str]], known_names: Sequence[str], what: str
) -> Exception:
    """Blames the line after the header, if there is one, and else the first."""
    after_header = (b for a, b in pairwise(lines) if _has_known_name(a[1], known_names))
    number, text = next(after_header, lines[0])
    return file.error(f"{shown(text)} is not {what}", number)


def _as_data(
    number: int, text: str, titles: list[tuple[int, str]], known_names: Sequence[str]
) -> Start | None:
    title = titles[-1][1] if titles else ""
    named = (
        x for x in "\t,;|" if x in title and x in text and {*_names(title, x)} & {*known_names}
    )
    dialect = CsvDialect.find(text, _has_address, named) or CsvDialect.find(text, _has_address)
    if not dialect:
        return None
    separator = dialect.delimiter
    fields = split(text, separator, keep_gaps=bool(titles))
    names = _header(title, separator, fields, known_names) if titles else []
    is_header = set(names) & set(known_names) or len(titles) == 1
    return Start(number, separator, fields, names if is_header else [])


def _has_address(fields: list[str]) -> bool:
    return any(looks_like_address(x) and " " not in x.replace(" / ", "/") for x in fields)


def _header(text: str, separator: str, row: list[str], known_names: Sequence[str]) -> list[str]:
    """A line with no known name must match the data, or a mistyped row would pass for a header."""
    if len(row) == 1 and (whole := _names(text, "\t"))[0] in known_names:
        return whole
    names = _names(text, separator)
    fits = separator != BLANKS and 1 < len(list(filter(None, row))) <= len(names) <= len(row)
    is_like_data = fits and not re.search(r"\d[./:]\d", text)
    if separator == BLANKS and names[0] not in known_names and len(names) != len(row):  # prose
        return []
    return names if is_like_data or set(names) & set(known_names) else []


def _names(text: str, separator: str) -> list[str]:
    joined = _TWO_WORD_NAME.sub(lambda name: name[0].replace(" ", ""), text.lower())
    return [re.sub(r"[\W_]", "", name) for name in split(joined, separator)] or [""]

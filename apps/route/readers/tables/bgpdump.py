"""Reads the table that `bgpdump -m` prints."""

from collections.abc import Iterable, Iterator

from streamlang.app import InputFile

from ..columns import Block, lines_of
from ..notation import Malformed, ParsedRoute, parse_route

_HOP_COLUMN = {"TABLE_DUMP": 8, "TABLE_DUMP2": 8, "TABLE_DUMP2_AP": 9}


def read_bgpdump(file: InputFile, blocks: Iterable[Block]) -> Iterator[ParsedRoute]:
    previous = None
    for number, text in lines_of(blocks):
        fields = text.split("|", 10)
        try:
            if fields[0].upper().startswith("BGP4MP"):
                raise Malformed("this is a BGP update; give a dump of a whole table (a RIB)")
            column = _HOP_COLUMN.get(fields[0].upper())
            if column is None or len(fields) <= column + 1:
                raise Malformed("expected a whole line of `bgpdump -m`, starting TABLE_DUMP")
            if fields[5] != previous:  # each peer repeats the prefix, and the first wins
                yield parse_route(fields[5], fields[column])
            previous = fields[5]
        except Malformed as problem:
            raise file.error(str(problem), number) from None

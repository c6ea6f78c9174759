"""Tells the formats of routing tables apart by their content."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from streamlang.app import InputFile

from .arrays import is_npy
from .captures import is_capture
from .listings import KINDS, read_bgpdump, read_ip_route
from .mrt import is_mrt, read_mrt
from .notation import ORDER, ParsedRoute
from .screens import is_screen, read_screen
from .table_text import Batch, batch_of, read_columns

_SAMPLE_BYTES = 1 << 14
_ROUTES_AT_ONCE = 1 << 16
_COMMENTS = re.compile(rb"(?m)(^[ \t]*[;!]|#).*")
_BGPDUMP = re.compile(rb"(?im)^[^\w\n]*+(TABLE_DUMP|BGP4MP)\w*\|")
_IP_ROUTE = re.compile(
    rb"(?im)^[ \t]*((%b) +(default|[\da-f]*[.:])|(default|[\da-f.:/]+) (.* )?(via|dev|proto) \S)"
    % "|".join(KINDS).encode()
)


def read_routes(file: InputFile) -> Iterator[Batch]:
    if is_capture(file.head()) or is_npy(file.head()):
        kind = "a packet capture" if is_capture(file.head()) else "a NumPy array"
        raise file.error(f"this is {kind}; {ORDER}")
    if is_mrt(file.head()):
        return in_batches(read_mrt(file))
    blocks = file.text()
    opening = list(islice(blocks, 2))  # a last line without its end comes in a block of its own
    sample = _COMMENTS.sub(b"", b"".join(block for _, block in opening)[:_SAMPLE_BYTES])
    blocks = chain(opening, blocks)
    if _BGPDUMP.search(sample):
        return in_batches(read_bgpdump(file, blocks))
    if is_screen(sample):
        return in_batches(read_screen(file, sample, blocks))
    if _IP_ROUTE.search(sample):
        return in_batches(read_ip_route(file, blocks))
    return read_columns(file, blocks)


def in_batches(routes: Iterable[ParsedRoute]) -> Iterator[Batch]:
    rest = iter(routes)
    while len((batch := batch_of(islice(rest, _ROUTES_AT_ONCE))).routes):
        yield batch

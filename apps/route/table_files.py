"""Tells the formats of routing tables apart by their content."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from streamlang.app import InputFile

from .captures import is_capture
from .listings import KINDS, read_bgpdump, read_ip_route
from .mrt import is_mrt, read_mrt
from .notation import ParsedRoute
from .table_text import Batch, batch_of, read_columns

_SAMPLE_BYTES = 1 << 14
_ROUTES_AT_ONCE = 1 << 16
_COMMENTS = re.compile(rb"(?m)(^[ \t]*[;!]|#).*")
_BGPDUMP = re.compile(rb"(?im)^\W*(TABLE_DUMP|BGP4MP)\w*\|")
_IP_ROUTE = re.compile(
    rb"(?im)^[ \t]*((%b) +(default|[\da-f]*[.:])|(default|[\da-f.:/]+) (.* )?(via|dev|proto) \S)"
    % "|".join(KINDS).encode()
)
_ROUTER_SCREEN = re.compile(
    rb"(?im)^ *(BGP table version|(status )?codes:|gateway of last resort"
    rb"|[*sdhr] ?[>=mb]?i? *\d+\.)"
    rb"|ubest/mbest|is (directly connected|a summary|(variably )?subnetted)"
    rb"| \[\d+/\d+\]| \*\[\w+/\d+\]"
)


def read_routes(file: InputFile) -> Iterator[Batch]:
    if is_capture(file.head()):
        raise file.error("this is a packet capture; give the table first, then the addresses")
    if is_mrt(file.head()):
        return in_batches(read_mrt(file))
    blocks = file.text()
    opening = list(islice(blocks, 2))  # a last line without its end comes in a block of its own
    sample = _COMMENTS.sub(b"", b"".join(block for _, block in opening)[:_SAMPLE_BYTES])
    blocks = chain(opening, blocks)
    if _BGPDUMP.search(sample):
        return in_batches(read_bgpdump(file, blocks))
    if screen := _ROUTER_SCREEN.search(sample):
        problem = "the output of a router's `show` command cannot be read"
        fix = "give lines of prefix/length and next hop, or an MRT dump"
        raise file.error(f"{problem}; {fix}", 1 + sample.count(b"\n", 0, screen.start()))
    if _IP_ROUTE.search(sample):
        return in_batches(read_ip_route(file, blocks))
    return read_columns(file, blocks)


def in_batches(routes: Iterable[ParsedRoute]) -> Iterator[Batch]:
    rest = iter(routes)
    while len((batch := batch_of(islice(rest, _ROUTES_AT_ONCE))).routes):
        yield batch

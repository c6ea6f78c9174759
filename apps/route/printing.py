"""Kernels that write results as text. IPv6 is written as RFC 5952 says."""

from collections.abc import Iterator

import streamlang as sl

from ..formats.putting import put
from .queries import EMPTY, WHOLE, Matches, Queries
from .records import MISS, NO_ADDRESS, Address, Bytes, Numbers, Route

NEWLINE, TAB, DASH, DOT, SLASH, COLON = b"\n\t-./:"
HEX_DIGITS = b"0123456789abcdef"
# Every byte in decimal, padded to four places, with the count of its digits in the last.
DECIMALS = b"".join(b"%-3d%c" % (byte, len(str(byte))) for byte in range(256))
MISS_LABEL = b"-\t-\n"
# The most that an address takes, with a length and the marks round a next hop.
ROOM4, ROOM6 = 24, 48
# Most labels fit in one chunk, which is copied whole. So a chunk of padding follows the last.
CHUNK, ROWS_AHEAD = 32, 256


@sl.record
class Labels:
    """Label `k` is `text[bounds[k] : bounds[k + 1]]`: a prefix, a tab, a next hop and a newline.

    In a whole table's, label 0 is that of a miss, and route `k` has label `k + 1`.
    """

    text: Bytes
    bounds: Numbers


@sl.record
class Near:
    """The labels of a few rows: the first chunk of each, where each lies, and the size of all."""

    chunks: sl.Matrix[sl.u8]
    starts: Numbers
    ends: Numbers
    size: sl.i64


@sl.kernel
def put_decimal(out: Bytes, at: sl.i32, byte: sl.u8) -> sl.i32:
    """Writes three places whatever the number, which spares a branch."""
    first = 4 * sl.i32(byte)
    out[at], out[at + 1], out[at + 2] = DECIMALS[first], DECIMALS[first + 1], DECIMALS[first + 2]
    return at + DECIMALS[first + 3]


@sl.kernel
def put_ipv4(out: Bytes, start: sl.i32, bits: sl.u32) -> sl.i32:
    at = start
    for part in range(4):
        at = put_decimal(out, at, sl.u8(bits >> sl.u32(24 - 8 * part)))
        out[at] = DOT
        at += 1
    return at - 1


@sl.kernel
def group_of(address: Address, place: sl.i32) -> sl.u32:
    half = address.high if place < 4 else address.low
    return sl.u32(half >> sl.u64(48 - 16 * (place & 3))) & 0xFFFF


@sl.kernel
def longest_zeros(address: Address) -> tuple[sl.i32, sl.i32]:
    """The first longest run of two or more zero groups."""
    end, longest, run = 0, 1, 0
    for place in range(8):
        run = run + 1 if group_of(address, place) == 0 else 0
        if run > longest:
            end, longest = place + 1, run
    return end - longest, end


@sl.kernel(inline=False)
def put_address(out: Bytes, start: sl.i32, address: Address) -> sl.i32:
    if address.version == 4:
        return put_ipv4(out, start, sl.u32(address.high >> 32))
    at = start
    gap_start, gap_end = longest_zeros(address)
    for place in range(8):
        if place == gap_start or (place > 0 and not gap_start < place < gap_end):
            out[at] = COLON
            at += 1
        if place == 6 and address.high == 0 and address.low >> 32 == 0xFFFF:
            return put_ipv4(out, at, sl.u32(address.low))
        if not gap_start <= place < gap_end:
            group = group_of(address, place)
            for digit in range(sl.i32(31 - sl.clz(group | 1)) // 4, -1, -1):
                out[at] = HEX_DIGITS[sl.i32(group >> sl.u32(4 * digit)) & 15]
                at += 1
    out[at] = COLON
    return at + 1 if gap_end == 8 else at


@sl.kernel
def put_short(out: Bytes, start: sl.i32, text: Bytes) -> sl.i32:
    """As `put`, for a few bytes."""
    at = start
    for byte in text:
        out[at] = byte
        at += 1
    return at


@sl.kernel
def put_chunk(out: Bytes, text: Bytes) -> None:
    for k in sl.parallel(CHUNK):
        out[k] = text[k]


@sl.kernel(lanes=1)
def labels_of(routes: sl.Array[Route], hops: Bytes) -> Labels:
    size = 0
    for route in routes:
        size += (ROOM4 if route.version == 4 else ROOM6) + route.hop_end - route.hop_start
    out, bounds, at = sl.scratch(sl.u8, size), sl.scratch(sl.i32, len(routes) + 1), 0
    for k in range(len(routes)):
        route = routes[k]
        at = put_address(out, at, Address(route.high, route.low, route.version))
        out[at] = SLASH
        at = put_decimal(out, at + 1, sl.u8(route.length))
        out[at], out[at + 1] = TAB, DASH  # a next hop, if there is one, covers the dash
        at = max(put_short(out, at + 1, hops[route.hop_start : route.hop_end]), at + 2)
        out[at] = NEWLINE
        at += 1
        bounds[k + 1] = at
    return Labels(out[:at], bounds)


@sl.kernel
def fetch_labels(kinds: Bytes, fours: Numbers, sixes: Numbers, labels: Labels) -> Near:
    """Reading them in loops of their own lets their cache misses overlap."""
    starts, ends = sl.scratch(sl.i32, len(kinds)), sl.scratch(sl.i32, len(kinds))
    four, six, size = 0, 0, sl.i64(0)
    for k, kind in enumerate(kinds):
        route = fours[four] if kind == 4 else sixes[six] if kind == 6 else MISS
        four, six = four + sl.i32(kind == 4), six + sl.i32(kind == 6)
        starts[k], ends[k] = labels.bounds[route + 1], labels.bounds[route + 2]
    chunks = sl.scratch(sl.u8, len(kinds), CHUNK)
    for k in range(len(kinds)):
        put_chunk(chunks[k], labels.text[starts[k] :])
        size += ends[k] - starts[k]
    return Near(chunks, starts, ends, size)


@sl.kernel
def put_label(out: Bytes, at: sl.i32, near: Near, row: sl.i32, labels: Labels) -> sl.i32:
    start, end = near.starts[row], near.ends[row]
    if end - start > CHUNK:
        return put(out, at, labels.text[start:end])
    put_chunk(out[at:], near.chunks[row])
    return at + end - start


@sl.kernel(lanes=1)
def rows_of(
    matches: Matches, queries: Queries, labels: Labels, before: Bytes, after: Bytes
) -> Iterator[Bytes]:
    """A row is `before`, the query, `after` and a label."""
    fours, sixes = 0, 0
    for first in range(0, len(queries.kinds), ROWS_AHEAD):
        kinds = queries.kinds[first : min(first + ROWS_AHEAD, len(queries.kinds))]
        near = fetch_labels(kinds, matches.fours[fours:], matches.sixes[sixes:], labels)
        size = len(kinds) * (len(before) + ROOM6 + len(after)) + near.size + CHUNK
        out, at = sl.scratch(sl.u8, size), 0
        for k, kind in enumerate(kinds):
            if kind == NO_ADDRESS:
                continue
            at, length = put_short(out, at, before), sl.u8(WHOLE)
            if kind == 4:
                at, length = put_ipv4(out, at, queries.fours[fours]), queries.four_lengths[fours]
                fours += 1
            elif kind == EMPTY:
                out[at] = DASH
                at += 1
            else:
                at = put_address(out, at, Address(queries.highs[sixes], queries.lows[sixes], 6))
                length, sixes = queries.six_lengths[sixes], sixes + 1
            if length != WHOLE:
                out[at] = SLASH
                at = put_decimal(out, at + 1, length)
            at = put_label(out, put_short(out, at, after), near, k, labels)
        yield out[:at]


@sl.program
def print_labels(batches: sl.Stream[sl.Array[Route]], hops: Bytes) -> sl.Stream[Labels]:
    return batches.map(labels_of, hops=hops)


@sl.program
def print_rows(
    batches: sl.Stream[Matches], queries: Queries, labels: Labels, before: Bytes, after: Bytes
) -> sl.Stream[Bytes]:
    return batches.map(rows_of, queries=queries, labels=labels, before=before, after=after)

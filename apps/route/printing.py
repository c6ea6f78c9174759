"""Kernels that write results as text. IPv6 is written as RFC 5952 says."""

import streamlang as sl

from .records import Address, Bytes, Route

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
    """Label `k` is `text[bounds[k] : bounds[k + 1]]`: a prefix, a tab, a next hop and a newline."""

    text: Bytes
    bounds: sl.Array[sl.i32]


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


@sl.kernel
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
def put_text(out: Bytes, at: sl.i32, text: Bytes) -> sl.i32:
    room = out[at : at + len(text)]
    for k in range(len(text)):
        room[k] = text[k]
    return at + len(text)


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
        at = max(put_text(out, at + 1, hops[route.hop_start : route.hop_end]), at + 2)
        out[at] = NEWLINE
        at += 1
        bounds[k + 1] = at
    return Labels(out[:at], bounds)


@sl.kernel(lanes=1)
def rows_of(
    addresses: sl.Array[Address], routes: sl.Array[sl.i32], labels: Bytes, bounds: sl.Array[sl.i32]
) -> Bytes:
    """Label 0 is that of a miss, and route `k` has label `k + 1`."""
    count, size = len(routes), CHUNK
    starts, ends = sl.scratch(sl.i32, count), sl.scratch(sl.i32, count)
    for k in range(count):
        label = routes[k] + 1
        starts[k], ends[k] = bounds[label], bounds[label + 1]
        size += (ROOM4 if addresses[k].version == 4 else ROOM6) + ends[k] - starts[k]
    out, at = sl.scratch(sl.u8, size), 0
    for first in range(0, count, ROWS_AHEAD):
        # Copying the labels in a loop of their own lets their cache misses overlap.
        near = sl.scratch(sl.u8, ROWS_AHEAD, CHUNK)
        rows = min(ROWS_AHEAD, count - first)
        for k in range(rows):
            put_chunk(near[k], labels[starts[first + k] :])
        for k in range(rows):
            start, end = starts[first + k], ends[first + k]
            at = put_address(out, at, addresses[first + k])
            out[at] = TAB
            put_chunk(out[at + 1 :], near[k])
            if end - start > CHUNK:
                put_text(out, at + 1, labels[start:end])
            at += 1 + end - start
    return out[:at]


@sl.program
def print_labels(batches: sl.Stream[sl.Array[Route]], hops: Bytes) -> sl.Stream[Labels]:
    return batches.map(labels_of, hops=hops)


@sl.program
def print_rows(
    batches: sl.Stream[sl.Array[Address]],
    routes: sl.Array[sl.i32],
    labels: Bytes,
    bounds: sl.Array[sl.i32],
) -> sl.Stream[Bytes]:
    return batches.map(rows_of, routes=routes, labels=labels, bounds=bounds)

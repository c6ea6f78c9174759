"""Reads MRT table dumps (RFC 6396): TABLE_DUMP, and TABLE_DUMP_V2 with or without ADD-PATH."""

import codecs
import socket
import struct
from collections.abc import Iterator
from itertools import pairwise

from streamlang.app import InputFile

from .binary import whole_records
from .notation import Malformed, ParsedRoute, route_to, unpack

_HEADER = struct.Struct(">4xHHI")
_TABLE_DUMP, _TABLE_DUMP_V2 = 12, 13
_UPDATES = (16, 17)
_ADDRESS_BYTES = {1: 4, 2: 16}
# For each unicast subtype, the bytes of an address and those of an entry before its attributes.
_UNICAST_RIBS = {2: (4, 6), 4: (16, 6), 8: (4, 10), 10: (16, 10)}
_NEXT_HOP, _MP_REACH_NLRI = 3, 14
_EXTENDED_LENGTH = 0x10


def is_mrt(head: bytes) -> bool:
    is_text = head.startswith(codecs.BOM_UTF16_BE)
    kind = int.from_bytes(head[4:6])
    return not is_text and len(head) > 6 and kind in (_TABLE_DUMP, _TABLE_DUMP_V2, *_UPDATES)


def read_mrt(file: InputFile) -> Iterator[ParsedRoute]:
    """Each prefix has the BGP next hop of its first route."""
    number, previous = 0, None
    for data, bounds in whole_records(file, "record", _HEADER.size, _size_at):
        for start, end in pairwise(bounds):
            number += 1
            kind, subtype, _ = _HEADER.unpack_from(data, start)
            read = _old_entry if kind == _TABLE_DUMP else _rib
            try:
                route = read(subtype, data[start + _HEADER.size : end])
            except (struct.error, IndexError):
                raise file.error(f"record {number}: it ends early; the file is damaged") from None
            except Malformed as problem:
                raise file.error(f"record {number}: {problem}") from None
            if route and route[:4] != previous:
                previous = route[:4]
                yield route


def _size_at(data: bytes, at: int) -> int:
    kind, _, size = _HEADER.unpack_from(data, at)
    if kind in _UPDATES:
        raise Malformed("this is a BGP update; give a dump of a whole table (a RIB)")
    if kind not in (_TABLE_DUMP, _TABLE_DUMP_V2):
        raise Malformed(f"MRT type {kind} is not a table dump")
    return _HEADER.size + int(size)


def _old_entry(subtype: int, body: bytes) -> ParsedRoute:
    if not (size := _ADDRESS_BYTES.get(subtype)):
        raise Malformed(f"address family {subtype} is neither IPv4 nor IPv6")
    network, length = struct.unpack_from(f">4x{size}sB", body)
    return route_to(unpack(network), length, _next_hop(body, 12 + 2 * size, size))


def _rib(subtype: int, body: bytes) -> ParsedRoute | None:
    if subtype not in _UNICAST_RIBS:
        return None
    size, before_attributes = _UNICAST_RIBS[subtype]
    length = body[4]
    stored = (length + 7) // 8
    network, entries = struct.unpack_from(f">5x{stored}sH", body)
    if not entries:
        return None
    hop = _next_hop(body, 7 + stored + before_attributes, size)
    return route_to(unpack(network.ljust(size, b"\0")[:size]), length, hop)


def _next_hop(body: bytes, at: int, address_bytes: int) -> str:
    """`at` is where the size of the attributes lies."""
    at, end = at + 2, at + 2 + struct.unpack_from(">H", body, at)[0]
    values = {}
    while at < end:
        form = ">xBH" if body[at] & _EXTENDED_LENGTH else ">xBB"
        code, size = struct.unpack_from(form, body, at)
        at += struct.calcsize(form)
        (values[code],) = struct.unpack_from(f"{size}s", body, at)
        at += size
    if at != end:
        raise Malformed("its attributes are longer than it says; the file is damaged")
    packed = values.get(_NEXT_HOP, b"")
    if (reach := values.get(_MP_REACH_NLRI)) and (address_bytes == 16 or not packed):
        # The RFC keeps only the next hop here, but many writers keep the family before it.
        reach = reach if reach[0] == len(reach) - 1 else reach[3:]
        packed = reach[1 : 1 + reach[0]][:16]
    family = {4: socket.AF_INET, 16: socket.AF_INET6}.get(len(packed))
    return socket.inet_ntop(family, packed) if family else ""

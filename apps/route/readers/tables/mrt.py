"""Reads MRT table dumps (RFC 6396): TABLE_DUMP, and TABLE_DUMP_V2 with ADD-PATH (RFC 8050)."""

import codecs
import contextlib
import socket
import struct
from collections.abc import Iterator
from itertools import pairwise

from streamlang.app import InputFile

from ..binary import whole_records
from ..doubts import Doubts
from ..notation import Malformed, ParsedRoute, route_to, unpack

_HEADER = struct.Struct(">4xHHI")
_TABLE_DUMP, _TABLE_DUMP_V2 = 12, 13
_UPDATES = (16, 17)
_IGP_MESSAGES = (11, 32, 33, 48, 49)  # OSPF and IS-IS
_TYPES = (_TABLE_DUMP, _TABLE_DUMP_V2, *_UPDATES, *_IGP_MESSAGES)
_ADDRESS_BYTES = {1: 4, 2: 16}
_UNICAST, _MULTICAST = 1, 2

_PEER_INDEX, _GENERIC, _PEER_LOCATIONS, _GENERIC_ADD_PATH = 1, 6, 7, 12
_MULTICAST_RIBS = (3, 5, 9, 11)
_ENTRY_HEAD, _PATH_ID = 6, 4  # the bytes of an entry before its attributes, and those of ADD-PATH
# For each unicast subtype, the bytes of an address and those of an entry's path identifier.
_UNICAST_RIBS = {2: (4, 0), 4: (16, 0), 8: (4, _PATH_ID), 10: (16, _PATH_ID)}

_NEXT_HOP, _MP_REACH_NLRI = 3, 14
_EXTENDED_LENGTH = 0x10
_FAMILIES = {4: socket.AF_INET, 16: socket.AF_INET6}


class _LeftOut(Exception):
    """Says what kind of sound record this is, that gives no route."""


def is_mrt(head: bytes) -> bool:
    is_text = head.startswith(codecs.BOM_UTF16_BE)
    return not is_text and len(head) > 6 and int.from_bytes(head[4:6]) in _TYPES


def read_mrt(file: InputFile) -> Iterator[ParsedRoute]:
    """Each prefix has the BGP next hop of its first route."""
    number, previous, doubts, views = 0, None, Doubts(file, "record"), set[bytes]()
    for data, bounds in whole_records(file, "record", _HEADER.size, _size_at):
        for start, end in pairwise(bounds):
            number += 1
            kind, subtype, _ = _HEADER.unpack_from(data, start)
            body = data[start + _HEADER.size : end]
            try:
                if kind == _TABLE_DUMP:
                    route = _old_entry(subtype, body)
                elif kind != _TABLE_DUMP_V2:
                    raise _LeftOut("OSPF and IS-IS messages")
                elif subtype == _PEER_INDEX:
                    view = body[6 : 6 + int.from_bytes(body[4:6])]
                    if views and view not in views:
                        doubts.add("further views, joined to the first", number)
                    views.add(view)
                    continue
                elif subtype == _PEER_LOCATIONS:
                    continue
                else:
                    route = _rib(subtype, body)
            except _LeftOut as what:
                doubts.leave_out(str(what), number)
                continue
            except (struct.error, IndexError):
                raise file.error(f"record {number}: it ends early; the file is damaged") from None
            except Malformed as problem:
                raise file.error(f"record {number}: {problem}") from None
            if route[:4] != previous:
                previous = route[:4]
                yield route
    doubts.report()


def _size_at(data: bytes, at: int) -> int:
    kind, _, size = _HEADER.unpack_from(data, at)
    if kind in _UPDATES:
        raise Malformed("this is a BGP update; give a dump of a whole table (a RIB)")
    if kind not in _TYPES:
        raise Malformed(f"MRT type {kind} is not a table dump")
    return _HEADER.size + int(size)


def _old_entry(subtype: int, body: bytes) -> ParsedRoute:
    if not (size := _ADDRESS_BYTES.get(subtype)):
        raise _LeftOut(f"routes of address family {subtype}")
    network, length = struct.unpack_from(f">4x{size}sB", body)
    return route_to(unpack(network), length, _next_hop(body, 12 + 2 * size, size))


def _rib(subtype: int, body: bytes) -> ParsedRoute:
    if subtype in _UNICAST_RIBS:
        return _first_route(body, 4, *_UNICAST_RIBS[subtype])
    if subtype in _MULTICAST_RIBS:
        raise _LeftOut("multicast routes")
    if subtype not in (_GENERIC, _GENERIC_ADD_PATH):
        raise _LeftOut(f"TABLE_DUMP_V2 records of unknown subtype {subtype}")
    afi, safi = struct.unpack_from(">4xHB", body)
    if not (size := _ADDRESS_BYTES.get(afi)) or safi not in (_UNICAST, _MULTICAST):
        raise _LeftOut(f"RIB_GENERIC routes of AFI {afi}, SAFI {safi}")
    if safi == _MULTICAST:
        raise _LeftOut("multicast routes")
    if subtype == _GENERIC:
        return _first_route(body, 7, size, 0)
    # The RFC has the path identifier before the prefix. GoBGP and OpenBGPD have it in each entry.
    for at, path_id in ((7 + _PATH_ID, 0), (7, _PATH_ID), (7 + _PATH_ID, _PATH_ID)):
        if _is_filled(body, at, path_id):
            return _first_route(body, at, size, path_id)
    raise Malformed("its entries do not fit it; the file is damaged")


def _first_route(body: bytes, at: int, address_bytes: int, path_id: int) -> ParsedRoute:
    """`at` is where the prefix's length lies."""
    length = body[at]
    stored = (length + 7) // 8
    network, entries = struct.unpack_from(f">x{stored}sH", body, at)
    hop = _next_hop(body, at + 3 + stored + _ENTRY_HEAD + path_id, address_bytes) if entries else ""
    # Entries that are laid out otherwise than their subtype says seem to have no attributes.
    if not hop and not _is_filled(body, at, path_id):
        raise Malformed("its entries do not fit it; the file is damaged")
    if not entries:
        raise _LeftOut("prefixes with no route")
    return route_to(unpack(network.ljust(address_bytes, b"\0")[:address_bytes]), length, hop)


def _is_filled(body: bytes, at: int, path_id: int) -> bool:
    """Whether the prefix at `at` and its entries end where the record does."""
    with contextlib.suppress(struct.error, IndexError):
        at += 3 + (body[at] + 7) // 8
        for _ in range(struct.unpack_from(">H", body, at - 2)[0]):
            at += _ENTRY_HEAD + path_id
            at += 2 + struct.unpack_from(">H", body, at)[0]
        return at == len(body)
    return False


def _next_hop(body: bytes, at: int, address_bytes: int) -> str:
    """`at` is where the size of the attributes lies."""
    at, end = at + 2, at + 2 + struct.unpack_from(">H", body, at)[0]
    if end > len(body):
        raise IndexError
    packed = reach = b""
    while at < end:
        code, size = body[at + 1], body[at + 2]
        if body[at] & _EXTENDED_LENGTH:
            size, at = size << 8 | body[at + 3], at + 1
        at += 3 + size
        if code == _NEXT_HOP:
            packed = body[at - size : at]
        elif code == _MP_REACH_NLRI:
            reach = body[at - size : at]
    if at != end:
        raise Malformed("its attributes are longer than it says; the file is damaged")
    # An IPv4 route with an IPv6 next hop (RFC 8950) may have a NEXT_HOP of 0.0.0.0 as well.
    if reach and (address_bytes == 16 or not any(packed)):
        # The RFC keeps only the next hop here, but many writers keep the family before it.
        reach = reach if reach[0] == len(reach) - 1 else reach[3:]
        (packed,) = struct.unpack_from(f"x{reach[0]}s", reach)
        if len(packed) == 32:  # a global address, which may be ::, and a link-local one
            packed = packed[:16] if any(packed[:16]) else packed[16:]
    if packed and len(packed) not in _FAMILIES:
        raise Malformed(f"its next hop has {len(packed)} bytes, and so is not an IP address")
    return socket.inet_ntop(_FAMILIES[len(packed)], packed) if packed else ""

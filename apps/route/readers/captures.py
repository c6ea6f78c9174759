"""Reads the destination addresses in pcap and pcapng files."""

import struct
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from streamlang.app import InputFile

from ..records import NO_ETHERTYPE, Records, on_host
from .binary import whole_records
from .notation import Malformed

# Times are in microseconds or in nanoseconds.
_PCAP_MAGICS = (b"\xa1\xb2\xc3\xd4", b"\xa1\xb2\x3c\x4d")
_PCAP_ORDERS = {x[::step]: order for x in _PCAP_MAGICS for step, order in ((1, ">"), (-1, "<"))}
_FILE_HEADER, _PACKET_HEADER = 24, 16

_SECTION = b"\x0a\x0d\x0d\x0a"
_SECTION_ORDERS = {b"\x1a\x2b\x3c\x4d": ">", b"\x4d\x3c\x2b\x1a": "<"}
_INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _ENHANCED_PACKET = 1, 2, 3, 6

# For each link type, the size of its header and the place of the EtherType.
_LINKS = {
    1: (14, 12),  # Ethernet
    113: (16, 14),  # Linux cooked
    276: (20, 0),  # Linux cooked, version 2
    **dict.fromkeys((0, 108), (4, NO_ETHERTYPE)),  # BSD loopback
    **dict.fromkeys((12, 14, 101, 228, 229), (0, NO_ETHERTYPE)),  # raw IP
}
_FRAME = np.dtype([(name, "i4") for name in ("start", "end", "header_size", "ethertype_at")])


def is_capture(head: bytes) -> bool:
    return head[:4] in _PCAP_ORDERS or (head[:4] == _SECTION and head[8:12] in _SECTION_ORDERS)


def read_capture(file: InputFile) -> Iterator[Records]:
    """An address for every frame, which has no version if the frame holds no IP header."""
    from .packets import destinations

    for data, frames in _pcapng(file) if file.head()[:4] == _SECTION else _pcap(file):
        yield on_host(destinations)(frames, data)


def _link(kind: int) -> tuple[int, int]:
    if kind not in _LINKS:
        raise Malformed(f"link type {kind} is not Ethernet, raw IP, loopback or Linux cooked")
    return _LINKS[kind]


def _pcap(file: InputFile) -> Iterator[tuple[bytes, Records]]:
    if len(file.head()) < _FILE_HEADER:
        raise file.error("the header is incomplete; the file is cut short")
    word = struct.Struct(_PCAP_ORDERS[file.head()[:4]] + "I").unpack_from
    try:
        link = _link(word(file.head(), 20)[0] & 0xFFFF)
    except Malformed as problem:
        raise file.error(str(problem)) from None

    def size_at(data: bytes, at: int) -> int:
        return _PACKET_HEADER + int(word(data, at + 8)[0])

    for data, bounds in whole_records(file, "packet", _PACKET_HEADER, size_at, _FILE_HEADER):
        frames = np.empty(len(bounds) - 1, _FRAME)
        frames["start"], frames["end"] = np.add(bounds[:-1], _PACKET_HEADER), bounds[1:]
        frames["header_size"], frames["ethertype_at"] = link
        yield data, frames


def _pcapng(file: InputFile) -> Iterator[tuple[bytes, Records]]:
    """Sizes are read ahead of contents, so each keeps its own note of the section's byte order."""
    size_order = order = "<"

    def size_at(data: bytes, at: int) -> int:
        nonlocal size_order
        size_order = _order_at(data, at) or size_order
        return int(struct.unpack_from(size_order + "I", data, at + 4)[0])

    number = 0
    links: list[int] = []
    for data, bounds in whole_records(file, "block", 12, size_at):
        frames = []
        for start, end in pairwise(bounds):
            number += 1
            if new_order := _order_at(data, start):
                order, links = new_order, []
            try:
                if frame := _frame(data, start, end, order, links):
                    frames.append(frame)
            except Malformed as problem:
                raise file.error(f"block {number}: {problem}") from None
        yield data, np.array(frames, _FRAME)


def _order_at(data: bytes, at: int) -> str | None:
    return _SECTION_ORDERS.get(data[at + 8 : at + 12]) if data.startswith(_SECTION, at) else None


def _frame(
    data: bytes, start: int, end: int, order: str, links: list[int]
) -> tuple[int, ...] | None:
    """The frame in a block, if it holds one. An interface's link type is added to `links`."""
    if data[start + 4 : start + 8] != data[end - 4 : end]:
        raise Malformed("the sizes at its two ends differ; the file is damaged")
    kind, short = struct.unpack_from(order + "I4xH", data, start)
    if kind == _INTERFACE:
        links.append(short)
    if kind == _SIMPLE_PACKET:
        interface, first = 0, start + 12
        last = min(first + struct.unpack_from(order + "I", data, start + 8)[0], end - 4)
    elif kind in (_ENHANCED_PACKET, _OLD_PACKET):
        first = last = start + 28
        interface = short
        if first < end:
            wide, size = struct.unpack_from(order + "I8xI", data, start + 8)
            interface, last = wide if kind == _ENHANCED_PACKET else short, first + size
    else:
        return None
    if last > end - 4 or interface >= len(links):
        raise Malformed("its packet does not fit it, or has no interface; the file is damaged")
    return first, last, *_link(links[interface])

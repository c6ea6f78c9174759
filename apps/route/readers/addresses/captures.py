"""Reads the destination addresses in pcap and pcapng files."""

import struct
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from streamlang.app import InputFile

from ...records import BSD_FAMILY, NO_ADDRESS, NO_ETHERTYPE, Records, on_host
from ..binary import whole_records
from ..doubts import Doubts
from ..notation import Malformed

# Times are in microseconds or in nanoseconds.
_PCAP_MAGICS = (b"\xa1\xb2\xc3\xd4", b"\xa1\xb2\x3c\x4d")
_PCAP_ORDERS = {x[::step]: order for x in _PCAP_MAGICS for step, order in ((1, ">"), (-1, "<"))}
_FILE_HEADER, _PACKET_HEADER = 24, 16

_SECTION = b"\x0a\x0d\x0d\x0a"
_SECTION_ORDERS = {b"\x1a\x2b\x3c\x4d": ">", b"\x4d\x3c\x2b\x1a": "<"}
_INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _ENHANCED_PACKET = 1, 2, 3, 6
_LEAST_SIZES = {_INTERFACE: 20, _OLD_PACKET: 32, _SIMPLE_PACKET: 16, _ENHANCED_PACKET: 32}
_WITHOUT_PACKETS = (int.from_bytes(_SECTION), 4, 5, 10)  # a section, names, statistics and keys

# For each link type, the size of its header and the place of the EtherType.
_LINKS = {
    1: (14, 12),  # Ethernet
    113: (16, 14),  # Linux cooked
    276: (20, 0),  # Linux cooked, version 2
    **dict.fromkeys((0, 108), (4, BSD_FAMILY)),  # BSD loopback
    **dict.fromkeys((12, 14, 101, 228, 229), (0, NO_ETHERTYPE)),  # raw IP
}
_FRAME = np.dtype(
    [(x, "i4") for x in ("start", "end", "uncaptured", "header_size", "ethertype_at")]
)
_MOST_UNCAPTURED = 2**31 - 1

# Data, the frames in it, and the number of each among the file's packets.
_Frames = tuple[bytes, Records, Sequence[int]]


def is_capture(head: bytes) -> bool:
    return head[:4] in _PCAP_ORDERS or (head[:4] == _SECTION and head[8:12] in _SECTION_ORDERS)


def read_capture(file: InputFile) -> Iterator[Records]:
    """An address for every frame, which has no version if the frame holds no IP header."""
    from .packets import CAUSES, destinations

    doubts = Doubts(file, "packet")
    is_pcapng = file.head()[:4] == _SECTION
    for data, frames, numbers in _pcapng(file, doubts) if is_pcapng else _pcap(file):
        addresses = on_host(destinations)(frames, data)
        lacking = np.flatnonzero(addresses["version"] == NO_ADDRESS)
        causes = addresses["high"][lacking]
        for code, cause in enumerate(CAUSES):
            if len(places := lacking[causes == code]):
                doubts.leave_out(cause, numbers[places[0]], len(places))
        yield addresses
    doubts.report()


def _unsupported(link: int) -> str:
    return f"link type {link} is not Ethernet, raw IP, loopback or Linux cooked"


def _pcap(file: InputFile) -> Iterator[_Frames]:
    if len(file.head()) < _FILE_HEADER:
        raise file.error("the header is incomplete; the file is cut short")
    order = _PCAP_ORDERS[file.head()[:4]]
    word = struct.Struct(order + "I").unpack_from
    if (link := word(file.head(), 20)[0] & 0xFFFF) not in _LINKS:
        raise file.error(_unsupported(link))

    def size_at(data: bytes, at: int) -> int:
        return _PACKET_HEADER + int(word(data, at + 8)[0])

    done = 0
    for data, bounds in whole_records(file, "packet", _PACKET_HEADER, size_at, _FILE_HEADER):
        frames = np.empty(len(bounds) - 1, _FRAME)
        edges = np.array(bounds)
        starts, ends = edges[:-1] + _PACKET_HEADER, edges[1:]
        words = np.ndarray(max(len(data) - 3, 0), order + "u4", data, strides=1)  # at every byte
        frames["start"], frames["end"] = starts, ends
        frames["uncaptured"] = np.clip(words[starts - 4] - (ends - starts), 0, _MOST_UNCAPTURED)
        frames["header_size"], frames["ethertype_at"] = _LINKS[link]
        yield data, frames, range(done + 1, done + 1 + len(frames))
        done += len(frames)


def _pcapng(file: InputFile, doubts: Doubts) -> Iterator[_Frames]:
    """Sizes are read ahead of contents, so each keeps its own note of the section's byte order."""
    size_order = order = "<"

    def size_at(data: bytes, at: int) -> int:
        nonlocal size_order
        size_order = _order_at(data, at) or size_order
        return int(struct.unpack_from(size_order + "I", data, at + 4)[0])

    number = packets = supported = 0
    refusal, other_blocks = "", Doubts(file, "block")
    interfaces: list[tuple[int, int]] = []  # the link type and the snapshot length of each
    for data, bounds in whole_records(file, "block", 12, size_at):
        frames, numbers = [], []
        for start, end in pairwise(bounds):
            number += 1
            if new_order := _order_at(data, start):
                order, interfaces = new_order, []
            try:
                kind, size = struct.unpack_from(order + "II", data, start)
                if data[start + 4 : start + 8] != data[end - 4 : end]:
                    raise Malformed("the sizes at its two ends differ; the file is damaged")
                if size < _LEAST_SIZES.get(kind, 0):
                    raise Malformed("it is too short for its type; the file is damaged")
                if kind in (_ENHANCED_PACKET, _SIMPLE_PACKET, _OLD_PACKET):
                    packets += 1
                    link, place = _packet(data, start, end, order, kind, interfaces)
                    if link in _LINKS:
                        frames.append(place + _LINKS[link])
                        numbers.append(packets)
                    else:
                        doubts.leave_out(f"packets of unsupported link type {link}", packets)
                        refusal = refusal or f"block {number}: {_unsupported(link)}"
                elif kind == _INTERFACE:
                    interfaces.append(struct.unpack_from(order + "H2xI", data, start + 8))
                elif kind not in _WITHOUT_PACKETS:
                    other_blocks.leave_out("blocks of unknown types", number)
            except Malformed as problem:
                raise file.error(f"block {number}: {problem}") from None
        supported += len(frames)
        yield data, np.array(frames, _FRAME), numbers
    if refusal and not supported:
        raise file.error(refusal)
    other_blocks.report()


def _order_at(data: bytes, at: int) -> str | None:
    return _SECTION_ORDERS.get(data[at + 8 : at + 12]) if data.startswith(_SECTION, at) else None


def _packet(
    data: bytes, start: int, end: int, order: str, kind: int, interfaces: list[tuple[int, int]]
) -> tuple[int, tuple[int, int, int]]:
    """The link type of a block's packet, and its start, its end and its bytes not captured."""
    if kind == _SIMPLE_PACKET:
        interface, first = 0, start + 12
        (original,) = struct.unpack_from(order + "I", data, start + 8)
        snapshot = interfaces[0][1] if interfaces else 0  # 0 is for no limit
        size = min(original, snapshot or original, end - 4 - first)
    else:
        form = "I8xII" if kind == _ENHANCED_PACKET else "H10xII"
        interface, size, original = struct.unpack_from(order + form, data, start + 8)
        first = start + 28
    if first + size > end - 4 or interface >= len(interfaces):
        raise Malformed("its packet does not fit it, or has no interface; the file is damaged")
    uncaptured = min(original - size, _MOST_UNCAPTURED) if original > size else 0
    return interfaces[interface][0], (first, first + size, uncaptured)

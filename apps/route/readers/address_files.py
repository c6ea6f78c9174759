"""Reads the addresses to look up, a batch at a time."""

import re
from collections.abc import Iterator

import numpy as np

from streamlang.app import InputFile

from ...formats.feedback import note
from ..records import ADDRESS, NO_ADDRESS, Records, on_host
from . import columns
from .addresses.arrays import is_npy, read_npy
from .addresses.captures import is_capture, read_capture
from .columns import BLANKS, WORTH_A_KERNEL, Start
from .doubts import Doubts
from .notation import ORDER, Malformed, parse_address
from .tables.mrt import is_mrt

_DESTINATIONS = (
    *("destination", "destinationip", "destinationaddress", "dst", "dstip", "dstaddr", "ipdst"),
    *("dest", "destip", "daddr", "da", "dstaddress", "ipv6dst", "idresph"),
)
_NAMES = (
    *_DESTINATIONS,
    *("address", "addresses", "ipaddress", "ipaddresses", "ip", "ips"),
    *("addr", "ipaddr", "ipv4", "ipv6", "target", "host", "clientip", "sourceip", "srcip"),
)
_NETWORK_AND_LENGTH = re.compile(rb"([\d.]+\.0|[\da-f:]+::)[ \t]+(\d{1,3}|255[\d.]+)[ \t]+\S")


def read_addresses(file: InputFile) -> Iterator[Records]:
    """Only a captured frame that is not IP gives an address without a version."""
    if is_capture(file.head()):
        return read_capture(file)
    if is_mrt(file.head()):
        raise file.error(f"this is an MRT dump; {ORDER}")
    return read_npy(file) if is_npy(file.head()) else _read_text(file)


def starts_as_table(file: InputFile) -> bool:
    """A network and its length would pass for an address and a note on it."""
    return bool(_NETWORK_AND_LENGTH.match(file.head()))


def _read_text(file: InputFile) -> Iterator[Records]:
    start, blocks = columns.find_start(file, file.text(), _NAMES, "an IP address")
    if start:
        column = (start.columns_named(_NAMES) or start.address_columns())[0]
        if len(start.address_columns()) > 1 and not start.columns_named(_DESTINATIONS):
            doubt = f"this line has several addresses; only column {column + 1} is looked up"
            note(file.error(doubt, start.line))
        doubts = Doubts(file)
        for first, block in blocks:
            yield _read_block(file, first, block, start, column, doubts)
        doubts.report()


def _read_block(
    file: InputFile, first: int, block: bytes, start: Start, column: int, doubts: Doubts
) -> Records:
    is_list = len(start.fields) == 1 and len(start.names) <= 1  # and so has no other columns
    may_be_padded = column and (start.separator == BLANKS or not start.names)
    if len(block) >= WORTH_A_KERNEL and not may_be_padded:
        from .parsing import parse_addresses

        separator = ord("\n" if is_list else start.separator)
        addresses: Records = on_host(parse_addresses)([block], separator, column)
    else:
        addresses = np.zeros(block.count(b"\n"), ADDRESS)
    untidy = np.flatnonzero(addresses["version"] == NO_ADDRESS).tolist()
    if not untidy:
        return addresses
    lines, parsed = block.split(b"\n"), {}
    for k in untidy:
        if text := columns.content(lines[k], start.separator):
            try:
                fields = _fields(text, start, column)
                parsed[k] = parse_address(fields[column])
            except Malformed as problem:
                raise file.error(str(problem), first + k) from None
            if is_list and len(fields) > 1 and any(map(columns.looks_like_address, fields[1:])):
                doubts.add("lines with several addresses, of which the first is used", first + k)
    addresses[list(parsed)] = np.array(list(parsed.values()), ADDRESS)
    return addresses.compress(addresses["version"] != NO_ADDRESS)


def _fields(text: str, start: Start, column: int) -> list[str]:
    separator = start.separator if column or len(start.names) > 1 else columns.separator_of(text)
    fields = columns.split(text, separator, keep_gaps=bool(start.names))
    if column >= len(fields):
        raise Malformed(f"expected an address in column {column + 1}")
    return fields

"""Reads what a Cisco or FRR router prints for `show ip route`, `show ipv6 route` or `show ip bgp`.

A line that has an address must be understood. All others are legends, prompts and totals.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from streamlang.app import InputFile

from .columns import Block, lines_of
from .notation import Malformed, ParsedRoute, parse_address, parse_route, shown

_FOUR = r"\d{1,3}(?:\.\d{1,3}){3}"
_ADDRESS = rf"(?:{_FOUR}|(?:[\da-fA-F]{{4}}|\d{{0,3}}):[\da-fA-F.]*:[\da-fA-F:.]*)"
_PREFIX = rf"(?P<prefix>{_ADDRESS}(?:/\d+)?)"

_HAS_ADDRESS = re.compile(r"\d\.\d+\.\d|::|:\w+:\w+:|/\d")
_REMARK = re.compile(
    r"[\w./:()@-]+[#>] ?sh|gateway of last resort|bgp (table version|router id)"
    r"|\S+ is variably subnetted",
    re.IGNORECASE,
)
_TABLE = re.compile(
    r'(?:(?:.* for )?VRF:?|Routing Table:|IPv6 Routing Table -(?! \d)|Route Distinguisher:) "?'
    r'([^\s"]*[^\s":])'
)
_SUBNETTED = re.compile(rf"({_FOUR})/(\d+) is subnetted")
_ROUTE = re.compile(
    rf"(?P<codes>[A-Za-z][\w*+%&>= ]{{0,12}}[ *>])? *{_PREFIX}(?: (?P<mask>{_FOUR}))?"
    r",?(?P<rest>(?: +(?:\[\d|is |via |ubest/).*)?)"
)
_MORE = re.compile(r"\[\d+/\d+\]|\*{0,2} *via |is directly connected")
_HOP = re.compile(r"via ([^\s,]+)|, +([A-Za-z][^\s,]*)")
_STATUS = r"(?P<status>[ *>=sdhrSmbxacftiuVINL]{0,8}?) *+"
_PATH = re.compile(
    rf"{_STATUS}(?:{_PREFIX} ++)?(?P<hop>{_ADDRESS})(?:\(\S+\))?(?: ++(?!{_FOUR})[^/:]*)?"
)
_WRAPPED = re.compile(rf"{_STATUS}(?P<prefix>{_ADDRESS}/\d+)")

_IS_BGP = re.compile(rb"(?m)^ *(BGP table version is|Status codes:|\* ?>[ a-z]*\d+[.:])")
_IS_ROUTES = re.compile(
    rb"(?im)^ *(codes:|gateway of last resort)|ubest/mbest| \[\d+/\d+\]| \*\[\w+/\d+\]"
    rb"|is (directly connected|a summary|(variably )?subnetted)"
)


@dataclass
class _Entry:
    line: int
    route: ParsedRoute
    is_marked: bool  # with a '>', as the one in use


def is_screen(sample: bytes) -> bool:
    return bool(_IS_ROUTES.search(sample) or _IS_BGP.search(sample))


def read_screen(file: InputFile, sample: bytes, blocks: Iterable[Block]) -> Iterator[ParsedRoute]:
    is_bgp = bool(_IS_BGP.search(sample))
    screen, table = _Screen(), "default"
    for number, text in lines_of(blocks):
        try:
            if named := _TABLE.match(text):
                if screen.entries and named[1] != table:
                    raise Malformed("a second table (VRF) starts here; give one at a time")
                table = named[1]
            elif _HAS_ADDRESS.search(text) and not _REMARK.match(text):
                (screen.add_path if is_bgp else screen.add_route)(number, text)
            elif _MORE.match(text):
                screen.add_route(number, text)
        except Malformed as problem:
            raise file.error(str(problem), number) from None
    # Cisco lists only the routes that are in use. BGP and FRR list all, and mark those.
    has_marks = is_bgp or any(entry.is_marked for entry in screen.entries)
    for entry in screen.entries:
        if entry.is_marked or not has_marks:
            if not entry.route.hop:
                raise file.error("this route has no next hop; is the file cut short?", entry.line)
            yield entry.route


class _Screen:
    def __init__(self) -> None:
        self.entries: list[_Entry] = []
        self._subnetted: dict[ParsedRoute, str] = {}  # by classful network, its subnets' length

    def add_route(self, number: int, text: str) -> None:
        if found := _SUBNETTED.match(text):
            self._subnetted[_classful(found[1])] = found[2]
        elif self.entries and _MORE.match(text):
            self._set_hop(text)
        elif (found := _ROUTE.fullmatch(text)) and (found["codes"] or "ubest" in found["rest"]):
            route = self._route(found["prefix"], found["mask"])
            self.entries.append(_Entry(number, route, ">" in (found["codes"] or "")))
            self._set_hop(found["rest"] if found["codes"] else "")
        else:
            raise _not_understood(text)

    def _set_hop(self, text: str) -> None:
        """The first gateway, or else the interface. `**via` is for multicast."""
        entry, found = self.entries[-1], _HOP.search(text)
        if found and not entry.route.hop and not text.startswith("**"):
            entry.route = entry.route._replace(hop=found[1] or found[2])

    def add_path(self, number: int, text: str) -> None:
        """Later paths leave the prefix out, and a long prefix has a line to itself."""
        found = _WRAPPED.fullmatch(text) or _PATH.fullmatch(text)
        if not found or not (found["prefix"] or self.entries):
            raise _not_understood(text)
        if found["prefix"]:
            self.entries.append(_Entry(number, self._route(found["prefix"], None), False))
        entry = self.entries[-1]
        entry.is_marked |= ">" in found["status"]
        if entry.is_marked and not entry.route.hop and (hop := found.groupdict().get("hop")):
            parse_address(hop)
            entry.route = entry.route._replace(hop=hop)

    def _route(self, prefix: str, mask: str | None) -> ParsedRoute:
        if "/" in prefix or mask:
            return parse_route(prefix, "", mask)
        if prefix == "0.0.0.0":
            return parse_route("default", "")
        network = _classful(prefix)
        route = parse_route(prefix, "", self._subnetted.get(network, str(network.length)))
        if route.high != parse_address(prefix).high or route.version == 6:
            raise Malformed(f"{prefix} has no length, and no 'is subnetted' line gives one")
        return route


def _classful(address: str) -> ParsedRoute:
    first = parse_address(address).high >> 56
    return parse_route(address, "", "8" if first < 128 else "16" if first < 192 else "24")


def _not_understood(text: str) -> Malformed:
    fix = "only Cisco's and FRR's can be read, saved after `terminal length 0`"
    return Malformed(f"{shown(text)} is not understood as the output of a `show` command: {fix}")

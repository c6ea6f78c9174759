"""What the `show` commands of Cisco's and FRR's routers have in common.

A line that has an address must be understood. Legends, prompts and totals have none.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Protocol

from streamlang.app import InputFile

from ..columns import Block, lines_of
from ..doubts import Doubts
from ..notation import Malformed, ParsedRoute, parse_address, parse_route, shown

FOUR = r"\d{1,3}(?:\.\d{1,3}){3}"
ADDRESS = rf"(?:{FOUR}|(?:[\da-fA-F]{{4}}|\d{{0,3}}):[\da-fA-F.]*:[\da-fA-F:.]*)"
PREFIX = rf"(?P<prefix>{ADDRESS}(?:/\d+)?)"
NO_NEXT_HOP = "this route has no next hop; is the file cut short?"

_HAS_ADDRESS = re.compile(r"\d\.\d+\.\d|::|:\w+:\w+:|/\d")
_PROMPT = r"[\w./:()@-]+[#>] ?"
_REMARK = re.compile(
    rf"{_PROMPT}(sh|$)|gateway of last resort|bgp (table version|router id)"
    r"|\S+ is variably subnetted",
    re.IGNORECASE,
)
_NAME = r'"?([^\s"]*[^\s":,])'
# The ways in which a heading names its table, each with the name that goes without saying.
_TABLE_NAMES = (
    (rf"(?:(?:.* for |IPv[46] \w+ )?VRF:?|Instance|Routing Table:) {_NAME}", "default"),
    (rf"IPv6 Routing Table -(?! \d+ entries) {_NAME}", "default"),
    (rf"{_PROMPT}sh\w* (?:ip\w* )?(?:ro|bgp)(?:.* vrf (?!all\b|\*)(\S+)|(?!.* vrf ))", "default"),
    (r"(?:IPv[46] \w+ )?VRF \S+ table (\d+)", "254"),
    (r"BGP table version .* vrf id (\d+)", "0"),
    (rf"Route Distinguisher: {_NAME}", ""),
    (r"(?i:(?:for |.*, )?address family:? \w+ (?:unicast|(.+)))", ""),
)
_ANY_TABLE_NAME = re.compile("|".join(pattern for pattern, _ in _TABLE_NAMES))


class Screen(Protocol):
    """The reader of one command's output."""

    def __len__(self) -> int:
        """How many routes it has met."""

    def add_line(self, number: int, text: str, has_address: bool) -> None: ...

    def routes(self, file: InputFile, doubts: Doubts) -> Iterator[ParsedRoute]: ...


def read_screen(file: InputFile, blocks: Iterable[Block], screen: Screen) -> Iterator[ParsedRoute]:
    names: dict[int, str] = {}
    for number, text in lines_of(blocks):
        try:
            is_route = text[0] == "*" or "] via " in text  # spares most lines the patterns
            if not is_route and _ANY_TABLE_NAME.match(text):
                _enter_table(text, names, has_routes=len(screen) > 0)
            elif is_route or not _REMARK.match(text):
                screen.add_line(number, text, bool(_HAS_ADDRESS.search(text)))
        except Malformed as problem:
            raise file.error(str(problem), number) from None
    doubts = Doubts(file)
    yield from screen.routes(file, doubts)
    doubts.report()


def _enter_table(heading: str, names: dict[int, str], has_routes: bool) -> None:
    for way, (pattern, usual) in enumerate(_TABLE_NAMES):
        if found := re.match(pattern, heading):
            key, name = 0 if usual == "default" else way, found[1] or usual  # 0 is for VRFs' names
            if has_routes and name != names.get(key, usual):
                raise Malformed("a second table (VRF or family) starts here; give one at a time")
            names[key] = name


def network(prefix: str, length: str | None = None) -> ParsedRoute:
    """One with no length of its own has `length`, or else that of its class."""
    if "/" in prefix:
        return parse_route(prefix, "")
    length = length or ("0" if prefix == "0.0.0.0" else str(classful(prefix).length))
    route = parse_route(prefix, "", length)
    if route.high != parse_address(prefix).high or route.version == 6:
        raise Malformed(f"{prefix} has no length, and no 'is subnetted' line gives one")
    return route


def classful(address: str) -> ParsedRoute:
    first = parse_address(address).high >> 56
    return parse_route(address, "", "8" if first < 128 else "16" if first < 192 else "24")


def not_understood(text: str) -> Malformed:
    fix = "only Cisco's and FRR's can be read, saved after `terminal length 0`"
    return Malformed(f"{shown(text)} is not understood as the output of a `show` command: {fix}")

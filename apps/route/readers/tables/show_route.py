"""Reads what a Cisco, FRR or Quagga router prints for `show ip route` or `show ipv6 route`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from streamlang.app import InputFile

from ..doubts import Doubts
from ..notation import ParsedRoute, legible, parse_route
from .screens import FOUR, NO_NEXT_HOP, PREFIX, classful, network, not_understood

_SUBNETTED = re.compile(rf"({FOUR})/(\d+) is subnetted")
_ROUTE = re.compile(
    rf"(?P<codes>[A-Za-z][\w*+%&>=\[\] ]{{0,12}}[ *>])? *{PREFIX}(?: (?P<mask>{FOUR}))?"
    r",?(?P<rest>(?: +(?:\[\d|is |via |unreachable|ubest/).*)?)"
)
_MORE = re.compile(
    r"\[\d+/\d+\]"
    r"|(?P<flags>[*bdoqrt]{0,2}) *(?:(?:routing )?via |is directly connected|unreachable\b)"
)
_GATEWAY = re.compile(r"via ([^\s,)]+)")
_INTERFACE = re.compile(r", +(?!(?:tag|weight) \d)([A-Za-z][^\s,)]*)")
# FRR's and Quagga's words for a route that goes nowhere, and those of `ip route`.
_DEAD_ENDS = {
    "unreachable (blackhole)": "blackhole",
    "unreachable (ICMP admin-prohibited)": "prohibit",
    "unreachable": "unreachable",
    ", bh": "blackhole",
    ", rej": "unreachable",
}
_DEAD_END = re.compile(
    r"(?<![\w-])(?<!, )unreachable(?: \((?:blackhole|ICMP admin-prohibited)\))?"
    r"|(?<!connected)(?<!Null0), (?:bh|rej)(?=,|$)"
)
_STATE = re.compile(r" (inactive\b|linkdown\b|\(recursive\)|\(!\))")
_FRR_LEGEND = re.compile(r"K - kernel route|> - selected route")
# FRR puts the uptime after the interface, and Cisco before it.
_FRR_ROUTE = re.compile(r", weight \d| inactive\b|, [A-Za-z][^,]*, \d[\d:wdhm]{5,}$")


class _Use(IntEnum):
    """How sure it is that packets go to a next hop."""

    UNSEEN = 0
    NEVER = 1
    RECURSIVE = 2  # it stands in until the lines under it resolve it
    LINK_DOWN = 3
    LISTED = 4
    INSTALLED = 5


@dataclass(slots=True)
class _Entry:
    line: int
    prefix: ParsedRoute
    codes: str  # NX-OS has none
    is_frr: bool
    hop: str = ""
    use: _Use = _Use.UNSEEN


class RouteScreen:
    def __init__(self) -> None:
        self._entries: list[_Entry] = []
        self._subnetted: dict[ParsedRoute, str] = {}  # by classful network, its subnets' length
        self._is_frr = False
        self._is_wrapped = False  # whether the last line of a route broke off at a comma

    def __len__(self) -> int:
        return len(self._entries)

    def add_line(self, number: int, text: str, has_address: bool) -> None:
        was_wrapped, self._is_wrapped = self._is_wrapped, text[-1] == ","
        if self._entries and (found := _MORE.match(text)):
            self._add_hop(found["flags"] or "", text)
        elif (found := _ROUTE.fullmatch(text)) and (found["codes"] or "ubest" in found["rest"]):
            self._add_route(number, *found.groups(""))
        elif found := _SUBNETTED.match(text):
            self._subnetted[classful(found[1])] = found[2]
        elif was_wrapped and re.fullmatch(r"(\d[\w:]*, +)?[A-Za-z]\S*", text):
            if self._entries and self._entries[-1].use == _Use.UNSEEN:
                self._add_hop("", ", " + text)
        elif has_address or _MORE.match(text):
            raise not_understood(text)
        else:
            self._is_wrapped = False
            self._is_frr |= bool(_FRR_LEGEND.search(text))

    def _add_route(self, number: int, codes: str, prefix: str, mask: str, rest: str) -> None:
        if mask or "/" in prefix:
            route = parse_route(prefix, "", mask)
        else:
            route = network(prefix, self._subnetted.get(classful(prefix)))
        self._is_frr |= ">" in codes
        is_frr = self._is_frr or (bool(codes) and bool(_FRR_ROUTE.search(rest)))
        self._entries.append(entry := _Entry(number, route, codes, is_frr))
        if codes:
            self._add_hop("*" if "*" in codes else "", rest)
        elif "ubest/mbest: 0/" in rest:
            entry.use = _Use.NEVER

    def _add_hop(self, flags: str, text: str) -> None:
        entry = self._entries[-1]
        if entry.use == _Use.INSTALLED or not (hop := legible(_hop(text))):
            return
        states = _STATE.findall(text)
        is_backup = "(!)" in states or flags == "b"
        # NX-OS marks the next hops for unicast with *, and those for multicast with **.
        if "inactive" in states or is_backup or (not entry.codes and flags != "*"):
            use = _Use.NEVER
        elif "(recursive)" in states:
            use = _Use.RECURSIVE
        elif "linkdown" in states:
            use = _Use.LINK_DOWN
        else:
            use = _Use.INSTALLED if "*" in flags else _Use.LISTED
        if use > entry.use or (entry.use == _Use.RECURSIVE and not is_backup):
            entry.hop, entry.use = hop, use

    def routes(self, file: InputFile, doubts: Doubts) -> Iterator[ParsedRoute]:
        """Cisco lists only the routes that are in use. FRR lists all, and marks those."""
        chosen, others = [], []
        for entry in self._entries:
            is_selected = ">" in entry.codes or not (self._is_frr or entry.is_frr)
            if is_selected and entry.use == _Use.UNSEEN:
                raise file.error(NO_NEXT_HOP, entry.line)
            if is_selected and entry.use != _Use.NEVER and ">r" not in entry.codes:
                chosen.append(entry.prefix)
                yield ParsedRoute(*entry.prefix[:4], entry.hop)
            else:
                others.append(entry)
        done = set(chosen if others else ())
        for entry in sorted(others, key=lambda entry: entry.use != _Use.INSTALLED):
            if entry.prefix not in done:
                done.add(entry.prefix)
                if entry.use == _Use.INSTALLED:  # in the FIB though not selected, as a kernel's is
                    yield ParsedRoute(*entry.prefix[:4], entry.hop)
                else:
                    doubts.leave_out("prefixes with no route in use", entry.line)


def _hop(text: str) -> str:
    """The kind of dead end, or the gateway, or else the interface."""
    may_be_dead_end = "unreachable" in text or ", bh" in text or ", rej" in text
    if may_be_dead_end and (found := _DEAD_END.search(text)):
        return _DEAD_ENDS[found[0]]
    gateways: list[str] = _GATEWAY.findall(text)  # Quagga has `via A (recursive via B)`
    gateway = gateways[-1 if "(recursive via" in text else 0] if gateways else ""
    if gateway not in ("", "0.0.0.0", "::"):
        return gateway
    return found[1] if (found := _INTERFACE.search(text)) else gateway

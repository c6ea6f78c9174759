"""Reads the tables that `ip route` and `bgpdump -m` print."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from streamlang.app import InputFile

from .columns import Block, lines_of
from .notation import Malformed, ParsedRoute, parse_route, shown

# Routes of these kinds go nowhere, so the kind stands for their next hop.
DEAD_ENDS = ("local", "broadcast", "anycast", "blackhole", "unreachable", "prohibit", "throw")
KINDS = (*DEAD_ENDS, "unicast", "multicast")
_BGPDUMP_HOP_COLUMN = {"TABLE_DUMP": 8, "TABLE_DUMP2": 8, "TABLE_DUMP2_AP": 9}


def read_bgpdump(file: InputFile, blocks: Iterable[Block]) -> Iterator[ParsedRoute]:
    previous = None
    for number, text in lines_of(blocks):
        fields = text.split("|", 10)
        try:
            if fields[0].upper().startswith("BGP4MP"):
                raise Malformed("this is a BGP update; give a dump of a whole table (a RIB)")
            column = _BGPDUMP_HOP_COLUMN.get(fields[0].upper())
            if column is None or len(fields) <= column + 1:
                raise Malformed("expected a whole line of `bgpdump -m`, starting TABLE_DUMP")
            if fields[5] != previous:  # each peer repeats the prefix, and the first wins
                yield parse_route(fields[5], fields[column])
            previous = fields[5]
        except Malformed as problem:
            raise file.error(str(problem), number) from None


@dataclass
class _Listed:
    line: int
    kind: str
    prefix: str
    words: list[str]

    def after(self, keyword: str) -> str:
        words = [word for word in self.words if word not in ("inet", "inet6")]
        lowered = [word.lower() for word in words[:-1]]
        return words[lowered.index(keyword) + 1] if keyword in lowered else ""

    @property
    def is_ipv6(self) -> bool:
        """Only IPv6 routes have a preference, and `via inet6` is a gateway of an IPv4 route."""
        by_gateway = ":" in self.after("via") and "inet6" not in self.words
        return ":" in self.prefix or by_gateway or bool(self.after("pref"))


def read_ip_route(file: InputFile, blocks: Iterable[Block]) -> list[ParsedRoute]:
    """Gives the lowest metrics first, so that they win."""
    listed: list[_Listed] = []
    for number, text in lines_of(blocks):
        first, *words = text.replace("\\", " ").split() or [text]
        if first.lower() in ("nexthop", "cache") and listed:
            listed[-1].words += words
        elif first.lower() in KINDS and words:
            listed.append(_Listed(number, first.lower(), words[0], words[1:]))
        else:
            listed.append(_Listed(number, "unicast", first, words))
    spelled_out = [each for each in listed if each.prefix.lower() != "default"]
    only_ipv6 = bool(spelled_out) and all(each.is_ipv6 for each in spelled_out)
    ranked = []
    for each in listed:
        try:
            ranked.append(_with_metric(each, only_ipv6))
        except Malformed as problem:
            raise file.error(str(problem), each.line) from None
    return [route for _, route in sorted(ranked, key=lambda pair: pair[0])]


def _with_metric(listed: _Listed, only_ipv6: bool) -> tuple[int, ParsedRoute]:
    if (table := listed.after("table")).lower() not in ("", "main", "local"):
        raise Malformed(f"this route is in another table, {shown(table)}; save one table alone")
    if listed.after("from") or listed.after("tos"):
        raise Malformed("this route depends on more than the destination; remove it")
    metric = listed.after("metric") or "0"
    if not metric.isdecimal() or len(metric) > 10:
        raise Malformed(f"{shown(metric)} is not a metric")
    hop = listed.after("via") or listed.after("dev") or " ".join(listed.words)
    prefix = listed.prefix
    if prefix.lower() == "default":
        is_ipv6 = listed.is_ipv6 or (only_ipv6 and not listed.after("via"))
        prefix = "::/0" if is_ipv6 else "0.0.0.0/0"
    return int(metric), parse_route(prefix, listed.kind if listed.kind in DEAD_ENDS else hop)

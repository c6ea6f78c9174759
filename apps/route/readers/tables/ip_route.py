"""Reads the table that Linux's `ip route` prints."""

import re
from collections.abc import Iterable, Iterator
from operator import itemgetter

from streamlang.app import InputFile

from ..columns import Block, lines_of
from ..doubts import Doubts
from ..notation import Malformed, ParsedRoute, parse_route, shown
from .table_text import plain_route

# Routes of these kinds go nowhere, so the kind stands for their next hop.
_DEAD_ENDS = ("local", "broadcast", "anycast", "blackhole", "unreachable", "prohibit", "throw")
_KINDS = (*_DEAD_ENDS, "unicast", "multicast")
# Each of these is followed by its value. Any other word is a flag, or of no concern here.
_KEYS = {
    *("via", "dev", "proto", "scope", "src", "metric", "table", "pref", "from", "tos", "dsfield"),
    *("nhid", "error", "expires", "realm", "realms", "congctl"),
}
# What may follow a prefix. `ip route add` takes its words in any order.
_OPENERS = _KEYS | {
    *("nexthop", "encap", "weight", "onlink", "mtu", "advmss", "hoplimit", "window", "rtt"),
    *("rttvar", "rto_min", "ssthresh", "cwnd", "initcwnd", "initrwnd", "reordering", "quickack"),
}
_CONTINUATIONS = ("nexthop", "cache", "nh_info")
_PREFERENCES = {"high": -1, "low": 1}
# A tunnel has a `src`, a decimal `tos` and a `table` of its own.
_TUNNEL = re.compile(r" encap (?:(?! nexthop ).)*?(?= via | dev | tos (?!\d+ ))")
_LINE = re.compile(
    (
        rf"(?im)^[ \t]*(({'|'.join(_KINDS)}) +(default|[\da-f]*[.:])|nexthop +(via|dev|encap) "
        rf"|(default|[\da-f.:/]+)[ \t\\]+(nhid \d|({'|'.join(_OPENERS)}) (.* )?(via|dev|proto) \S"
        r"|(nexthop )?(via|dev|proto) \S))"
    ).encode()
)

Attributes = dict[str, str]  # a flag's value is empty
Rank = tuple[bool, int, int]


def has_ip_route(text: bytes) -> bool:
    return bool(_LINE.search(text))


def read_ip_route(file: InputFile, blocks: Iterable[Block]) -> Iterator[ParsedRoute]:
    """Gives first the routes that the kernel would try first, so that they win."""
    doubts, ranked = Doubts(file), []
    for number, text in _whole_routes(blocks):
        try:
            if route := _ranked(text, number, doubts):
                ranked.append(route)
        except Malformed as problem:
            raise file.error(str(problem), number) from None
    doubts.report()
    return map(itemgetter(1), sorted(ranked, key=itemgetter(0)))


def _whole_routes(blocks: Iterable[Block]) -> Iterator[tuple[int, str]]:
    """Each route on one line, with the number of its first."""
    first, lines = 0, list[str]()
    for number, text in lines_of(blocks):
        if not (lines and text[:7].lower().startswith(_CONTINUATIONS)):
            if lines:
                yield first, " ".join(lines)
            first, lines = number, []
        lines.append(text)
    if lines:
        yield first, " ".join(lines)


def _ranked(text: str, number: int, doubts: Doubts) -> tuple[Rank, ParsedRoute] | None:
    words = text.replace("\\", " ").split() or [text]  # `ip -o` has that for a line's end
    kind = words.pop(0).lower() if words[0].lower() in _KINDS and words[1:] else ""
    if words[0].lower() == "nexthop":
        raise Malformed("this next hop has no route before it")
    if not kind and (len(words) < 2 or words[1].lower() not in _OPENERS) and "nexthop" not in words:
        return (True, 0, 0), plain_route(text)
    if "encap" in words:
        words = _TUNNEL.sub("", " ".join(words)).split()
    own, *others = _attributes(words[1:])
    hops = others or [own]
    prefix = words[0]
    if prefix.lower() == "default":
        prefix = _default(own, hops, kind, number, doubts)
    # The kernel passes over a dead next hop, but still uses one that is only `linkdown`.
    live = [hop for hop in hops if "dead" not in hop and "dead" not in own]
    best = min(live, key=lambda hop: "linkdown" in hop) if live[1:] else (live or hops)[0]
    rank, route = _rank(own), parse_route(prefix, kind if kind in _DEAD_ENDS else _name(best))
    if not live:
        doubts.leave_out("routes whose next hops are all dead", number)
        return None
    if not route.hop:
        doubts.add("routes that show neither gateway nor device", number)
    return rank, route


def _attributes(words: list[str]) -> list[Attributes]:
    """Those of the route, and then those of each `nexthop`."""
    groups: list[Attributes] = [group := {}]
    rest = iter(words)
    for word in rest:
        key = word.lower()
        if key in _KEYS:
            value = next(rest, "")
            if key == "via" and value.lower() in ("inet", "inet6"):
                group[value.lower()], value = "", next(rest, "")
            if not value:
                raise Malformed(f"nothing follows {shown(word)}; is the file cut short?")
            group.setdefault(key, value)
        elif key == "nexthop":
            groups.append(group := {})
        else:
            group[key] = ""
    return groups


def _name(hop: Attributes) -> str:
    return hop.get("via") or hop.get("dev") or (f"nhid {hop['nhid']}" if "nhid" in hop else "")


def _rank(route: Attributes) -> Rank:
    if (table := route.get("table", "main")).lower() not in ("main", "local", "254", "255"):
        raise Malformed(f"this route is in another table, {shown(table)}; save one table alone")
    if "from" in route or "tos" in route or "dsfield" in route:
        raise Malformed("this route depends on more than the destination; remove it")
    metric = route.get("metric", "0")
    if not metric.removeprefix("-").isdecimal() or len(metric) > 11:
        raise Malformed(f"{shown(metric)} is not a metric")
    unsigned = int(metric) % 2**32  # old versions print the largest as -1
    preference = _PREFERENCES.get(route.get("pref", "").lower(), 0)
    return table.lower() not in ("local", "255"), unsigned, preference


def _default(
    route: Attributes, hops: list[Attributes], kind: str, number: int, doubts: Doubts
) -> str:
    """The prefix that `default` stands for, by what the route itself shows."""
    addresses = [hop["via"] for hop in hops if "via" in hop] or [route.get("src", "")]
    if "pref" in route or "error" in route or "expires" in route:
        is_ipv6 = True
    elif addresses[0]:  # `via inet6` is written only in an IPv4 route
        is_ipv6 = ":" in addresses[0] and not any("inet6" in hop for hop in hops)
    elif "scope" in route or (kind in _DEAD_ENDS and "dev" not in route):
        is_ipv6 = False
    else:
        is_ipv6 = route.get("metric") == "1024"  # what the kernel gives an IPv6 route
        doubts.add(f"default routes that show no family, taken as IPv{6 if is_ipv6 else 4}", number)
    return "::/0" if is_ipv6 else "0.0.0.0/0"

"""The colours and wording that tables, plots and pictures share."""

import colorsys
from collections.abc import Iterable
from itertools import groupby

INK, MUTED, RULE, PANEL, WHITE = "#1c2330", "#5d6878", "#d5dae2", "#f1f3f6", "#ffffff"

_PALETTE = (
    "#2f6fce", "#e8801a", "#2a9d58", "#d1403f", "#8659c9", "#17a2b3", "#d457a6", "#8c6a3f",
    "#9aa318", "#46566e",
)  # fmt: skip
_GOLDEN_TURN = 0.381966  # hues this far apart never repeat, and neighbours differ


def colour(number: int) -> str:
    """A colour for each node or series, however many there are."""
    if number < len(_PALETTE):
        return _PALETTE[number]
    lightness = (0.62, 0.34, 0.5)[number % 3]
    return _hex(255 * x for x in colorsys.hls_to_rgb(number * _GOLDEN_TURN % 1, lightness, 0.6))


def tint(shade: str) -> str:
    """`shade`, pale enough to write on."""
    return _hex(255 - 0.18 * (255 - x) for x in bytes.fromhex(shade[1:]))


def _hex(channels: Iterable[float]) -> str:
    return "#" + bytes(map(round, channels)).hex()


def printable(text: str) -> str:
    """Spells out what a terminal would obey and XML would refuse."""
    return "".join(x if x.isprintable() else ascii(x)[1:-1] for x in text)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)):
        if seconds >= 0.9995 * size:
            count = seconds / size
            return f"{count:.{(count < 9.995) + (count < 99.95)}f} {unit}"
    return "0 s"


def byte_size(count: int) -> str:
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= 0.9995 * size:
            return f"{count / size:.{(count < 9.995 * size) + (count < 99.95 * size)}f} {unit}"
    return f"{count} B"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def node_names(nodes: Iterable[int]) -> str:
    """As in `node 2` and `nodes 0-3, 6`."""
    ordered = sorted(nodes)
    runs = [[x for _, x in run] for _, run in groupby(enumerate(ordered), lambda p: p[1] - p[0])]
    listed = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"node{'s' * (len(ordered) != 1)} {listed}"

"""A comparison as plain text."""

import io
import shutil
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..pictures.style import printable
from .summary import Group, Row, busy_range, busy_shares, by_backend, cells, row_name

_BARS = "▁▂▃▄▅▆▇█"
_MOST_PERCENTAGES, _BARS_IN_A_LINE = 4, 16


def to_text(name: str, rows: Sequence[Row]) -> str:
    text = io.StringIO()
    width = max(80, shutil.get_terminal_size((100, 24)).columns)
    console = Console(file=text, width=width, color_system=None, force_jupyter=False)
    for group in by_backend(rows):
        console.print(_text(f"{name} on {group.heading}"), "", sep="\n")
        for table in _tables(group, console):
            console.print(table, "", sep="\n")
        console.print(_text(group.verdict()), "", "Bottlenecks:", _bottlenecks(group), "", sep="\n")
    if len(rows) > 1:
        console.print("All outputs agree.")
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines()).rstrip()


def encodable(text: str, encoding: str) -> str:
    """`text`, with plain stand-ins if `encoding` lacks the table's own characters."""
    if _BARS.encode(encoding, "ignore").decode(encoding) != _BARS:
        text = text.translate(str.maketrans(f"µ─{_BARS}", "u-_.:-=+*#"))
    return text.encode(encoding, "replace").decode(encoding)


def _text(words: str) -> Text:
    return Text(printable(words), overflow="fold")


def _tables(group: Group, console: Console) -> list[Table]:
    """Where one would be too wide, a second says where the time goes."""
    titles = [*group.columns, "busy"]
    whole = _table(group, titles)
    if console.measure(whole, options=console.options.update_width(1000)).maximum <= console.width:
        return [whole]
    cut = titles.index("moved" if "moved" in titles else "busy")
    return [_table(group, titles[:cut]), _table(group, [*titles[:2], *titles[cut:]])]


def _table(group: Group, titles: Sequence[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title in titles:
        is_words = title in ("strategy", "busy")
        table.add_column(title, justify="left" if is_words else "right", no_wrap=not is_words)
    for row in group.rows:
        own = dict(zip(group.columns, map(_text, cells(row)), strict=True), busy=Text(_busy(row)))
        table.add_row(*map(own.__getitem__, titles))
    return table


def _busy(row: Row) -> str:
    shares = busy_shares(row)
    if len(shares) <= _MOST_PERCENTAGES:
        return " ".join(f"{share:.0%}".rjust(3) for share in shares)
    bars = "".join(_BARS[round(share * (len(_BARS) - 1))] for share in shares)
    starts = range(0, len(bars), _BARS_IN_A_LINE)
    return "\n".join(bars[k : k + _BARS_IN_A_LINE] for k in starts) + f" {busy_range(row)}"


def _bottlenecks(group: Group) -> Table:
    listing = Table(box=None, show_header=False)
    listing.add_column(no_wrap=True)
    listing.add_column(overflow="fold")
    for row in group.rows:
        listing.add_row(_text(row_name(row)), _text(row["bottleneck"]))
    return listing

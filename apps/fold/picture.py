"""Draws structures as SVG."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .layout import lay_out
from .notation import as_rna, partners_of

_PIXELS = 16  # between neighbouring bases
_MARGIN, _TITLE_HEIGHT, _TITLE_LETTER_WIDTH = 24, 28, 9
_COLOURS = {"A": "#f9d976", "C": "#a8dba8", "G": "#f4a9a3", "U": "#a5c8f0"}
_ESCAPES = {ord("&"): "&amp;", ord("<"): "&lt;", ord(">"): "&gt;"}


class Panel(NamedTuple):
    sequence: str
    structure: str
    title: str


def draw(sequence: str | bytes, structure: str, title: str = "") -> str:
    """The text of an SVG file."""
    return draw_panels([Panel(as_rna(sequence), structure, title)])


def draw_panels(panels: Sequence[Panel]) -> str:
    """One below another."""
    parts: list[str] = []
    width = height = 0.0
    for sequence, structure, title in panels:
        partners = partners_of(structure, len(sequence))
        places = [_PIXELS * place.conjugate() for place in lay_out(partners)]
        xs, ys = [x.real for x in places] or [0], [x.imag for x in places] or [0]
        top = height + _MARGIN + (_TITLE_HEIGHT if title else 0)
        shift = complex(_MARGIN - min(xs), top - min(ys))
        parts += [_title(title, height + _MARGIN)] if title else []
        parts += _shapes(sequence, partners, [place + shift for place in places])
        width = max(width, max(xs) - min(xs), _TITLE_LETTER_WIDTH * len(title))
        height = max(ys) + shift.imag + _MARGIN
    width += 2 * _MARGIN
    size = f'width="{width:.0f}" height="{height:.0f}" viewBox="0 0 {width:.0f} {height:.0f}"'
    style = 'font-family="sans-serif" font-size="10" text-anchor="middle"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>'
    return "\n".join(
        [opening, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"]
    )


def _title(title: str, y: float) -> str:
    text = "".join(x if x.isprintable() else " " for x in title).translate(_ESCAPES)
    return f'<text x="{_MARGIN}" y="{y:.0f}" font-size="14" text-anchor="start">{text}</text>'


def _shapes(sequence: str, partners: list[int], places: list[complex]) -> Iterator[str]:
    points = [f"{place.real:.1f},{place.imag:.1f}" for place in places]
    rungs = "".join(f"M{points[i]} {points[j]}" for i, j in enumerate(partners) if i < j)
    yield f'<polyline points="{" ".join(points)}" fill="none" stroke="#999"/>'
    yield f'<path d="{rungs}" stroke="#333" stroke-width="2"/>'
    for number, (base, point) in enumerate(zip(sequence, points, strict=True), 1):
        outline = ' stroke="#333"' if number == 1 else ""
        disc = f'<circle r="6.5" fill="{_COLOURS.get(base, "#ddd")}"{outline}/>'
        label = f'<text y="3.5">{base}</text>'
        yield f'<g transform="translate({point})"><title>{base}{number}</title>{disc}{label}</g>'

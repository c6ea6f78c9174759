"""A few shapes, which become SVG with no help or PNG through matplotlib."""

import contextlib
import io
import math
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import Literal, NamedTuple, TypeAlias

from ..errors import InputError
from .style import INK, WHITE, printable

Point: TypeAlias = tuple[float, float]

_FONTS = "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif"
_MOST_PIXELS = 8000  # along either side of a PNG


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str
    stroke: str = "none"
    radius: float = 0
    tip: str = ""


class Text(NamedTuple):
    """`y` is the baseline."""

    x: float
    y: float
    text: str
    size: float = 12
    colour: str = INK
    anchor: Literal["start", "middle", "end"] = "start"
    bold: bool = False


class Line(NamedTuple):
    """If `curved`, each three points after the first are a cubic Bézier segment."""

    points: Sequence[Point]
    colour: str
    width: float = 1
    dashes: tuple[float, float] | None = None
    curved: bool = False
    fill: str = "none"


Shape: TypeAlias = Box | Text | Line


class Scale(NamedTuple):
    """Maps values between `low` and `high` to pixels between `start` and `end`."""

    low: float
    high: float
    start: float
    end: float
    logarithmic: bool = False

    def __call__(self, value: float) -> float:
        values = self.low, self.high, max(self.low, min(value, self.high))
        low, high, x = map(math.log, values) if self.logarithmic else values
        return self.start + (self.end - self.start) * ((x - low) / (high - low or 1))


def text_width(text: str, size: float) -> float:
    """An estimate that errs on the wide side, since the reader's fonts are unknown."""

    def ems(letter: str) -> float:
        if letter in "mwMW%@…" or unicodedata.east_asian_width(letter) in "WF":
            return 1.0
        return 0.38 if letter in " fijlrt.,:;()[]'|" else 0.72 if letter.isupper() else 0.64

    return size * sum(map(ems, printable(text)))


def markup(text: str) -> str:
    """`text`, to stand in HTML or SVG."""
    return "\n".join(escape(printable(line)) for line in text.split("\n"))


def require_matplotlib() -> None:
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        raise InputError("this picture needs matplotlib: pip install 'streamlang[plot]'") from None


@contextlib.contextmanager
def tolerating_missing_glyphs() -> Iterator[None]:
    """A name in a script that matplotlib's font lacks shows as boxes, which says enough."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


@dataclass(frozen=True)
class Drawing:
    """Lengths are in CSS pixels, and y runs downwards."""

    title: str
    width: float
    height: float
    shapes: Sequence[Shape]

    def svg(self) -> str:
        width, height = round(self.width), round(self.height)
        opening = (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
            f' viewBox="0 0 {width} {height}" font-family="{_FONTS}" role="img"'
            f' aria-label="{markup(self.title)}">'
        )
        shapes = [Box(0, 0, width, height, WHITE), *self.shapes]
        return "\n".join([opening, *map(_element, shapes), "</svg>\n"])

    def png(self) -> bytes:
        require_matplotlib()
        from matplotlib import style
        from matplotlib.figure import Figure
        from matplotlib.patches import FancyBboxPatch, PathPatch
        from matplotlib.path import Path

        with style.context("default"), tolerating_missing_glyphs():
            figure = Figure((self.width / 72, self.height / 72))  # so that a point is a pixel
            axes = figure.add_axes((0, 0, 1, 1), xlim=(0, self.width), ylim=(self.height, 0))
            axes.set_axis_off()
            for order, shape in enumerate(self.shapes):
                match shape:
                    case Box(x, y, width, height, fill, stroke, radius):
                        corners = f"round,pad=0,rounding_size={radius}"
                        box = FancyBboxPatch((x, y), width, height, corners, fc=fill, ec=stroke)
                        axes.add_artist(box).set_zorder(order)
                    case Line(points, colour, width, dashes, curved, fill):
                        step = Path.CURVE4 if curved else Path.LINETO
                        path = Path(points, [Path.MOVETO, *[step] * (len(points) - 1)])
                        line = PathPatch(path, fc=fill, ec=colour, lw=width, ls=(0, dashes or ()))
                        axes.add_artist(line).set_zorder(order)
                    case Text(x, y, text, size, colour, anchor, bold):
                        side = {"start": "left", "middle": "center", "end": "right"}[anchor]
                        label = axes.text(x, y, printable(text), parse_math=False, zorder=order)
                        label.set(size=size, color=colour, ha=side, weight=700 if bold else 400)
            file = io.BytesIO()
            scale = min(2, _MOST_PIXELS / max(self.width, self.height))
            figure.savefig(file, format="png", dpi=72 * scale)
        return file.getvalue()


def _element(shape: Shape) -> str:
    match shape:
        case Box(x, y, width, height, fill, stroke, radius, tip):
            place = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"'
            paint = f'fill="{fill}"' + f' stroke="{stroke}"' * (stroke != "none")
            ending = f"><title>{markup(tip)}</title></rect>" if tip else "/>"
            return f"<rect {place} {paint}" + f' rx="{radius:g}"' * bool(radius) + ending
        case Line(points, colour, width, dashes, curved, fill):
            first, *rest = (f"{x:.1f},{y:.1f}" for x, y in points)
            path = f"M{first} {'C' if curved else 'L'}{' '.join(rest)}"
            pattern = f' stroke-dasharray="{dashes[0]:g} {dashes[1]:g}"' if dashes else ""
            paint = f'fill="{fill}" stroke="{colour}" stroke-width="{width:g}"{pattern}'
            return f'<path d="{path}" {paint}/>'
        case Text(x, y, text, size, colour, anchor, bold):
            font = f'font-size="{size:g}"' + ' font-weight="600"' * bold
            # Text would otherwise hide the tip of the box beneath it.
            rest_of_tag = f'fill="{colour}" text-anchor="{anchor}" pointer-events="none"'
            return f'<text x="{x:.1f}" y="{y:.1f}" {font} {rest_of_tag}>{markup(text)}</text>'


def legend(
    entries: Sequence[tuple[str, str]], left: float, top: float, width: float
) -> tuple[list[Shape], float]:
    """Swatches for `(name, colour)`, in columns that fill `width`, and the height they take."""
    pitch = 32 + max((text_width(name, 11) for name, _ in entries), default=0)
    columns = max(1, int((width + 14) // pitch))
    shapes: list[Shape] = []
    for number, (name, colour) in enumerate(entries):
        x, y = left + number % columns * pitch, top + number // columns * 18
        shapes += [Box(x, y, 11, 11, colour, radius=2), Text(x + 16, y + 10, name, 11)]
    return shapes, 18 * -(-len(entries) // columns)

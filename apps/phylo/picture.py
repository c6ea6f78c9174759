"""A tree as an SVG picture, with branch lengths to scale."""

import math
import unicodedata
from html import escape

from .trees import Tree

# In pixels.
_ROW, _MARGIN, _TREE_WIDTH, _LETTER = 18, 24, 600, 7.5
_SHORTEST, _LONGEST = 1e-100, 1e100  # the lengths that can be drawn to scale
_STYLE = (
    "path{fill:none;stroke:#333;stroke-linecap:square}"
    "text{font:12px sans-serif;fill:#111;white-space:pre}"
    ".support{font-size:9px;fill:#1c5cab;text-anchor:end}"
)


def to_svg(tree: Tree, title: str) -> str:
    depths = [0.0]
    for parent, length in zip(tree.parents[1:], tree.lengths[1:], strict=True):
        depths.append(depths[parent] + min(length or 0, _LONGEST))
    deepest = max(depths) if max(depths) > _SHORTEST else 1
    xs = [_MARGIN + depth / deepest * _TREE_WIDTH for depth in depths]
    tips = {node: 2 * _MARGIN + _ROW * k for k, node in enumerate(tree.tips)}
    ys = _heights(tree, tips)

    lines, texts = [], [_text(_MARGIN, _MARGIN, title)]
    for node, parent in enumerate(tree.parents):
        if node:
            lines.append(f"M{xs[parent]:.1f} {ys[parent]:.1f}V{ys[node]:.1f}H{xs[node]:.1f}")
        if node in tips:
            texts.append(_text(xs[node] + 4, ys[node] + 4, tree.labels[node]))
        elif tree.labels[node]:
            texts.append(_text(xs[node] - 2, ys[node] - 3, tree.labels[node], ' class="support"'))
    bottom, unit = max(ys) + 1.5 * _MARGIN, 10.0 ** math.floor(math.log10(deepest / 2))
    bar = unit / deepest * _TREE_WIDTH
    lines.append(f"M{_MARGIN} {bottom:.1f}h{bar:.1f}")
    texts.append(_text(_MARGIN + bar + 6, bottom + 4, f"{unit:g} substitutions per site"))

    ends = (xs[node] + _width(tree.labels[node]) for node in tips)
    width, height = math.ceil(max(_width(title), *ends)) + 2 * _MARGIN, math.ceil(bottom + _MARGIN)
    size = f'width="{width}" height="{height}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {height}">',
            f'<style>{_STYLE}</style><rect {size} fill="white"/>',
            *(f'<path d="{line}"/>' for line in lines),
            *texts,
            "</svg>\n",
        ]
    )


def _heights(tree: Tree, tips: dict[int, int]) -> list[float]:
    """An inner node is midway between its first and last children."""
    below: list[list[float]] = [[] for _ in tree.parents]
    ys = [0.0] * len(below)
    for node in reversed(range(len(below))):
        ys[node] = tips[node] if node in tips else (below[node][0] + below[node][-1]) / 2
        below[max(tree.parents[node], 0)].append(ys[node])
    return ys


def _width(text: str) -> float:
    return _LETTER * sum(1 + (unicodedata.east_asian_width(x) in "WF") for x in text)


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    shown = "".join(letter if letter.isprintable() else "\ufffd" for letter in text)
    return f'<text x="{x:.1f}" y="{y:.1f}"{attributes}>{escape(shown)}</text>'

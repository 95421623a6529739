"""An alignment as SVG: the links as lines, and the matrix as a heat map. Text is left to the viewer to shape."""

import html
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

_CELL, _FONT, _MARGIN, _LINE_HEIGHT = 22, 13, 10, 70
_BLUE, _ORANGE, _GREY = "#1f6fb4", "#d95f02", "#555"
_FAINTEST = 0.02
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def escape(text: str) -> str:
    return html.escape(_NOT_IN_XML.sub("\ufffd", text))


def alignment_svg(
    source: Sequence[str],
    target: Sequence[str],
    matrix: np.ndarray,
    links: Iterable[Sequence[int]],
    gold: Mapping[str, Any] | None = None,
) -> str:
    """Sure gold links are framed and possible ones dashed; a wrong link is orange, and a missed one dotted."""
    chosen = {(row, column) for row, column in links}
    sure, possible = ({(row, column) for row, column in (gold or {}).get(kind, ())} for kind in ("sure", "possible"))
    wrong = chosen - sure - possible if gold else set()
    lines, lines_width = _lines(source, target, matrix, chosen, wrong, sure - chosen)
    top = _LINE_HEIGHT + 4 * _FONT + 2 * _MARGIN
    heat_map, map_width, height = _heat_map(source, target, matrix, chosen, wrong, sure, possible, top)
    width = round(max(lines_width, map_width) + _MARGIN)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        f'font-family="sans-serif" font-size="{_FONT}" direction="ltr">'
        f'<rect width="100%" height="100%" fill="white"/>{lines}{heat_map}</svg>'
    )


def _width(word: str) -> float:
    """An estimate, on the wide side."""
    wide = sum(unicodedata.east_asian_width(letter) in "WF" or letter.isupper() for letter in word)
    return _FONT * (0.62 * sum(not unicodedata.combining(letter) for letter in word) + 0.4 * wide)


def _is_right_to_left(words: Sequence[str]) -> bool:
    kinds = [unicodedata.bidirectional(letter) for word in words for letter in word]
    return kinds.count("R") + kinds.count("AL") > kinds.count("L")


def _isolated(word: str) -> str:
    """The marks give a word its own direction."""
    return f"\u2068{escape(word)}\u2069"


def _word(word: str, name: str, place: str) -> str:
    return f'<text class="{name}" {place}>{_isolated(word)}</text>'


def _lines(
    source: Sequence[str], target: Sequence[str], matrix: np.ndarray, chosen: set, wrong: set, missed: set
) -> tuple[str, float]:
    edges = [np.cumsum([0, *(_width(word) + _MARGIN for word in words)]) for words in (source, target)]
    width = max(edges[0][-1], edges[1][-1], 1)
    centres, parts = [], []
    for words, side_edges, name, y in zip(
        (source, target), edges, "st", (_MARGIN + _FONT, _MARGIN + 2 * _FONT + _LINE_HEIGHT)
    ):
        middles = (side_edges[1:] + side_edges[:-1]) / 2 * min(1.5, width / max(side_edges[-1], 1))
        centres.append(_MARGIN + (width - middles if _is_right_to_left(words) else middles))
        parts += [
            _word(word, f"{name}{at}", f'x="{centres[-1][at]:.0f}" y="{y}" text-anchor="middle"')
            for at, word in enumerate(words)
        ]
    for row, column in sorted(chosen | missed):
        style = (
            f'stroke="{_GREY}" stroke-dasharray="2 3"'
            if (row, column) in missed
            else f'stroke="{_ORANGE if (row, column) in wrong else _BLUE}"'
        )
        parts.append(
            f'<line class="s{row} t{column}" x1="{centres[0][row]:.0f}" y1="{_MARGIN + _FONT + 6}" '
            f'x2="{centres[1][column]:.0f}" '
            f'y2="{_MARGIN + _FONT + _LINE_HEIGHT - 2}" {style} stroke-width="{0.8 + 1.4 * matrix[row, column]:.1f}"/>'
        )
    return "".join(parts), width + _MARGIN


def _heat_map(
    source: Sequence[str],
    target: Sequence[str],
    matrix: np.ndarray,
    chosen: set,
    wrong: set,
    sure: set,
    possible: set,
    top: int,
) -> tuple[str, float, int]:
    left = round(max(map(_width, source), default=0)) + 2 * _MARGIN
    slant = round(0.75 * max(map(_width, target), default=0))
    top += slant
    width, height = _CELL * len(target), _CELL * len(source)
    grid = [f"M{left} {top + _CELL * row}h{width}" for row in range(len(source) + 1)]
    grid += [f"M{left + _CELL * column} {top}v{height}" for column in range(len(target) + 1)]
    parts = [f'<path d="{"".join(grid)}" stroke="#ddd" fill="none"/>']
    parts += [
        _word(word, f"s{at}", f'x="{left - 6}" y="{top + _CELL * at + 15}" text-anchor="end"')
        for at, word in enumerate(source)
    ]
    parts += [
        _word(word, f"t{at}", f'transform="translate({left + _CELL * at + 13} {top - 5}) rotate(-45)"')
        for at, word in enumerate(target)
    ]
    for row, column in sorted({*map(tuple, np.argwhere(matrix > _FAINTEST).tolist()), *chosen, *sure, *possible}):
        cell, x, y = (row, column), left + _CELL * column, top + _CELL * row
        frame = ' stroke="black" stroke-width="1.5"' * (
            cell in sure or cell in possible
        ) + ' stroke-dasharray="3 2"' * (cell in possible and cell not in sure)
        parts.append(
            f'<rect class="s{row} t{column}" x="{x + 1}" y="{y + 1}" width="{_CELL - 2}" height="{_CELL - 2}" '
            f'fill="{_ORANGE if cell in wrong else _BLUE}" fill-opacity="{matrix[cell]:.2f}"{frame}>'
            f"<title>{_isolated(source[row])} – {_isolated(target[column])}: {matrix[cell]:.2f}</title></rect>"
        )
        if cell in chosen:
            parts.append(
                f'<circle cx="{x + _CELL // 2}" cy="{y + _CELL // 2}" r="2.5" fill="white" pointer-events="none"/>'
            )
    return "".join(parts), left + width + slant, top + height + _MARGIN

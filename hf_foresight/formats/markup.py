"""Text with inline HTML or XLIFF tags, as plain text and a tree of the tags exactly as written."""

import html
import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

from ..errors import InputError

CODE_ELEMENTS = ("bpt", "ept", "ph", "it", "ut")  # TMX and XLIFF 1.2: their content is the original's code
_OPAQUE = (*CODE_ELEMENTS, "script", "style")
_VOID = ("br", "hr", "img", "input", "wbr", "area", "base", "col", "embed", "link", "meta", "source", "track")
_BLOCKS = ("p", "div", "li", "td", "th", "dt", "dd", "option", "h1", "h2", "h3", "h4", "h5", "h6")
_CLOSES = {"ept": "bpt", "ex": "bx", "ec": "sc", "em": "sm"}  # pairs written as two elements
_PAIRED_BY = ("startref", "rid", "i", "id")
_ESCAPED = {character: html.escape(character) for character in "&<>"}
_NUMBERED_TAG = re.compile(r"(?<=<)\d(?=\d*\s*/?>)|(?<=</)\d(?=\d*>)")  # i18next's <0>, which is no tag in HTML
_DEEPEST = 200


@dataclass
class Tag:
    """A pair of tags around characters `start` to `end` of the plain text; or, with no `closing`, one on its own."""

    opening: str
    start: int
    end: int = 0
    closing: str = ""
    children: list[Tag] = field(default_factory=list)
    name: tuple[str, str | None] = ("", None)
    lacks_partner: bool = False


@dataclass
class Markup:
    text: str
    written: list[str]  # how each character of the text was written, such as `&amp;`
    tags: list[Tag]

    @classmethod
    def plain(cls, text: str) -> Markup:
        return cls(text, list(map(_ESCAPED.get, text, text)), [])


def parse_markup(source: str) -> Markup:
    if "<" not in source and "&" not in source:
        return Markup(source, list(source), [])
    parser = _Parser(source)
    try:
        parser.feed(_NUMBERED_TAG.sub("z", source))
        parser.close()
    except AssertionError:  # how HTMLParser refuses a marked section
        raise InputError("the markup has a <![ that starts no CDATA section") from None
    return parser.finish()


class _Parser(HTMLParser):
    """Every event runs from its own position to the next one's, so nothing that was written is lost or changed."""

    def __init__(self, source: str) -> None:
        super().__init__(convert_charrefs=False)
        self.source = source
        self.line_starts = [0, *(match.end() for match in re.finditer("\n", source))]
        self.events: list[tuple[int, str, str, dict[str, str | None]]] = []

    def note(self, kind: str, name: str = "", attributes: list[tuple[str, str | None]] | None = None) -> None:
        line, column = self.getpos()
        self.events.append((self.line_starts[line - 1] + column, kind, name, dict(attributes or ())))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.note("empty" if tag in _VOID else "start", tag, attrs)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.note("empty", tag, attrs)

    def handle_endtag(self, tag: str) -> None:
        self.note("end", tag)

    def handle_data(self, data: str) -> None:
        self.note("text")

    def handle_entityref(self, name: str) -> None:
        self.note("entity")

    def handle_comment(self, data: str) -> None:
        self.note("empty")

    def unknown_decl(self, data: str) -> None:
        self.note("cdata" if data.startswith("CDATA[") else "empty")

    handle_charref = handle_entityref
    handle_pi = handle_decl = handle_comment  # type: ignore[assignment]

    def finish(self) -> Markup:
        self.text: list[str] = []
        self.written: list[str] = []
        self.open = [Tag("", 0)]
        events = self.events if self.events and self.events[0][0] == 0 else [(0, "text", "", {}), *self.events]
        ends = [event[0] for event in events[1:]] + [len(self.source)]
        last_ends = {event[2]: at for at, event in enumerate(events) if event[1] == "end"}
        at = 0
        while at < len(events):
            position, kind, name, attributes = events[at]
            if kind == "start" and name in _OPAQUE and last_ends.get(name, 0) > at:
                kind, at = (
                    "empty",
                    next(later for later in range(at, len(events)) if events[later][1:3] == ("end", name)),
                )
            self.take(kind, name, attributes, self.source[position : ends[at]])
            at += 1
        self.abandon(1)
        return Markup("".join(self.text), self.written, self.open[0].children)

    def take(self, kind: str, name: str, attributes: dict[str, str | None], raw: str) -> None:
        if kind == "entity" and len(character := html.unescape(raw)) == 1:
            self.text.append(character)
            self.written.append(raw)
        elif kind in ("text", "entity", "cdata"):
            text = raw[len("<![CDATA[") : -len("]]>")] if kind == "cdata" else raw
            self.text += text
            self.written += Markup.plain(text).written if kind == "cdata" else text
        else:
            partner = next((attributes[key] for key in _PAIRED_BY if key in attributes), None)
            if kind == "start":
                self.push(raw, (name, None))
            elif kind == "end":
                self.pop(raw, (name, None))
            elif name in _CLOSES.values():
                self.push(raw, (name, partner))
            elif name in _CLOSES:
                self.pop(raw, (_CLOSES[name], partner))
            else:
                self.open[-1].children.append(Tag(raw, len(self.text), len(self.text)))
            if (kind == "empty" and name not in (*_CLOSES, *_CLOSES.values(), "wbr", "")) or (
                kind == "end" and name in _BLOCKS
            ):
                self.text.append(" ")  # `one<br/>two` is two words
                self.written.append("")

    def push(self, raw: str, name: tuple[str, str | None]) -> None:
        if len(self.open) > _DEEPEST:
            raise InputError(f"more than {_DEEPEST} tags are open at once")
        self.open.append(Tag(raw, len(self.text), name=name))

    def pop(self, raw: str, name: tuple[str, str | None]) -> None:
        depth = next((at for at in range(len(self.open) - 1, 0, -1) if self.open[at].name == name), None)
        if depth is None:
            tag = Tag(raw, len(self.text), len(self.text), lacks_partner=True)
        else:
            self.abandon(depth + 1)
            tag = self.open.pop()
            tag.end, tag.closing = len(self.text), raw
        self.open[-1].children.append(tag)

    def abandon(self, depth: int) -> None:
        """Tags that were never closed, or that overlap another pair, stand on their own."""
        while len(self.open) > depth:
            tag = self.open.pop()
            self.open[-1].children += [Tag(tag.opening, tag.start, tag.start, lacks_partner=True), *tag.children]

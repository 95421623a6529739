"""TMX and XLIFF (1.2 and 2), read with expat, which also tells where in the file each segment lies."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn
from xml.parsers import expat

from ..errors import InputError
from .lines import PathLike, open_bytes
from .markup import CODE_ELEMENTS
from .records import ReadOptions, Record, base_language, find_language

_UNITS = ("tu", "trans-unit", "segment")


@dataclass
class Segment:
    language: str  # in XLIFF, `source` or `target`
    start: int = -1  # the bytes between its tags
    end: int = -1
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces)


@dataclass
class Unit:
    line: int
    segments: list[Segment] = field(default_factory=list)


class MemoryReader:
    """Entities other than XML's own are refused, so none can expand or read a file."""

    def __init__(self, path: PathLike, options: ReadOptions) -> None:
        self.path, self.options = path, options
        self.codec = "utf-8"
        self._parser = parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.XmlDeclHandler = self._text, self._declaration
        parser.CommentHandler = parser.ProcessingInstructionHandler = parser.StartCdataSectionHandler = self._mark
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity
        self._open: list[str] = []
        self._units: list[Unit] = []
        self._segment: Segment | None = None
        self._depth = self._finished = 0
        self._language = self._main_language = ""
        self._file_languages: tuple[str | None, str | None] = (None, None)

    def pairs(self, chunks: Iterable[bytes]) -> Iterator[tuple[Segment | None, Segment | None, int]]:
        """Each unit's source, target and line. A unit may lack either."""
        seen: set[str] = set()
        found = False
        for unit in self._read(chunks):
            seen.update(segment.language for segment in unit.segments)
            source, target = self._sides(unit)
            found = found or bool(source and target)
            yield source, target, unit.line
        if seen and not found and self._root == "tmx":
            asked = f"{self.options.source_lang} and {self.options.target_lang}"
            raise InputError(f"{self.path}: no unit has both {asked}; it holds {', '.join(sorted(seen))}")

    def _read(self, chunks: Iterable[bytes]) -> Iterator[Unit]:
        try:
            for number, chunk in enumerate(chunks):
                if number == 0 and chunk[:2] in (codecs.BOM_UTF16_BE, b"\0<"):
                    self.codec = "utf-16-be"
                elif number == 0 and chunk[:2] in (codecs.BOM_UTF16_LE, b"<\0"):
                    self.codec = "utf-16-le"
                self._parser.Parse(chunk)
                yield from self._units[: self._finished]
                self._units, self._finished = self._units[self._finished :], 0
            self._parser.Parse(b"", True)
            yield from self._units
        except expat.ExpatError as error:
            raise InputError(
                f"{self.path}:{error.lineno}: not well-formed XML: {expat.ErrorString(error.code)}"
            ) from None
        except InputError:
            raise
        except (LookupError, ValueError) as error:
            raise InputError(f"{self.path}: its declared encoding cannot be read ({error}); save it as UTF-8") from None

    def _sides(self, unit: Unit) -> tuple[Segment | None, Segment | None]:
        names, options = [segment.language for segment in unit.segments], self.options
        if self._root == "xliff":
            wanted = ["source", "target"]
            own = [base_language(language or "") for language in self._file_languages]
            asked = [base_language(language or "") for language in (options.source_lang, options.target_lang)]
            if own[0] != own[1] and any(one and one == other for one, other in zip(asked, own[::-1])):
                wanted, own = wanted[::-1], own[::-1]
            if any(one and other and one != other for one, other in zip(asked, own)):
                raise InputError(f"{self.path}:{unit.line}: it holds {'-'.join(own)}, not {'-'.join(asked)}")
            options.source_lang, options.target_lang = (
                options.source_lang or own[0] or None,
                options.target_lang or own[1] or None,
            )
        else:
            if not (options.source_lang and options.target_lang) and len(names) > 1:
                self._choose_languages(names, unit.line)
            wanted = [options.source_lang or "?", options.target_lang or "?"]
        source, target = (find_language(names, name) for name in wanted)
        return None if source is None else unit.segments[source], None if target is None else unit.segments[target]

    def _choose_languages(self, names: list[str], line: int) -> None:
        options = self.options
        main = find_language(names, options.source_lang or self._main_language)
        given_target = find_language(names, options.target_lang) if options.target_lang else None
        if len(names) == 2 and (main is not None or not options.source_lang):
            main = 1 - given_target if given_target is not None else main or 0
            options.source_lang, options.target_lang = (
                names[main].lower(),
                options.target_lang or names[1 - main].lower(),
            )
        elif main is not None and given_target not in (None, main):
            options.source_lang = names[main].lower()
        else:
            raise InputError(
                f"{self.path}:{line}: it holds {', '.join(names)}; choose two with --source-lang and --target-lang"
            )

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._mark()
        name, parent = tag.rpartition(":")[2], self._open[-1] if self._open else None
        if parent is None:
            self._root = name
            if name not in ("tmx", "xliff"):
                raise InputError(f"{self.path}: neither TMX nor XLIFF, as its root element is <{tag}>")
        self._open.append(name)
        if self._segment:
            self._text(" " if name in ("ph", "x", "lb") else "", is_code=False)
        elif name in _UNITS:
            self._units.append(Unit(self._parser.CurrentLineNumber))
        elif name == "header":
            self._main_language = attributes.get("srclang", "")
        elif name == "tuv":
            self._language = attributes.get("xml:lang") or attributes.get("lang") or ""
        elif languages := [attributes.get(key) for key in ("source-language", "srcLang") if key in attributes]:
            self._file_languages = languages[0], attributes.get("target-language") or attributes.get("trgLang")
        elif (name in ("source", "target") and parent in _UNITS) or (
            name == "seg" and self._open[-3:-1] == ["tu", "tuv"]
        ):
            self._segment, self._depth = Segment(self._language if name == "seg" else name), len(self._open)
            self._units[-1].segments.append(self._segment)

    def _end(self, tag: str) -> None:
        self._mark()
        if self._segment and len(self._open) == self._depth:
            self._segment.end, self._segment = self._parser.CurrentByteIndex, None
        if self._open.pop() in _UNITS and not self._segment:
            self._finished = len(self._units)

    def _text(self, text: str, is_code: bool | None = None) -> None:
        self._mark()
        if self._segment and not (
            any(name in CODE_ELEMENTS for name in self._open[self._depth :]) if is_code is None else is_code
        ):
            self._segment.pieces.append(text.replace("\n", " "))

    def _mark(self, *unused: Any) -> None:
        """A segment's content starts at the first event after its start tag."""
        if self._segment and self._segment.start < 0:
            self._segment.start = self._parser.CurrentByteIndex

    def _declaration(self, version: str, encoding: str | None, standalone: int) -> None:
        if encoding and not self.codec.startswith("utf-16"):
            self.codec = encoding

    def _refuse_entity(self, name: str, *unused: Any) -> NoReturn:
        raise InputError(
            f"{self.path}:{self._parser.CurrentLineNumber}: the entity {name!r} is refused; only XML's own are read"
        )


def read_memory(path: PathLike, options: ReadOptions) -> Iterator[Record]:
    """The text of each unit without its tags."""
    with open_bytes(path) as file:
        for source, target, line in MemoryReader(path, options).pairs(iter(lambda: file.read(1 << 16), b"")):
            yield Record(source.text if source else "", target.text if target else "", line)

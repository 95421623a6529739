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
    language: str  # in XLIFF, `source`, `seg-source` or `target`
    start: int = -1  # the bytes between its tags
    end: int = -1
    pieces: list[str] = field(default_factory=list)
    sentences: dict[str, Segment] = field(default_factory=dict)  # XLIFF 1.2's <mrk mtype="seg">, by `mid`

    @property
    def text(self) -> str:
        return "".join(self.pieces)


@dataclass
class Unit:
    line: int
    languages: tuple[str, str]  # of its XLIFF file, where that names them
    segments: list[Segment] = field(default_factory=list)


Sides = tuple[Segment | None, Segment | None]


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
        self._inside: list[tuple[Segment, int]] = []  # the open segment and its open sentence, with their depths
        self._finished = 0
        self._language = self._main_language = ""
        self._file_languages = ("", "")
        self._were_chosen = bool(options.source_lang and options.target_lang)

    def pairs(self, chunks: Iterable[bytes]) -> Iterator[tuple[Segment | None, Segment | None, int]]:
        """The source, target and line of each unit, or of each sentence marked in it. Either side may be missing."""
        seen: set[str] = set()
        found = False
        for unit in self._read(chunks):
            is_tmx = self._root == "tmx"
            seen.update([segment.language for segment in unit.segments] if is_tmx else ["-".join(unit.languages)])
            for source, target in [self._tmx_sides(unit)] if is_tmx else self._xliff_sides(unit):
                found = found or bool(source and target) or (bool(source or target) and not is_tmx)
                yield source, target, unit.line
        if seen and not found and (self._root == "tmx" or self._were_chosen):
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

    def _xliff_sides(self, unit: Unit) -> list[Sides]:
        options, own = self.options, unit.languages
        asked = [base_language(language or "") for language in (options.source_lang, options.target_lang)]
        may_swap = self._were_chosen or not all(asked)
        is_swapped = may_swap and own[0] != own[1] and any(one and one == other for one, other in zip(asked, own[::-1]))
        own = own[::-1] if is_swapped else own
        if any(one and other and one != other for one, other in zip(asked, own)):
            if self._were_chosen:
                return [(None, None)]
            raise InputError(
                f"{self.path}:{unit.line}: it holds {'-'.join(own)}, not {'-'.join(asked)}; choose with --source-lang "
                "and --target-lang"
            )
        options.source_lang, options.target_lang = (
            options.source_lang or own[0] or None,
            options.target_lang or own[1] or None,
        )
        named = {segment.language: segment for segment in unit.segments}
        sides = named.get("source"), named.get("target")
        marked = [named[name].sentences if name in named else {} for name in ("seg-source", "target")]
        if is_swapped:
            sides, marked = sides[::-1], marked[::-1]
        # In the target's order, which projection rewrites from first to last.
        return [(marked[0].get(mid), marked[1].get(mid)) for mid in marked[1] | marked[0]] if all(marked) else [sides]

    def _tmx_sides(self, unit: Unit) -> Sides:
        names, options = [segment.language for segment in unit.segments], self.options
        if not (options.source_lang and options.target_lang) and len(names) > 1:
            self._choose_languages(names, unit.line)
        source, target = (find_language(names, name or "?") for name in (options.source_lang, options.target_lang))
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
        if len(self._inside) == 1 and name == "mrk" and attributes.get("mtype") == "seg":
            sentences, sentence = self._inside[0][0].sentences, Segment(name)
            mid = attributes.get("mid", "")
            sentences[f"{mid} {len(sentences)}" if mid in sentences else mid] = sentence
            self._inside.append((sentence, len(self._open)))
        elif self._inside:
            self._text(" " if name in ("ph", "x", "lb") else "", is_code=False)
        elif name in _UNITS:
            self._units.append(Unit(self._parser.CurrentLineNumber, self._file_languages))
        elif name == "header":
            self._main_language = attributes.get("srclang", "")
        elif name == "tuv":
            self._language = attributes.get("xml:lang") or attributes.get("lang") or ""
        elif languages := [attributes[key] for key in ("source-language", "srcLang") if key in attributes]:
            target = attributes.get("target-language") or attributes.get("trgLang", "")
            self._file_languages = base_language(languages[0]), base_language(target)
        elif (name in ("source", "seg-source", "target") and parent in _UNITS) or (
            name == "seg" and self._open[-3:-1] == ["tu", "tuv"]
        ):
            self._units[-1].segments.append(segment := Segment(self._language if name == "seg" else name))
            self._inside.append((segment, len(self._open)))

    def _end(self, tag: str) -> None:
        self._mark()
        if self._inside and len(self._open) == self._inside[-1][1]:
            self._inside.pop()[0].end = self._parser.CurrentByteIndex
        if self._open.pop() in _UNITS and not self._inside:
            self._finished = len(self._units)

    def _text(self, text: str, is_code: bool | None = None) -> None:
        self._mark()
        for segment, depth in self._inside:
            if not (any(name in CODE_ELEMENTS for name in self._open[depth:]) if is_code is None else is_code):
                segment.pieces.append(text.replace("\n", " "))

    def _mark(self, *unused: Any) -> None:
        """A segment's content starts at the first event after its start tag."""
        if self._inside and self._inside[-1][0].start < 0:
            self._inside[-1][0].start = self._parser.CurrentByteIndex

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

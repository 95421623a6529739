"""What all bitext readers yield, and how they pick two languages from many."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..errors import InputError
from ..words import Sentence

_SUFFIX = r"(?:[ _-]?(?:text|words|tokens|sentence|segment|phrase)s?)?"
_PREFIX = r"^(?:text|sentence|segment)[ _-](?=\w)"
_BRACKET = re.compile(r"\s*[(\[]([^)\]]*).*")
_ROW_NUMBERS = ("id", "no")  # or Indonesian and Norwegian
_ROLES = (re.compile(f"(?:source|src|original){_SUFFIX}"), re.compile(f"(?:target|tgt|trg|translation){_SUFFIX}"))
# ISO 639-1, to tell a header of language codes from a first pair of short words.
_LANGUAGE_CODES = """
af am ar as az be bg bn bo br bs ca co cs cy da de el en eo es et eu fa fi fo fr fy ga gd gl gu ha he hi hr ht hu hy
id ig is it ja jv ka kk km kn ko ku ky la lb lo lt lv mg mi mk ml mn mr ms mt my nb ne nl nn no ny oc or pa pl ps pt
ro ru rw sd si sk sl sm sn so sq sr st su sv sw ta te tg th tk tl tr tt ug uk ur uz vi wo xh yi yo zh zu
"""
_LANGUAGES = frozenset(_LANGUAGE_CODES.split())
_NAMED_CODES = """
arabic:ar bengali:bn bulgarian:bg catalan:ca chinese:zh croatian:hr czech:cs danish:da deutsch:de dutch:nl englisch:en
english:en español:es estonian:et finnish:fi français:fr french:fr german:de greek:el hebrew:he hindi:hi hungarian:hu
indonesian:id irish:ga italian:it japanese:ja korean:ko latvian:lv lithuanian:lt maltese:mt norwegian:no persian:fa
polish:pl portuguese:pt romanian:ro russian:ru serbian:sr slovak:sk slovenian:sl spanish:es swahili:sw swedish:sv
tamil:ta thai:th turkish:tr ukrainian:uk urdu:ur vietnamese:vi
"""
_CODES = dict(item.split(":") for item in _NAMED_CODES.split())


class Record(NamedTuple):
    """One pair of a file. A bad line has a `problem` and empty sides."""

    source: Sentence
    target: Sentence
    line: int
    problem: str | None = None


@dataclass
class ReadOptions:
    """
    Args:
        source_lang, target_lang: the columns, keys or languages to take from input that names them.
        format: overrides the file's extension.
        header: whether the first row of a table names its columns. By default it does if it holds known names.
        columns: the source's and the target's column or key, by name or, in TSV and CSV, by number from 1.
    """

    source_lang: str | None = None
    target_lang: str | None = None
    encoding: str = "utf-8"
    format: str | None = None
    header: bool | None = None
    columns: Sequence[str | int] | None = None

    def __post_init__(self) -> None:
        if self.columns and (
            isinstance(self.columns, str) or len(self.columns) != 2 or len({*self.columns} - {0, "0"}) != 2
        ):
            raise InputError("columns are two different names, or numbers from 1")


def base_language(name: str) -> str:
    """`de` for `DE-at`."""
    return name.strip().lower().replace("_", "-").split("-")[0]


def is_language(name: str) -> bool:
    parts = name.strip().lower().replace("_", "-").split("-")
    return parts[0] in _LANGUAGES and all(2 <= len(part) <= 4 and part.isalnum() for part in parts)


def find_language(names: Sequence[str], wanted: str) -> int | None:
    """The name that is `wanted`, in any case; else the only one that is a variety of it."""
    folded = [name.strip().lower().replace("_", "-") for name in names]
    wanted = wanted.lower().replace("_", "-")
    matches = [at for at, name in enumerate(folded) if name == wanted]
    matches = matches or [
        at for at, name in enumerate(folded) if wanted == base_language(name) or name == base_language(wanted)
    ]
    if len({folded[at] for at in matches}) > 1:
        raise InputError(f"{wanted!r} could be any of {', '.join(names[at] for at in matches)}; name one in full")
    return matches[0] if matches else None


def find_sides(names: Sequence[str], options: ReadOptions, are_languages: bool = False) -> tuple[int, int] | None:
    """Which of the column names or keys are the source and the target, if they say. Records the languages found."""
    if options.columns:
        folded, chosen = ([str(name).strip().lower() for name in group] for group in (names, options.columns))
        if any(folded.count(name) != 1 for name in chosen):
            raise InputError(f"it has the columns {_listed(names)}, not one each of {' and '.join(chosen)}")
        return folded.index(chosen[0]), folded.index(chosen[1])
    codes, wanted = list(map(_language_name, names)), (options.source_lang, options.target_lang)
    found: list[Any] = [find_language(codes, language) if language else None for language in wanted]
    if None in found:
        found = find_roles(names) or _two_languages(names, codes, found, options, are_languages)
    for at in found:
        alike = [name for name, code in zip(names, codes) if code == codes[at]]
        if len(alike) > 1 and any(map(_BRACKET.search, alike)):
            raise InputError(f"{codes[at]!r} could be any of {_listed(alike)}; choose with --columns")
    return (found[0], found[1]) if found else None


def _two_languages(
    names: Sequence[str], codes: Sequence[str], found: list[Any], options: ReadOptions, are_languages: bool
) -> list[int]:
    """The only two languages that are named, if any. `found` has the places of those that were asked for."""
    wanted = options.source_lang, options.target_lang
    languages = [at for at, code in enumerate(codes) if is_language(code)]
    for at in [] if are_languages else list(languages):
        if codes[at] in _ROW_NUMBERS and codes[at] == names[at].strip().lower()[-2:] and at not in found:
            if len(names) == len({codes[at] for at in languages}) == 2:
                raise InputError(
                    f"{codes[at]!r} may number the rows; if not, name it with --source-lang or --target-lang"
                )
            languages.remove(at)
    if len({codes[at] for at in languages}) < 2:
        return []
    listed = ", ".join(codes[at] for at in languages)
    if any(language and at is None for language, at in zip(wanted, found)):
        raise InputError(f"it holds {listed}, not {' and '.join(filter(None, wanted))}")
    if len(languages) > 2:
        raise InputError(f"it holds {listed}; choose two with --source-lang and --target-lang")
    if found[0] == languages[1] or found[1] == languages[0]:
        languages.reverse()
    options.source_lang, options.target_lang = (codes[at] for at in languages)
    return languages


def _plain_name(name: str) -> str:
    """`de` for `German text` and `source` for `Source (de)`."""
    name = re.sub(_PREFIX, "", _BRACKET.sub("", name.strip().lower()))
    return _CODES.get(re.sub(f"{_SUFFIX}$", "", name, count=1), name)


def _language_name(name: str) -> str:
    """`de` for `Source (de)`, but `en` for `English (UK)`."""
    plain, bracket = _plain_name(name), _BRACKET.search(name)
    inside = _plain_name(bracket[1]) if bracket else ""
    is_role = any(role.fullmatch(plain) for role in _ROLES)
    return inside if is_language(inside) and (is_role or base_language(inside) == plain) else plain


def find_roles(names: Sequence[str]) -> list[int]:
    """The columns called source and target, or none. The plainest name wins: `source` before `source_text`."""
    plain = sorted(enumerate(map(_plain_name, names)), key=lambda item: len(item[1]))
    found = [at for role in _ROLES for at in [at for at, name in plain if role.fullmatch(name)][:1]]
    return found if len(found) == 2 else []


class RowReader:
    """Takes the two sides from mappings: JSON objects, or the rows of a data set, with `translation` or without."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.keys: tuple[str, str] | None = None

    def __call__(self, row: Any) -> tuple[Sentence, Sentence]:
        if type(row) is tuple and len(row) == 2:  # the usual case, without the slow checks for abstract classes
            return _sentence(row[0]), _sentence(row[1])
        if not isinstance(row, Mapping):
            if isinstance(row, str) or not isinstance(row, Sequence) or len(row) != 2:
                raise InputError(f"a pair is (source, target) or a mapping with those keys, not {repr(row)[:60]}")
            return _sentence(row[0]), _sentence(row[1])
        holder, (source, target) = self.locate(row)
        row = row[holder] if holder else row
        return _sentence(row[source]), _sentence(row[target])

    def locate(self, row: Mapping[str, Any]) -> tuple[str | None, tuple[str, str]]:
        """The field that holds the sides, unless the row itself does, and their keys."""
        holder = "translation" if isinstance(row.get("translation"), Mapping) else None
        row = row[holder] if holder else row
        if self.keys is None or self.keys[0] not in row or self.keys[1] not in row:
            names = [str(key) for key in row]
            if (sides := find_sides(names, self.options, bool(holder))) is None:
                raise InputError(f"expected the keys source and target, or two language codes, not {_listed(names)}")
            self.keys = names[sides[0]], names[sides[1]]
        return holder, self.keys


def _listed(names: Iterable[str]) -> str:
    return ", ".join(names)[:200] or "nothing"


def _sentence(value: Any) -> Sentence:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if type(value) is list or not isinstance(value, Mapping):
        try:
            words = tuple(value)  # unlike a list, the garbage collector soon stops looking at it
            "".join(words)  # the fastest check that all are strings
            return words
        except TypeError:
            pass
    raise InputError(f"a sentence is a string or a list of strings, not {repr(value)[:60]}")

"""Corpora and gold as `datasets` objects.

Every row has `source` and `target`, lists of words, and `source_text` and `target_text`.
Gold adds `sure` and `possible`.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from datasets import Dataset, Features, IterableDataset, List, Value, load_dataset
from datasets.exceptions import DatasetGenerationError

from . import __version__
from .errors import InputError
from .folders import fingerprint
from .formats.bitext import Bitext
from .formats.gold import read_gold
from .formats.lines import PathLike
from .formats.records import ReadOptions, RowReader
from .words import Sentence, segment, split_tokens

_WORDS, _LINKS = List(Value("string")), List(List(Value("int32")))
FEATURES = Features(source=_WORDS, target=_WORDS, source_text=Value("string"), target_text=Value("string"))
GOLD_FEATURES = Features(**FEATURES, sure=_LINKS, possible=_LINKS)
EUROPARL = "Helsinki-NLP/europarl"
IWSLT = "hf://datasets/IWSLT/iwslt2017@refs/convert/parquet/iwslt2017-{pair}/{split}/*.parquet"


def load_bitext(
    path: PathLike,
    target_path: PathLike | None = None,
    *,
    source_lang: str | None = None,
    target_lang: str | None = None,
    segment: bool = False,
    streaming: bool = False,
    encoding: str = "utf-8",
    format: str | None = None,
    header: bool | None = None,
    columns: Sequence[str | int] | None = None,
    skip_bad: bool = False,
    **dataset_options: Any,
) -> Dataset | IterableDataset:
    """Load a file in any format that the commands read, two parallel files, or a data set on the Hub or in a folder.

    Args:
        segment: split raw text into words. By default text is split at spaces, as Pharaoh links count it.
        header: whether a table's first row is one. By default it is if it holds known names.
        columns: the source's and the target's, by name or by number from 1.
        skip_bad: give a bad line an empty row, and report it.
        dataset_options: for `datasets.load_dataset`, such as `name`, `split` or `revision`.
    """
    options: dict[str, Any] = {
        "header": header,
        "columns": columns and tuple(columns),  # `datasets` would take a list for shards
        "source_lang": source_lang,
        "target_lang": target_lang,
        "encoding": encoding,
        "format": format,
    }
    if is_dataset(path) and target_path is None:
        dataset = load_dataset(str(path), streaming=streaming, **{"split": "train", **dataset_options})
        return _from_dataset(dataset, ReadOptions(source_lang, target_lang, columns=columns), segment)
    if dataset_options:
        raise InputError(f"{path}: {min(dataset_options)!r} is an option for data sets, not for files")
    paths = [str(Path(file).resolve()) for file in (path, target_path) if file is not None]
    arguments = {"path": paths[0], "target_path": paths[1] if target_path else None, "options": options}
    arguments |= {"split": segment, "skip_bad": skip_bad}  # type: ignore[dict-item]
    if next(_file_rows(**arguments), None) is None:  # type: ignore[arg-type]
        empty = Dataset.from_dict({name: [] for name in FEATURES}, FEATURES)
        return empty.to_iterable_dataset() if streaming else empty
    if streaming:
        return IterableDataset.from_generator(_file_rows, FEATURES, gen_kwargs=arguments)
    try:
        stamp = f"{__version__} {fingerprint(*paths)}"  # else an edited file would be served from the cache
        return Dataset.from_generator(_file_rows, FEATURES, gen_kwargs={**arguments, "stamp": stamp})
    except DatasetGenerationError as error:
        raise error.__cause__ or error from None


def is_dataset(path: PathLike) -> bool:
    """Whether this names a data set, in a folder or on the Hub, and not a file."""
    name = str(path)
    looks_like_id = re.fullmatch(r"\w[\w.-]*/[\w-]+", name) and not Path(name).parent.exists()
    return name == "parquet" or Path(name).is_dir() or bool(looks_like_id)


def load_europarl(
    path: PathLike = EUROPARL,
    target_path: PathLike | None = None,
    *,
    source_lang: str | None = None,
    target_lang: str | None = None,
    segment: bool = True,
    **options: Any,
) -> Dataset | IterableDataset:
    """Europarl, split into words: two v7 files, a v10 TSV, or by default the Hub's copy.

    Of v7's files, one is enough, or their common prefix (`europarl-v7.de-en`). The languages default to de and en on
    the Hub, and to the order in the name for files.
    """
    if is_dataset(path):
        source_lang, target_lang = source_lang or "de", target_lang or "en"
        options.setdefault("name", "-".join(sorted([source_lang, target_lang])))
    return _load_corpus(path, target_path, source_lang, target_lang, segment, options)


def load_iwslt(
    path: PathLike | None = None,
    target_path: PathLike | None = None,
    *,
    source_lang: str | None = None,
    target_lang: str | None = None,
    segment: bool = True,
    **options: Any,
) -> Dataset | IterableDataset:
    """IWSLT, split into words: two `train.tags` or XML files (or one of them), or by default the Hub's IWSLT 2017."""
    if path is None or is_dataset(path):
        source_lang, target_lang = source_lang or "de", target_lang or "en"
    else:
        options["format"] = "iwslt"
    if path is None:
        pair = "-".join(sorted([str(source_lang), str(target_lang)], key=lambda language: language != "en"))
        path, options["data_files"] = "parquet", IWSLT.format(pair=pair, split=options.pop("split", "train"))
    return _load_corpus(path, target_path, source_lang, target_lang, segment, options)


def load_gold(
    path: PathLike,
    source: PathLike | None = None,
    target: PathLike | None = None,
    *,
    base: int | None = None,
    encoding: str = "utf-8",
    streaming: bool = False,
) -> Dataset | IterableDataset:
    """Gold links from 0, as `sure` and, without those, `possible`. See `formats.gold.read_gold` for the arguments."""
    gold = read_gold(path, source, target, base=base, encoding=encoding)
    rows = [{**pair, **_row(pair["source"], pair["target"], split_tokens)} for pair in gold]
    dataset = Dataset.from_dict({name: [row[name] for row in rows] for name in GOLD_FEATURES}, GOLD_FEATURES)
    return dataset.to_iterable_dataset() if streaming else dataset


def _load_corpus(
    path: PathLike,
    target_path: PathLike | None,
    source: str | None,
    target: str | None,
    split: bool,
    options: dict[str, Any],
) -> Dataset | IterableDataset:
    """Both corpora name their files `<corpus>.de-en.de`, with the language last or before `.xml`."""
    named = re.fullmatch(r"(.*\.(\w\w)-(\w\w))(?:\.(\w\w))?((?:\.(?:xml|tsv|gz|xz|bz2|zst))*)", str(path))
    swap = False
    if named and target_path is None and not is_dataset(path):
        prefix, first, second, own, suffix = named.groups()
        source = source or own or (second if target == first else first)
        target = target or (first if source == second else second)
        if {source, target} != {first, second}:
            raise InputError(f"{path}: holds {first} and {second}, not {source} and {target}")
        if ".tsv" in suffix:
            swap = source == second
        else:
            path, target_path = f"{prefix}.{source}{suffix}", f"{prefix}.{target}{suffix}"
    dataset = load_bitext(path, target_path, source_lang=source, target_lang=target, segment=split, **options)
    return dataset.map(_swapped, features=FEATURES) if swap else dataset


def _swapped(row: dict[str, Any]) -> dict[str, Any]:
    return {name: row[other] for name, other in zip(FEATURES, ("target", "source", "target_text", "source_text"))}


def _row(source: Sentence, target: Sentence, split: Callable[[str], list[str]]) -> dict[str, Any]:
    words = [split(side) if isinstance(side, str) else list(side) for side in (source, target)]
    return dict(zip(FEATURES, words + [side if isinstance(side, str) else " ".join(side) for side in (source, target)]))


def _file_rows(
    path: str, target_path: str | None, options: dict[str, Any], split: bool, skip_bad: bool, stamp: str = ""
) -> Iterator[dict[str, Any]]:
    for record in Bitext(path, target_path, ReadOptions(**options), split, skip_bad).records():
        yield _row(record.source, record.target, segment if split else split_tokens)


def _from_dataset(dataset: Any, options: ReadOptions, split: bool) -> Dataset | IterableDataset:
    reader, version = RowReader(options), __version__

    def convert(row: dict[str, Any], version: str = version) -> dict[str, Any]:
        return _row(*reader(row), segment if split else split_tokens)

    columns = dataset.column_names or list(next(iter(dataset)))
    return dataset.map(convert, remove_columns=columns, features=FEATURES)

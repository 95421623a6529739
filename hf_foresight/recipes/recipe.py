"""The settings of a foresight training run, from YAML and the command line."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import yaml

from ..errors import InputError
from ..formats.lines import PathLike, read_lines


@dataclass
class Recipe:
    """Every key is described in docs/foresight.md."""

    train: str | list[str]
    output: str
    train_target: str | None = None
    dataset: dict[str, Any] = field(default_factory=dict)
    streaming: bool = False
    source_lang: str | None = None
    target_lang: str | None = None
    segment: bool = False
    encoding: str = "utf-8"
    input_format: str | None = None
    header: bool | None = None
    columns: list[str | int] | None = None
    skip_bad: bool = False
    max_words: int = 150
    exclude: list[str] = field(default_factory=list)
    eval_gold: str | None = None
    test_gold: list[str] = field(default_factory=list)

    links: str | None = None
    teacher: str = "auto"
    hard_guides: bool = False

    init: str | None = None
    embeddings: str | None = None
    freeze_encoder: bool = False
    freeze_decoder: bool = False
    model: dict[str, Any] = field(default_factory=dict)
    tokenizer: dict[str, Any] = field(default_factory=dict)
    trainer: dict[str, Any] = field(default_factory=dict)
    max_minutes: float | None = None
    max_steps: int | None = None
    compile_steps: str | None = None
    seed: int = 0
    resume: bool = False

    half_precision: bool = False
    links_out: str | None = None
    license: str | None = None
    notes: str | None = None

    def __post_init__(self) -> None:
        for name in ("source_lang", "target_lang"):
            if getattr(self, name) is False:  # YAML's reading of Norwegian
                setattr(self, name, "no")
        for name in ("exclude", "test_gold"):
            if isinstance(getattr(self, name), str):
                setattr(self, name, [getattr(self, name)])

    @classmethod
    def from_yaml(cls, path: PathLike, overrides: Sequence[str] = ()) -> Recipe:
        """Overrides are `key=value` or `--key value`, with dots for nested keys: `trainer.learning_rate=3e-3`."""
        values = _read(Path(path))
        items = list(overrides)
        while items:
            key, equals, text = items.pop(0).removeprefix("--").partition("=")
            if not equals:
                text = items.pop(0) if items and not items[0].startswith("--") else "true"
            section, dot, inner = key.replace("-", "_").partition(".")
            value = _parse(text, key)
            values[section] = {**values.get(section, {}), inner: value} if dot else value
        check_keys(values, [item.name for item in fields(cls)], str(path))
        for required in ("train", "output"):
            if not values.get(required):
                raise InputError(f"{path}: the recipe needs `{required}`")
        return cls(**values)


def _read(path: Path, extended_by: tuple[Path, ...] = ()) -> dict[str, Any]:
    values = _parse("\n".join(read_lines(path)), path)
    if not isinstance(values, dict):
        raise InputError(f"{path}: a recipe is a mapping of keys to values")
    if path.resolve() in extended_by:
        raise InputError(f"{path}: extends itself")
    base = _read(path.parent / values.pop("extends"), (*extended_by, path.resolve())) if "extends" in values else {}
    return base | {
        key: base[key] | value if isinstance(value, dict) and key in base else value for key, value in values.items()
    }


def check_keys(given: Mapping[str, Any], known: Collection[str], where: str) -> None:
    for key in given:
        if key not in known:
            guess = difflib.get_close_matches(str(key), known, 1)
            raise InputError(f"{where}: unknown key {key!r}" + (f"; did you mean {guess[0]!r}?" if guess else ""))


class _Loader(yaml.SafeLoader):
    """YAML 1.1 would read `3e-3` as text."""


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[\d.]+e-?\d+$"), list("0123456789"))


def _parse(text: str, where: PathLike) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise InputError(f"{where}: not valid YAML: {' '.join(str(error).split())}") from None

"""Model cards, filled from what a model's config records of its training."""

import json
from pathlib import Path
from typing import Any

import yaml

from .model import CONFIG_FILE

CARD_FILE = "README.md"
_MARK = "<!-- Filled from config.json by hf_foresight. Delete this line to keep your own edits. -->"
_DESCRIPTIONS = {
    "foresight": "a GRU attention model with target foresight, trained by guided alignment",
    "foresight-hmm": "a statistical HMM, trained in both directions by agreement",
    "foresight-encoder": "word similarities from a pretrained encoder, under an HMM's jumps",
    "foresight-classifier": "a discriminative classifier over other aligners' matrices",
}


def write_card(folder: Path, destination: Path, origin: Path | None = None, name: str | None = None) -> None:
    """Write the card of the model in `folder`, which is bound for `destination`. A card that the user wrote is kept."""
    shown = destination.name if destination.is_absolute() else destination.as_posix()  # a card is public
    for place in filter(None, (destination, origin)):
        if (card := place / CARD_FILE).is_file() and _MARK.encode() not in (text := card.read_bytes()):
            break
    else:
        text = model_card(json.loads((folder / CONFIG_FILE).read_bytes()), name or shown).encode()
    (folder / CARD_FILE).write_bytes(text)


def model_card(config: dict[str, Any], name: str) -> str:
    training = dict(config.get("training") or {})
    results, notes = training.pop("results", []), training.pop("notes", "")
    languages = [language for language in (config.get("source_lang"), config.get("target_lang")) if language]
    metadata = {
        "library_name": "hf_foresight",
        "tags": ["word-alignment", config["model_type"]],
        "language": languages
        or ("multilingual" if "encoder" in json.dumps(config.get("inputs", config["model_type"])) else None),
        "license": training.get("license"),
        "model-index": results and [{"name": name, "results": [_indexed(result) for result in results]}],
    }
    source, target = training.pop("example", ("Das Haus ist klein.", "The house is small."))
    code = (
        "from hf_foresight import Aligner\n\n"
        f"aligner = Aligner.from_pretrained({_literal(name)})\n"
        f"print(aligner.align({_literal(source)}, {_literal(target)}).links)"
    )
    direction = f" for {_text('-'.join(languages))}" if len(languages) == 2 else ""
    parts = [
        f"---\n{yaml.safe_dump({key: value for key, value in metadata.items() if value}, sort_keys=False)}---\n{_MARK}",
        f"# {_text(name)}",
        f"A word aligner{direction} for the hf_foresight package: {_DESCRIPTIONS[config['model_type']]}.",
        f"```python\n{code}\n```",
        notes,
    ]
    if results:
        rows = [
            [_text(result["data"]), *(f"{100 * result[key]:.1f}" for key in ("aer", "precision", "recall"))]
            for result in results
        ]
        parts += ["## Results", _table(["Links", "AER %", "Precision %", "Recall %"], rows)]
    if training:
        rows = [[key.replace("_", " "), _text(value)] for key, value in training.items() if value is not None]
        parts += ["## Training", _table(["Setting", "Value"], rows)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _indexed(result: dict[str, Any]) -> dict[str, Any]:
    metrics = [{"type": key, "value": round(float(result[key]), 4)} for key in ("aer", "precision", "recall")]
    return {
        "task": {"type": "word-alignment"},
        "dataset": {"name": result["data"], "type": "word-alignment"},
        "metrics": metrics,
    }


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _text(value: Any) -> str:
    """Users' file names and the like, as Markdown that shows them as they are."""
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return "".join(
        f"\\{character}" if character in "\\`*_[]<>|&" else character for character in " ".join(text.split())
    )


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("`", "\\x60")

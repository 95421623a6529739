"""Find a model folder, here or on the Hub, and load whichever kind of model it holds."""

import contextlib
import hashlib
import importlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .errors import InputError
from .model import CONFIG_FILE, Model, check_format_version

BUILT_IN = Path(__file__).parent / "pretrained"
# Imported on demand: the HMM must not pay for torch.
MODEL_CLASSES = {
    "foresight": "foresight.predictor:ForesightPredictor",
    "foresight-hmm": "hmm.model:HmmModel",
    "foresight-encoder": "encoder.model:EncoderModel",
    "foresight-classifier": "classifier.model:ClassifierModel",
}


def find_folder(name: str | Path, **hub_options: Any) -> Path:
    """A local folder; else `default` or `fast`, which ship with the package; else a Hub repository."""
    if Path(name).is_dir():
        return Path(name).resolve()
    if str(name) in ("default", "fast"):
        return BUILT_IN / str(name)
    if Path(name).exists() or isinstance(name, Path) or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise InputError(f"{name}: no such model folder")
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=["*.json", "*.safetensors"], **hub_options))
    except (OSError, ValueError) as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise InputError(f"{name}: no such model folder, and the Hub did not give it ({cause})") from None


def read_config(folder: Path) -> dict[str, Any]:
    try:
        config = json.loads((folder / CONFIG_FILE).read_bytes())
    except FileNotFoundError:
        raise InputError(f"{folder}: no model here, as it has no {CONFIG_FILE}") from None
    except ValueError as error:
        raise InputError(f"{folder / CONFIG_FILE}: damaged ({error})") from None
    kind = config.get("model_type") if isinstance(config, dict) else None
    if isinstance(kind, str) and kind.startswith("foresight"):
        check_format_version(config.get("format_version"), folder)
    if not isinstance(kind, str) or kind not in MODEL_CLASSES:
        raise InputError(f"{folder}: no hf_foresight model (model_type {kind!r}); name an encoder with --encoder")
    return config


def load_model(folder: Path, device: str | None = None) -> Model:
    config = read_config(folder)
    module, name = MODEL_CLASSES[config["model_type"]].split(":")
    model_class = getattr(importlib.import_module(f"{__package__}.{module}"), name)
    with naming_damage(folder):
        inputs = [load_model(folder / part, device) for part in config.get("inputs", ())]
        return model_class.load(folder, config, inputs, device)


@contextlib.contextmanager
def naming_damage(folder: str | Path) -> Iterator[None]:
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:  # safetensors and tokenizers raise their own kinds, or plain Exception
        cause = (str(error).strip().splitlines() or [""])[0]
        raise InputError(f"{folder}: the model is damaged or incomplete ({type(error).__name__}: {cause})") from error


def fingerprint(*paths: str | Path) -> str:
    """Changes whenever one of these files, or a model file in one of these folders, is written."""
    digest = hashlib.sha256()
    for path in map(Path, paths):
        files = [*path.rglob("*.json"), *path.rglob("*.safetensors")] if path.is_dir() else [path]
        for file in sorted(files):
            status = file.stat()
            digest.update(f"{file.resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}".encode())
    return digest.hexdigest()[:16]

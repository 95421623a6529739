"""Upload models to the Hugging Face Hub."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi

from .card import CARD_FILE, write_card
from .errors import InputError
from .folders import read_config
from .model import CONFIG_FILE, WEIGHTS_FILE

# Named one by one: whatever else lies in the folder, such as a corpus or a checkpoint, is not for the public.
_MODEL_FILES = (CONFIG_FILE, WEIGHTS_FILE, "words.json", "tokenizer.json")


def push_folder(folder: str | Path, repo_id: str, **options: Any) -> str:
    """Upload a saved model and its card in one commit, creating the repository if needed. Returns the commit's URL.

    Args:
        options: `private`, `token`, `revision`, `commit_message` and `create_pr`, as in huggingface_hub.
    """
    folder = Path(folder)

    def stage(scratch: Path, full_id: str) -> None:
        for file in files:
            (scratch / file.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, scratch / file.relative_to(folder))
        write_card(scratch, folder, name=full_id)

    files = list(_model_files(folder))
    return _upload(stage, repo_id, {}, **options)


def push_metric(folder: str | Path, repo_id: str, **options: Any) -> str:
    """Upload a metric's script and card as a Space. `evaluate` wants the script to have the Space's name."""
    scripts = list(Path(folder).glob("*.py"))
    if len(scripts) != 1 or not Path(folder, CARD_FILE).exists():
        raise InputError(f"{folder}: a metric's folder holds one script and a {CARD_FILE}")

    def stage(scratch: Path, full_id: str) -> None:
        shutil.copyfile(scripts[0], scratch / f"{full_id.rpartition('/')[2]}.py")
        shutil.copyfile(Path(folder, CARD_FILE), scratch / CARD_FILE)

    return _upload(stage, repo_id, {"repo_type": "space", "space_sdk": "static"}, **options)


def _upload(
    stage: Callable[[Path, str], None],
    repo_id: str,
    kind: dict[str, Any],
    *,
    private: bool | None = None,
    token: str | bool | None = None,
    revision: str | None = None,
    commit_message: str | None = None,
    create_pr: bool = False,
) -> str:
    api = HfApi(token=token)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            repo_id = api.create_repo(repo_id, private=private, exist_ok=True, **kind).repo_id
            stage(Path(scratch), repo_id)
            where: dict[str, Any] = {"repo_id": repo_id, "repo_type": kind.get("repo_type"), "revision": revision}
            message = commit_message or "Upload with hf_foresight"
            return api.upload_folder(
                folder_path=scratch, commit_message=message, create_pr=create_pr, **where
            ).commit_url
    except Exception as error:  # the client's errors share no base class
        raise InputError(f"{repo_id}: the upload failed: {' '.join(str(error).split())[:300]}") from error


def push_aligner(save: Callable[[Path], None], repo_id: str, **options: Any) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        save(Path(scratch, "model"))
        return push_folder(Path(scratch, "model"), repo_id, **options)


def _model_files(folder: Path) -> Iterator[Path]:
    for part in read_config(folder).get("inputs", ()):
        yield from _model_files(folder / part)
    yield from (folder / name for name in _MODEL_FILES if (folder / name).exists())

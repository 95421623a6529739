"""Upload models to the Hugging Face Hub."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi
from huggingface_hub.errors import HfHubHTTPError, HFValidationError

from .card import write_card
from .errors import InputError
from .folders import read_config
from .model import CONFIG_FILE, WEIGHTS_FILE

# Named one by one: whatever else lies in the folder, such as a corpus or a checkpoint, is not for the public.
_MODEL_FILES = (CONFIG_FILE, WEIGHTS_FILE, "words.json", "tokenizer.json")


def push_folder(
    folder: str | Path,
    repo_id: str,
    *,
    private: bool | None = None,
    token: str | bool | None = None,
    revision: str | None = None,
    commit_message: str | None = None,
    create_pr: bool = False,
) -> str:
    """Upload a saved model and its card in one commit, creating the repository if needed. Returns the commit's URL."""
    api, folder = HfApi(token=token), Path(folder)
    with tempfile.TemporaryDirectory() as scratch:
        for file in _model_files(folder):
            copy = Path(scratch, file.relative_to(folder))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        try:
            repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
            write_card(Path(scratch), folder, name=repo_id)
            message = commit_message or "Upload word aligner"
            commit = api.upload_folder(
                repo_id=repo_id, folder_path=scratch, commit_message=message, revision=revision, create_pr=create_pr
            )
        except (HfHubHTTPError, HFValidationError, OSError) as error:
            raise InputError(f"{repo_id}: the Hub refused the upload: {' '.join(str(error).split())[:300]}") from error
    return commit.commit_url


def push_aligner(save: Callable[[Path], None], repo_id: str, **options: Any) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        save(Path(scratch, "model"))
        return push_folder(Path(scratch, "model"), repo_id, **options)


def _model_files(folder: Path) -> Iterator[Path]:
    for part in read_config(folder).get("inputs", ()):
        yield from _model_files(folder / part)
    yield from (folder / name for name in _MODEL_FILES if (folder / name).exists())

"""The optimizer's state as safetensors and JSON, where `Trainer` would write pickles."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

_TENSORS, _SETTINGS, _STATE = "optimizer.safetensors", "optimizer.json", "trainer_state.json"


def save_optimizer(folder: Path, optimizer: Any, scheduler: Any, total_steps: int) -> None:
    saved = optimizer.state_dict()
    tensors = {f"{index}.{name}": value for index, state in saved["state"].items() for name, value in state.items()}
    save_file({name: value.contiguous() for name, value in tensors.items() if value is not None}, folder / _TENSORS)
    settings = {"groups": saved["param_groups"], "scheduler": scheduler.state_dict(), "total_steps": total_steps}
    (folder / _SETTINGS).write_text(json.dumps(settings))


def load_optimizer(folder: Path, optimizer: Any, scheduler: Any) -> None:
    settings = json.loads((folder / _SETTINGS).read_text())
    state: dict[int, dict[str, torch.Tensor]] = {}
    for key, value in load_file(folder / _TENSORS).items():
        index, name = key.split(".", 1)
        state.setdefault(int(index), {})[name] = value.clone()  # not the mapped file, which is rotated away
    optimizer.load_state_dict({"state": state, "param_groups": settings["groups"]})
    scheduler.load_state_dict(settings["scheduler"])


def total_steps(folder: Path) -> int:
    return json.loads((folder / _SETTINGS).read_text())["total_steps"]


def last_checkpoint(folder: str | Path) -> Path | None:
    """The newest that was written to its end. The trainer's state is the last file of a checkpoint."""
    for checkpoint in sorted(Path(folder).glob("checkpoint-[0-9]*"), key=lambda path: -int(path.name.split("-")[1])):
        try:
            json.loads((checkpoint / _STATE).read_bytes())
            for tensors in checkpoint.glob("*.safetensors"):
                safe_open(tensors, "pt")  # checks its length
        except OSError, ValueError, SafetensorError:
            continue
        return checkpoint
    return None

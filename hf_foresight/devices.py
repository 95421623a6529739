"""What the torch models share: where they run, and a quiet way to load them."""

import contextlib
import logging
import os
from collections.abc import Callable, Iterator, Sequence

import torch
from transformers.utils import logging as transformers_logging

from .errors import InputError
from .threads import ordered_map

logger = logging.getLogger(__name__)

# OpenMP's threads do not survive a fork, so a worker of `Dataset.map` that used them would hang.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def choose_device(device: str | torch.device | None) -> torch.device:
    """The device asked for, else this rank's GPU, else the CPU."""
    if device is None:
        if not torch.cuda.is_available():
            return torch.device("cpu")
        try:
            torch.cuda.init()
        except RuntimeError as error:  # as in a forked worker of `Dataset.map`
            logger.warning("using the CPU, as this process cannot use the GPU: %s", str(error).splitlines()[0])
            return torch.device("cpu")
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"device {device!r} cannot be used: {str(error).splitlines()[0]}") from None


def batch_pairs(device: str) -> int:
    """How many pairs to give an encoder, or a classifier, at once."""
    return 500 if device == "cpu" else 2000


def cells_at_once(device: str) -> int:
    """The size of a padded batch of planes: what stays in a CPU's cache, or what keeps a GPU busy."""
    return 18_000 if device == "cpu" else 600_000


def map_in_halves[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Two items at a time, each on half of torch's threads, so that no core waits for the steps that use only one."""
    threads = torch.get_num_threads()
    if min(threads, len(items)) < 2:
        return list(map(function, items))
    torch.set_num_threads((threads + 1) // 2)  # a new thread starts with the number that was set last
    try:
        return list(ordered_map(function, items, 2))
    finally:
        torch.set_num_threads(threads)


@contextlib.contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hide the bars and reports that transformers prints for every load and save."""
    verbosity = transformers_logging.get_verbosity()
    hook = transformers_logging.set_tqdm_hook(
        lambda factory, arguments, options: factory(*arguments, **{**options, "disable": True})
    )
    transformers_logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        transformers_logging.set_tqdm_hook(hook)

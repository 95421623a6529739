"""Share work among the processes of `accelerate launch`. A single process never imports torch for this."""

import atexit
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any

from .errors import InputError
from .threads import ordered_map


def world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def rank() -> int:
    return int(os.environ.get("RANK", 0))


@cache
def _join() -> None:
    import torch
    from accelerate import PartialState

    # A group that is still open at exit can abort a rank whose work is done.
    atexit.register(PartialState(cpu=not torch.cuda.is_available()).destroy_process_group)


def gather[Result](value: Result) -> list[Result]:
    """Every rank's value, on every rank."""
    if world_size() == 1:
        return [value]
    from accelerate.utils import gather_object

    _join()
    return gather_object([value])


def shared_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item | None], threads: int
) -> Iterator[Result]:
    """`ordered_map` over all ranks, which must have the same items. Each gets all results.

    Results are exchanged every few items, so no rank waits long enough for a collective to time out.
    """
    if world_size() == 1:
        yield from ordered_map(function, items, threads)
        return

    def attempt(item: Item) -> Any:
        try:
            return function(item)
        except InputError as error:  # every rank must stop, not only the one that met it
            return error

    remaining = (item for item in items if item is not None)
    while turn := list(islice(remaining, world_size() * threads)):
        shares = gather(list(ordered_map(attempt, turn[rank() :: world_size()], threads)))
        for at in range(len(turn)):
            result = shares[at % world_size()][at // world_size()]
            if isinstance(result, InputError):
                raise result
            yield result

"""Cut streams of pairs into batches, and batches into groups of similar size."""

import queue
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

_BATCH_CELLS = 4_000_000
_READ_AHEAD = 10_000
_PAUSE_SECONDS = 0.002


def batches[Pair: Sequence[Any]](pairs: Iterable[Pair], size: int) -> Iterator[list[Pair]]:
    """Lists of up to `size` pairs, and fewer if they are long, so that their matrices fit in memory."""
    return filter(None, batches_until_pauses(pairs, size))


def batches_until_pauses[Pair: Sequence[Any]](pairs: Iterable[Pair | None], size: int) -> Iterator[list[Pair] | None]:
    """`batches`, where a `None` ends the batch and is passed on."""
    batch: list[Pair] = []
    cells = 0
    for pair in pairs:
        if pair is not None:
            batch.append(pair)
            area = len(pair[0]) * len(pair[1])
            cells += area >> 4 if isinstance(pair[0], str) else area  # text not yet split counts characters
            if len(batch) < size and cells < _BATCH_CELLS:
                continue
        if batch:
            yield batch
            batch, cells = [], 0
        if pair is None:
            yield None
    if batch:
        yield batch


def with_pauses[Pair: Sequence[Any]](items: Iterable[Pair]) -> Iterator[Pair | None]:
    """The items, and a `None` whenever the next one keeps us waiting, as a caller on a pipe does for its answer."""
    waiting: queue.SimpleQueue[Pair | BaseException] = queue.SimpleQueue()

    def read() -> None:
        try:
            for item in items:
                waiting.put(item)
                while waiting.qsize() > _READ_AHEAD:
                    time.sleep(_PAUSE_SECONDS)
            waiting.put(StopIteration())
        except BaseException as error:
            waiting.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        try:
            item = waiting.get(timeout=_PAUSE_SECONDS)
        except queue.Empty:
            yield None
            item = waiting.get()
        if isinstance(item, StopIteration):
            return
        if isinstance(item, BaseException):
            raise item
        yield item


def similar_sized(sizes: Sequence[int], budget: int) -> Iterator[list[int]]:
    """The indices of the non-zero sizes, in groups whose count times largest size is within `budget`."""
    group: list[int] = []
    for index in sorted((index for index, size in enumerate(sizes) if size), key=lambda index: -sizes[index]):
        if group and (len(group) + 1) * sizes[group[0]] > budget:
            yield group
            group = []
        group.append(index)
    if group:
        yield group

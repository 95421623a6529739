"""Run work that releases the GIL on every core, keeping its order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor


def available_cores() -> int:
    """The cores that this process may use, or OMP_NUM_THREADS, which launchers set for each rank."""
    if (limit := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        return max(1, int(limit))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ordered_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item | None], threads: int
) -> Iterator[Result]:
    """Like `map`, reading a few items ahead. A `None` item says that the input has paused: all results are due."""
    if threads <= 1:
        yield from (function(item) for item in items if item is not None)
        return
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            if item is not None:
                pending.append(pool.submit(function, item))
            while len(pending) > (0 if item is None else 2 * threads):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def run_in_turns[Item, Result](
    work: Callable[[Item], Result], finish: Callable[[Result], object], items: Iterable[Item], threads: int
) -> None:
    """`finish(work(item))` for each item, where the items take turns to finish, in their order.

    One thread does both, so a result is still in its cache, and no more results exist than threads.
    """

    def run(item: Item, earlier: list[Future[None]]) -> None:
        result = work(item)
        for turn in earlier:
            turn.result()
        finish(result)

    pending: list[Future[None]] = []
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(run, item, pending[-1:]))
            if len(pending) > threads + 1:
                pending.pop(0).result()
        for last in pending:
            last.result()

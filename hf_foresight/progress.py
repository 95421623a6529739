"""Progress bars on stderr."""

import os
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

from .ranks import rank


def progress_bar(description: str, iterable: Iterable[Any] | None = None, unit: str = " pairs", **options: Any) -> tqdm:
    """A bar that appears only on long work, only on the first rank, and seldom when stderr is a log file."""
    interactive = sys.stderr.isatty()
    return tqdm(
        iterable,
        desc=description,
        unit=unit,
        delay=1 if interactive else 5,
        mininterval=0.2 if interactive else 5,
        maxinterval=60,
        smoothing=0.05,
        disable=rank() != 0 or bool(os.environ.get("TQDM_DISABLE")),
        **options,
    )

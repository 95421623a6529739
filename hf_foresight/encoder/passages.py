"""Split a long pair into parts that translate each other, so that each is judged as a sentence pair is."""

import numpy as np

from ..evidence import Part

_LEAST_LINKS, _LEAST_SHARE = 2.5, 0.12
_LONGEST_PART = 160  # source words


def related_parts(agreed: np.ndarray, source_edges: list[int], target_edges: list[int]) -> list[Part]:
    """Group segments that share many of the (source, target) links in `agreed`. They may be in any order."""
    agreed = agreed.copy()
    agreed[np.ix_(np.array(source_edges[1:]) - 1, np.array(target_edges[1:]) - 1)] *= 0.3  # any two full stops match
    links = np.add.reduceat(np.add.reduceat(agreed, source_edges[:-1], 0), target_edges[:-1], 1)
    source_sizes, target_sizes = np.diff(source_edges), np.diff(target_edges)
    shorter = np.minimum(source_sizes[:, None], target_sizes)
    is_best = (links == links.max(0)) | (links == links.max(1, keepdims=True))
    related = (links >= np.maximum(_LEAST_LINKS, _LEAST_SHARE * shorter)) | (is_best & (links >= 0.5))
    parts, pending = [], related.any(1)
    while pending.any():
        group = np.arange(len(pending)) == pending.argmax()
        while (grown := related[:, related[group].any(0)].any(1)).sum() > group.sum():
            group = grown
        pending &= ~group
        # Text without sentence ends is one chain. Runs of it keep the memory bounded.
        runs = (np.cumsum(source_sizes * group) - 1) // _LONGEST_PART
        for run in np.unique(runs[group]):
            chosen = group & (runs == run)
            parts.append(
                (
                    np.flatnonzero(chosen.repeat(source_sizes)),
                    np.flatnonzero(related[chosen].any(0).repeat(target_sizes)),
                )
            )
    return parts

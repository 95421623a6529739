"""Refuse text that is plainly swapped, or in a language that the model does not know. One odd line never counts."""

import statistics
from collections.abc import Iterable
from itertools import islice

from .aligner import Aligner
from .errors import InputError
from .formats.lines import PathLike
from .formats.records import ReadOptions
from .words import WordPair

SAMPLE = 100
_FEWEST_PAIRS = 5


def check_languages(aligner: Aligner, name: PathLike, pairs: Iterable[WordPair], only_order: bool = False) -> None:
    """Looks at the first pairs. `only_order` lets new words pass, as a corpus to train on may have them."""
    sample = [pair for pair in aligner.oriented(list(islice(pairs, SAMPLE))) if pair[0] and pair[1]]

    def known(pairs: list[WordPair]) -> float:
        return min(map(statistics.median, zip(*(aligner.model.familiarity([pair]) for pair in pairs))))

    if len(sample) < _FEWEST_PAIRS or known(sample) >= 0.4:
        return
    is_swapped = known([(target, source) for source, target in sample]) >= 0.5
    if only_order and is_swapped:
        raise InputError(f"{name}: its source and target look swapped, compared with the model's")
    if not only_order:
        can_transpose = bool(aligner.model.settings.source_lang or aligner.model.settings.target_lang)
        swapped = "its sides look swapped: swap them" + ", or give --source-lang and --target-lang" * can_transpose
        raise InputError(
            f"{name}: most of its words are unknown to the model; "
            f"{swapped if is_swapped else 'is it in another language?'} (--no-language-check aligns it anyway)"
        )


def check_can_go_on(start: Aligner, languages: ReadOptions, name: PathLike, pairs: Iterable[WordPair]) -> None:
    """A model can go on training only with its languages in their order."""
    own = start.with_direction(languages.source_lang, languages.target_lang)
    if own.transposes:
        raise InputError(f"{name}: must have its languages in the same order as the model that it goes on training")
    check_languages(own, name, pairs, only_order=True)

"""Text to words with offsets, and the spelling that models see."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate, chain, pairwise

import regex
from icu4py.breakers import WordBreaker

Span = tuple[int, int]
Sentence = str | Sequence[str]
WordPair = tuple[Sequence[str], Sequence[str]]

# Format strings: {name}, {{name}}, ${name}, %1$s, %(name)s, %.2f
PLACEHOLDER = r"\{\{\s*[\w.]+\s*\}\}|\$?\{[\w.:,!#-]*\}|(?<!\d)%(?:\d+\$|\(\w+\))?\d*(?:\.\d+)?l{0,2}[sdifux@](?![a-z])"
_CLITIC = r"(?<=\p{Latin})(?:n['’]t|['’](?:s|m|d|re|ve|ll))(?!\p{L})"
_ELISION = r"(?<![\p{L}'’])(?:[cdjlmnst]|qu|jusqu|lorsqu|puisqu|un|(?:d|n|qu)ell|[ds]?[au]ll)['’](?=\p{Latin})"
_OWN_WORD = regex.compile(f"(?i){PLACEHOLDER}|{_CLITIC}|{_ELISION}")
_HYPHENATED = regex.compile(r"(?<=[\p{Latin}\p{Cyrillic}\p{Greek}\d]\p{M}*)-(?=[\p{Latin}\p{Cyrillic}\p{Greek}\d])")
_INVISIBLE = regex.compile(r"[\s\p{Cf}\p{Cc}]+")
_PLAIN_CHUNK = regex.compile(r"((?:(?=\p{L})[\p{Latin}\p{Cyrillic}\p{Greek}])+)([.,;:!?])?")
_CHUNK = re.compile(r"\S+(?:(?<=\{\{)\s*[\w.]+\s*\}\}\S*)*")
_EDGE_PUNCTUATION = regex.compile(r"^\p{P}+|(?<!\p{P})\p{P}+$")
_ENTITY = re.compile(r"&#?\w+;$")  # Moses's tokenizer writes `l&apos;`
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")


def split_tokens(text: str) -> list[str]:
    """Split at ASCII spaces and tabs only, as fast_align does. Other Unicode spaces can be tokens."""
    tokens = text.replace("\t", " ").strip(" ").split(" ")
    return [token for token in tokens if token] if "" in tokens else tokens


def locate(words: Sequence[str], text: str | None = None) -> list[Span]:
    """Where the words of `split_tokens` or `segment` lie in their text; without one, in `" ".join(words)`."""
    offsets, end = [], 0
    if text is None:
        for word in words:
            offsets.append((end, end := end + len(word)))
            end += 1
        return offsets
    for word in words:
        start = text.index(word, end)
        offsets.append((start, end := start + len(word)))
    return offsets


def segment(text: str) -> list[str]:
    """Split raw text into words by ICU's rules and dictionaries. Only spaces and invisible characters are left out.

    Unlike ICU, and like the tokenizers that corpora are made with, this keeps `cherry-pick` and `{name}` whole
    and splits `does n't` and `l' homme`.
    """
    return list(chain.from_iterable(map(_segment_chunk, _CHUNK.findall(text) if "{{" in text else text.split())))


@functools.lru_cache(maxsize=1 << 17)
def _segment_chunk(chunk: str) -> tuple[str, ...]:
    if plain := _PLAIN_CHUNK.fullmatch(chunk):
        return plain.groups() if plain[2] else (chunk,)
    # ICU's dictionaries hold composed text, so it gets that, and its cuts are mapped back.
    clusters = [chunk] if (is_composed := unicodedata.is_normalized("NFC", chunk)) else regex.findall(r"\X", chunk)
    composed = [unicodedata.normalize("NFC", cluster) for cluster in clusters]
    text = well_formed("".join(composed))
    cuts = {0, *accumulate(map(len, WordBreaker(text, "und")))}  # its own offsets count UTF-16 units
    for hyphen in _HYPHENATED.finditer(text):
        cuts -= set(hyphen.span())
    for word in _OWN_WORD.finditer(text):
        cuts = cuts - set(range(*word.span())) | set(word.span())
    if not is_composed:
        original, at, original_at = {0: 0}, 0, 0
        for before, after in zip(clusters, composed):
            at, original_at = at + len(after), original_at + len(before)
            original[at] = original_at
        cuts = {original[cut] for cut in cuts if cut in original}
    return tuple(
        chunk[start:end] for start, end in pairwise(sorted(cuts)) if not _INVISIBLE.fullmatch(chunk, start, end)
    )


def as_words(sentence: Sentence) -> Sequence[str]:
    """A `str` is raw text. Anything else is words already."""
    return tuple(segment(sentence)) if isinstance(sentence, str) else sentence


def lacks_spaces(tokens: Sequence[str]) -> bool:
    """Whether this looks like Chinese, Japanese or Thai that nobody has split into words."""
    letters = [len(_UNSPACED.findall(token)) for token in tokens]
    longest_word = 12 if any("\u0e00" <= token[:1] < "\u1800" for token in tokens) else 5
    in_runs = sum(len(token) for token, count in zip(tokens, letters) if count > longest_word)
    return in_runs > sum(map(len, tokens)) / 2 or (len(tokens) == 1 and letters[0] > 3 and not tokens[0].isalpha())


def fold(text: str) -> str:
    """The spelling that trained models see: no case, one form of each accent and apostrophe, no soft hyphens."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return text.replace("’", "'").replace("\u00ad", "").replace("\u200b", "")


def well_formed(text: str) -> str:
    """With `?` for each lone surrogate, which libraries outside Python refuse."""
    return text.encode(errors="replace").decode()


def is_punctuation(character: str) -> bool:
    return unicodedata.category(character)[0] == "P"


def folded_lines(pairs: Sequence[WordPair]) -> str:
    """Every word of `pairs`, folded, each followed by a newline. One call on the whole text is far faster."""
    sentences = [sentence for sentence in chain.from_iterable(pairs) if sentence]
    text = "\n".join(["\n".join(sentence) for sentence in sentences] + [""])
    if text.count("\n") != sum(map(len, sentences)):
        text = "".join(word.replace("\n", " ") + "\n" for word in chain.from_iterable(sentences))
    return fold(text)


def bare(word: str) -> str:
    """A folded word without the punctuation at its edges, so that `gelesen.` is `gelesen`. `'s` and `l'` stay."""
    core = _EDGE_PUNCTUATION.sub("", word)
    return word if not core or (len(word) <= 3 and "'" in (word[0], word[-1])) else core


def is_raw(sentences: Sequence[Sequence[str]]) -> bool:
    """Whether these tokens come from untokenized text: a comma or a last stop mostly sticks to its word."""
    marked = [
        token
        for tokens in sentences
        for at, token in enumerate(tokens, 1 - len(tokens))
        if token.endswith((",", ";") if at else (".", "!", "?", ",")) and not _ENTITY.search(token)
    ]
    return sum(any(map(str.isalnum, token)) for token in marked) > len(marked) / 4

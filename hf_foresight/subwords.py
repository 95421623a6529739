"""Links between words, re-indexed to the pieces of a translation model's tokenizer, for guided alignment."""

import bisect
from collections.abc import Callable
from pathlib import Path

from tokenizers import Tokenizer

from .errors import InputError
from .formats.link_arrays import as_line
from .renderers import AlignedBatch, Renderer
from .words import Span

Splitter = Callable[[str], list[Span]]


def load_splitter(name: str, side: str) -> Splitter:
    """A function from text to the character offsets of its pieces, without special tokens."""
    path = Path(name, f"{side}.spm") if Path(name, f"{side}.spm").is_file() else Path(name)  # as in Marian's folders
    try:
        if path.suffix in (".model", ".spm"):
            import sentencepiece

            processor = sentencepiece.SentencePieceProcessor(model_file=str(path))
            return lambda text: processor.encode(text, return_type="offset_mapping")["offsets"]
        file = path / "tokenizer.json" if path.is_dir() else path
        tokenizer = Tokenizer.from_file(str(file)) if path.exists() else Tokenizer.from_pretrained(name)
    except ImportError:
        raise InputError(f"{name}: SentencePiece models need `pip install sentencepiece`") from None
    except Exception as error:  # both libraries raise plain exceptions
        raise InputError(f"{name}: no tokenizer.json or SentencePiece model ({str(error).splitlines()[0]})") from None
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return lambda text: tokenizer.encode(text, add_special_tokens=False).offsets


def pieces_of_words(words: list[Span], pieces: list[Span]) -> list[list[int]]:
    """A piece belongs to each word that it overlaps. One that is only a space belongs to the next word."""
    ends = [end for _, end in words]
    owned: list[list[int]] = [[] for _ in words]
    for piece, (start, end) in enumerate(pieces):
        first = word = bisect.bisect_right(ends, start)
        while word < len(words) and (word == first or words[word][0] < end):
            owned[word].append(piece)
            word += 1
    return owned


def subword_renderer(source_tokenizer: str, target_tokenizer: str) -> Renderer:
    """Every piece of a word is linked to every piece of the words that it is linked to."""
    split_source, split_target = load_splitter(source_tokenizer, "source"), load_splitter(target_tokenizer, "target")

    def render(batch: AlignedBatch) -> bytes:
        lines = []
        for record, alignment in zip(batch.records, batch.alignments):
            source, target = (side if isinstance(side, str) else " ".join(side) for side in record[:2])
            rows = pieces_of_words(alignment.source_offsets, split_source(source))
            columns = pieces_of_words(alignment.target_offsets, split_target(target))
            lines.append(
                as_line(sorted({(a, b) for row, column in alignment.links for a in rows[row] for b in columns[column]}))
                + "\n"
            )
        return "".join(lines).encode()

    return render

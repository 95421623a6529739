"""Train the classifiers that ship in hf_foresight/pretrained.

python training/train_default.py default|fast ../shared/data/gold
"""

import argparse
import random
from pathlib import Path

from hf_foresight import Aligner, adapt_encoder, load_gold, score, train_classifier
from hf_foresight.cli import report_errors

MODELS = {
    "default": {"layers": [2, 4, 6, 8], "shape": {"channels": 32, "depth": 3, "word_features": 32}, "epochs": 6},
    "fast": {"layers": [1, 2, 3], "shape": {"channels": 24, "depth": 2, "word_features": 32}, "epochs": 5},
}
JAPANESE_COPIES = 2
NOTES = """It reads the word similarities of LaBSE (Feng et al. 2022, Apache-2.0), which is downloaded on first use, and
works for LaBSE's 109 languages. A low-rank adapter for the encoder, and the classifier, were
trained on the Czech-English Manual Word Alignment (David Mareček; CC BY-SA 4.0
by a third party's account, unconfirmed) and on the development part of KFTT's Japanese-English alignments (Graham
Neubig; CC BY-SA 3.0). XL-WA's development sets (Martelli et al. 2023) chose the settings and the threshold, and trained
no weights. It follows its gold in leaving some function words unaligned."""


def with_distractions(gold, generator):
    """Pairs where one side says more, or something else, so that the model learns to leave text unaligned."""
    short = [row for row in gold if len(row["source"]) < 16]
    for row in generator.sample(gold, len(gold) // 12):
        other, side = generator.choice(short), generator.randrange(2)
        name = ("source", "target")[side]
        if generator.random() < 0.2:
            yield {**row, name: other[name], "sure": [], "possible": []}
        elif generator.random() < 0.6:
            yield {**row, name: row[name] + other[name]}
        else:
            shift = [len(other[name]) * (at == side) for at in range(2)]
            moved = {kind: [[a + shift[0], b + shift[1]] for a, b in row[kind]] for kind in ("sure", "possible")}
            yield {**row, name: other[name] + row[name], **moved}


def main(name, gold_folder, output):
    settings, generator = MODELS[name], random.Random(0)
    czech, japanese = (list(load_gold(gold_folder / file)) for file in ("en-cs.train.tsv", "ja-en.dev.tsv"))
    rows = [
        *czech,
        *japanese * JAPANESE_COPIES,
        *with_distractions(czech, generator),
        *with_distractions(japanese, generator),
    ]
    trained = train_classifier(
        rows,
        [adapt_encoder("sentence-transformers/LaBSE", settings["layers"], czech + japanese)],
        shape=settings["shape"],
        word_scripts=["Hiragana", "Katakana"],
        epochs=settings["epochs"],
        weight_decay=0.2,
    )
    development = [row for path in sorted(gold_folder.glob("en-*.dev.tsv")) for row in load_gold(path)]
    matrices = [alignment.matrix for alignment in trained.align_pairs(development)]

    def result(threshold):
        return score([zip(*(matrix > threshold).nonzero()) for matrix in matrices], development)

    threshold = min((0.25, 0.3, 0.35, 0.4, 0.45, 0.5), key=lambda value: result(value)["aer"])
    aligner = Aligner(trained.model, threshold=threshold)
    aligner.settings.training = {
        "data": "Czech-English Manual Word Alignment (Mareček) and KFTT's alignments (Neubig)",
        "pairs": len(czech) + len(japanese),
        "recipe": f"training/train_default.py {name}",
        "license": "cc-by-sa-4.0",
        "notes": " ".join(NOTES.split()),
        "results": [{"data": "XL-WA dev (bg, es, it, nl), which set the threshold", **result(threshold)}],
    }
    aligner.save_pretrained(output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=MODELS)
    parser.add_argument("gold", type=Path)
    parser.add_argument("-o", "--output", type=Path)
    arguments = parser.parse_args()
    folder = arguments.output or Path(__file__).parent.parent / "hf_foresight" / "pretrained" / arguments.name
    raise SystemExit(report_errors(lambda: main(arguments.name, arguments.gold, folder)))

"""The experiments of the target-foresight talk. Name rows to train and measure only those; `figures` draws.

A row is trained by training/talk/ROW.yaml unless runs/talk/ROW exists. Run it from the repository's root.
"""

import sys
from pathlib import Path

import numpy as np
import sacrebleu
import torch
from common import (
    EUROPARL,
    ROOT,
    bitext_pairs,
    gold,
    header,
    row,
)
from matplotlib import pyplot

from hf_foresight import Aligner, Recipe, score, train_foresight, train_hmm

ROWS = ["attention", "guided", "raw-foresight", "noisy-foresight", "frozen-foresight", "guided-foresight"]
ROWS += ["guided-by-foresight", "iwslt-attention", "iwslt-guided"]
IMAGES = ROOT / "docs" / "images"
EXAMPLE = ("wir müssen heute über diesen bericht abstimmen .", "we must vote on this report today .")


def trained(name):
    recipe = Recipe.from_yaml(ROOT / "training" / "talk" / f"{name}.yaml")
    for needed in (recipe.init, recipe.teacher):
        if str(needed).startswith("runs/talk/"):
            trained(Path(needed).name)
    return Aligner.from_pretrained(recipe.output) if Path(recipe.output).exists() else train_foresight(recipe)


def alignment_scores(aligner):
    """AER; SAER of the attention; and SAER of the links, with each target word's normalised."""
    rows = gold("de-en.test")
    results = list(aligner.align_pairs(rows))
    links, hard = [item.links for item in results], [np.zeros_like(item.matrix) for item in results]
    for matrix, pair_links in zip(hard, links):
        matrix[tuple(np.array(pair_links, int).reshape(-1, 2).T)] = 1
    soft = score(links, rows, [item.matrix for item in results])
    return 100 * soft["aer"], 100 * soft["saer"], 100 * score(links, rows, hard, normalize=True)["saer"]


def bleu(name, aligner, beams):
    """German to English, lowercased: the sentences of de-en.test, or the first 500 of IWSLT's test set."""
    pairs = (
        bitext_pairs("de-en.iwslt.test.*")[:500]
        if "iwslt" in name
        else [(row["source"], row["target"]) for row in gold("de-en.test")]
    )
    words = aligner.model.network.translate([source for source, _ in pairs], num_beams=beams)
    references = [" ".join(target) for _, target in pairs]
    return sacrebleu.corpus_bleu(
        list(map(" ".join, words)), [references], lowercase=True, tokenize="none", force=True
    ).score


def measure_row(name):
    aligner = trained(name)
    network = aligner.model.network
    with torch.no_grad():
        loss = network(
            **network.tokenizer([(row["source"], row["target"]) for row in gold("de-en.test")[:100]], labels=True)
        )
    scores = [bleu(name, aligner, beams) for beams in (1, 5)] if network.config.foresight == "none" else ["", ""]
    row(name, *alignment_scores(aligner), f"{loss.translation_loss:.2f}", *scores)


def figures():
    (IMAGES / "cheating.svg").write_text(trained("raw-foresight").align(*EXAMPLE)._repr_svg_(), "utf-8")
    figure, panels = pyplot.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
    noises = [0, 0.1, 0.2, 0.4, 0.8, 1.6]
    for panel, name, title in zip(panels, ("guided", "iwslt-guided"), ("Europarl", "IWSLT")):
        curves = []
        for noise in noises:
            torch.manual_seed(0)
            aligner = trained(name)
            for key, weight in aligner.model.network.named_parameters():
                if ".attention." in key:
                    weight.data = weight.data + noise * weight.data.std() * torch.randn_like(weight)
            curves.append([bleu(name, aligner, 1), *alignment_scores(aligner)[:2]])
            row(title, str(noise), *curves[-1])
        panel.plot(noises, np.array(curves)[:, 1:], marker="o", label=["AER", "SAER"])
        panel.set(title=title, xlabel="noise / deviation of the parameters", ylabel="AER, SAER (%)")
        right = panel.twinx()
        right.plot(noises, np.array(curves)[:, 0], "ks--", label="BLEU")
        right.set(ylabel="BLEU", ylim=0)
    figure.legend(
        *(one + other for one, other in zip(panel.get_legend_handles_labels(), right.get_legend_handles_labels())),
        loc="outside right",
    )
    figure.savefig(IMAGES / "noise.png", dpi=100)


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    header("Row", "AER", "SAER", "SAER, hard and normalised", "Translation loss", "BLEU, greedy", "BLEU, beam 5")
    for name in sys.argv[1:] or ["hmm", *ROWS, "figures"]:
        if name == "hmm":
            row(name, *alignment_scores(train_hmm(bitext_pairs(EUROPARL))), "", "", "")
        elif name == "figures":
            figures()
        else:
            measure_row(name)

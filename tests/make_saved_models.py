"""Write tests/saved/format-N, once, when format version N is released: python tests/make_saved_models.py"""

import json
from pathlib import Path

import torch
from toy import make_gold

from hf_foresight import Aligner, ForesightConfig, ForesightModel, ForesightTokenizer, train_classifier, train_hmm
from hf_foresight.foresight.predictor import ForesightPredictor
from hf_foresight.model import FORMAT_VERSION

if __name__ == "__main__":
    folder, rows = Path(__file__).parent / "saved" / f"format-{FORMAT_VERSION}", make_gold(30)
    torch.manual_seed(0)
    tokenizer = ForesightTokenizer.train([(row["source"], row["target"]) for row in rows], subwords=280)
    config = ForesightConfig(embedding_size=6, hidden_size=4, decoder_size=3, attention_size=3, context_size=2)
    foresight = Aligner(ForesightPredictor(ForesightModel(config, tokenizer)))
    classifier = train_classifier(rows, [train_hmm(rows), foresight], shape={"channels": 4, "depth": 1}, least_steps=30)
    pair = {"source": ["Éva's", *rows[0]["source"]], "target": [*rows[0]["target"], "„eva“"]}
    classifier.save_pretrained(folder / "classifier")  # its subfolders are the other kinds
    (folder / "classifier" / "README.md").unlink()
    matrices = {
        str(path.parent.relative_to(folder)): Aligner.from_pretrained(path.parent).align(*pair.values()).matrix
        for path in folder.rglob("config.json")
    }
    expected = {name: matrix.astype(float).round(4).tolist() for name, matrix in matrices.items()}
    (folder / "expected.json").write_text(json.dumps({**pair, "matrices": expected}) + "\n")

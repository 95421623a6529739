import json
import re
import shutil
import threading

import pytest
from conftest import SMALL_MODEL, python
from huggingface_hub import ModelCard
from stand_in_hub import StandInHub

from hf_foresight import Aligner

SCRIPT = """
import re, sys, transformers
from huggingface_hub import hf_hub_download
from hf_foresight import Aligner, Recipe, train_foresight
from hf_foresight.cli import main

corpus, scratch, *folders = sys.argv[1:]
pair = open(corpus).readline().split("|||")
for number, folder in enumerate(folders):
    repo, local = f"someone/model-{number}", Aligner.from_pretrained(folder)
    local.push_to_hub(repo) if number % 2 else main(["push", folder, repo])
    links = local.align(*pair).links
    assert Aligner.from_pretrained(repo).align(*pair).links == links
    assert transformers.pipeline("word-alignment", model=repo)(*pair)["links"] == links
    exec(re.search("```python(.*?)```", open(hf_hub_download(repo, "README.md")).read(), re.S)[1])

trainer = {"push_to_hub": True, "hub_model_id": "someone/running", "save_steps": 2}
train_foresight(Recipe(corpus, scratch, teacher="hmm", max_steps=4, model=SIZES, trainer=trainer))
for commit in (1, 2, 3):
    assert Aligner.from_pretrained("someone/running", revision=f"{commit:040x}").align(*pair).matrix.size
assert main(["align", corpus, "--model", "someone/missing"]) == 1
"""


@pytest.fixture
def hub():
    with StandInHub() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_every_kind_of_model_makes_the_round_trip(hub, toy, hmm, foresight, encoder, classifier, tmp_path):
    private = shutil.copytree(hmm, tmp_path / "hmm")
    (private / "private.json").write_text("{}")
    env = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "home"), "HF_TOKEN": "stand-in"}
    python(
        "-c",
        SCRIPT.replace("SIZES", repr(SMALL_MODEL)),
        toy / "train.txt",
        tmp_path / "run",
        private,
        encoder,
        foresight,
        classifier,
        env=env,
    )
    names = {name.rpartition("/")[2] for commits in hub.commits.values() for name in commits[-1]}
    assert names == {"README.md", "config.json", "model.safetensors", "tokenizer.json", "words.json"}
    card = ModelCard(hub.commits["someone/model-2"][-1]["README.md"].decode())
    measured = json.loads((foresight / "config.json").read_text())["training"]["results"][0]["aer"]
    assert card.data.language == ["de", "en"] and card.data.eval_results[0].metric_value == round(measured, 4)


def test_a_card_keeps_text_as_text_and_the_users_own_card_stays(hmm, tmp_path):
    aligner = Aligner.from_pretrained(hmm)
    aligner.settings.training["data"] = "a|b <script>"
    aligner.save_pretrained(tmp_path)
    assert re.search(r"\| data \| a\\\|b \\<script\\> \|", (tmp_path / "README.md").read_text())
    (tmp_path / "README.md").write_text("mine")
    aligner.save_pretrained(tmp_path)
    assert (tmp_path / "README.md").read_text() == "mine"

"""Run the snippets of the README, the docs and the model cards. Those marked `console` install or test, as CI does."""

import functools
import re
import shlex
import threading

import huggingface_hub
import pytest
from conftest import ROOT, python
from stand_in_hub import StandInHub

from hf_foresight import hub

PATTERNS = (
    "README.md",
    "docs/*.md",
    "model_cards/*/README.md",
    "hf_foresight/pretrained/*/README.md",
    "evaluation/aer/README.md",
)


@pytest.mark.parametrize(
    "page", [str(path.relative_to(ROOT)) for pattern in PATTERNS for path in sorted(ROOT.glob(pattern))]
)
def test_snippets_run_and_links_lead_somewhere(page, default, cli, tmp_path, monkeypatch):
    text = (ROOT / page).read_text("utf-8")
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert ((ROOT / page).parent / target).exists(), target
    for name in ("docs", "evaluation", "model_cards", "training"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    with StandInHub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(hub, "HfApi", lambda token: huggingface_hub.HfApi(server.url, token="stand-in"))
        for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.S):
            if language == "python":
                exec(code, {})
                continue
            for program, *arguments in map(functools.partial(shlex.split, comments=True), code.splitlines()):
                if program == "hf-foresight":
                    cli(*arguments)
                else:
                    assert [program, arguments[0]] == ["accelerate", "launch"]
                    python(
                        "-m",
                        "accelerate.commands.launch",
                        *arguments[1:],
                        env={"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"},
                    )
        server.shutdown()

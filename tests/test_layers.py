import ast
import inspect

from conftest import ROOT

import hf_foresight

PACKAGE = ROOT / "hf_foresight"
# From the bottom up. A module may import from earlier groups, and from its own package.
LAYERS = """
errors names threads batching compiled auto_config registration plot
simd words ranks scoring devices evidence
alignment lattice matrices progress spelling
symmetrize placeholders page offsets json_lines
formats model
card folders
hub
hmm encoder classifier
foresight
aligner loaders
renderers languages
corpus subwords columns
phrases projection recipes auto_model metric
pipeline cli
__main__
"""
ORDER = {
    name: (depth, at) for depth, line in enumerate(LAYERS.strip().splitlines()) for at, name in enumerate(line.split())
}
MODELS = {"hmm", "encoder", "classifier", "foresight"}


def imports():
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts) and parts != ("__init__",):
                names = [node.module.split(".")[0]] if node.module else [alias.name for alias in node.names]
                yield from ((parts[0], name) for name in names if name != "__version__")


def test_imports_go_downward():
    assert [(user, used) for user, used in imports() if ORDER[used] > ORDER[user]] == []


def test_no_model_imports_another():
    assert {(user, used) for user, used in imports() if {user, used} <= MODELS} == {("foresight", "encoder")}


def test_late_imports_leave_public_signatures_readable():
    for function in filter(inspect.isfunction, (getattr(hf_foresight, name) for name in hf_foresight.__all__)):
        assert inspect.signature(function).parameters

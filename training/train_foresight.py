"""Train a foresight model from a recipe, in one process or many.

accelerate launch training/train_foresight.py training/foresight.yaml train=corpus.txt trainer.learning_rate=3e-3
"""

import sys

from hf_foresight import Recipe, train_foresight
from hf_foresight.cli import report_errors

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] in ("-h", "--help"):
        sys.exit(__doc__)
    sys.exit(report_errors(lambda: train_foresight(Recipe.from_yaml(sys.argv[1], sys.argv[2:]))))

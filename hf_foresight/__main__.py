"""`python -m hf_foresight`, the form that `accelerate launch -m` needs."""

import sys

from .cli import main

sys.exit(main())

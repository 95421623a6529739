"""Names and limits that every layer shares. This imports nothing, so `--help` starts at once."""

MAX_WORDS = 4096  # on either side of a pair, for every model

# The ways to merge two directions. `intersect` is atools's name for `intersection`.
HEURISTICS = ("intersection", "intersect", "union", "grow-diag", "grow-diag-final", "grow-diag-final-and", "refined")
METHODS = ("threshold", "forward", "reverse", *HEURISTICS)
FORMATS = ("pipes", "tsv", "csv", "jsonl", "parquet", "tmx", "xliff", "iwslt", "conll")
HMM_VARIANTS = ("default", "model1", "posterior", "nbest", "bijective", "symmetric")
SPREADSHEETS = (".xlsx", ".xls", ".ods")  # neither read nor written

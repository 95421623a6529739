# Attention with guided alignment on IWSLT.
extends: iwslt-attention.yaml
teacher: hmm
output: runs/talk/iwslt-guided

# Attention with guided alignment, from the HMM's links.
extends: attention.yaml
teacher: hmm
output: runs/talk/guided

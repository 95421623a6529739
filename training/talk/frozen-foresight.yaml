# Foresight added to the trained plain model, with its encoder and decoder frozen.
extends: raw-foresight.yaml
init: runs/talk/attention
freeze_encoder: true
freeze_decoder: true
max_steps: 600
output: runs/talk/frozen-foresight

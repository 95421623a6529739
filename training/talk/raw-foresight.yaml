# Foresight without a guide, which cheats: it passes the target word on through the attention weights.
extends: attention.yaml
model: { foresight: word }
output: runs/talk/raw-foresight

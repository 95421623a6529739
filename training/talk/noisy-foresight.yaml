# Foresight with noise on the attention energies, meant to spoil the cheating.
extends: raw-foresight.yaml
model: { attention_noise: 1.0 }
output: runs/talk/noisy-foresight

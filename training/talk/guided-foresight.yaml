# Foresight with guided alignment: the talk's best system.
extends: guided.yaml
model: { foresight: word }
output: runs/talk/guided-foresight

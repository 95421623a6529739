# Attention, guided by the links of the guided foresight model.
extends: attention.yaml
teacher: runs/talk/guided-foresight
output: runs/talk/guided-by-foresight

# The default model, as `hf-foresight train foresight` trains it. docs/foresight.md describes every key.
train: ../shared/data/bitext/de-en.europarl.40k.txt.gz
source_lang: de
target_lang: en
output: runs/foresight
max_minutes: 20

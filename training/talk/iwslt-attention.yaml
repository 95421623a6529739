# Plain attention on IWSLT.
extends: attention.yaml
train: [../shared/data/bitext/de-en.iwslt.train.txt.gz, ../shared/data/bitext/de-en.iwslt.valid.txt.gz]
output: runs/talk/iwslt-attention

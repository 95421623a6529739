# Plain attention, at a size that one core trains in minutes. The other rows of the talk extend this one.
train: ../shared/data/bitext/de-en.europarl.40k.txt.gz
source_lang: de
target_lang: en
exclude: [../shared/data/gold/de-en.test.tsv]
max_words: 25
teacher: none
hard_guides: true
tokenizer: { max_words: 4000, min_count: 2, subwords: 0 }
model:
  talk: true
  foresight: none
  embedding_size: 64
  hidden_size: 48
  decoder_size: 96
  attention_size: 48
max_steps: 1500
trainer: { per_device_train_batch_size: 48, learning_rate: 1e-2, weight_decay: 0.01 }
output: runs/talk/attention

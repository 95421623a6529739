# Target foresight with guided alignment at the size of Peter, Nix and Ney (2017). It needs a GPU and days.
# The talk gives no embedding size, batch size, optimiser or loss weights; those are our choices.
train: Helsinki-NLP/europarl
dataset: { name: de-en }
segment: true
source_lang: de
target_lang: en
max_words: 80
teacher: hmm
hard_guides: true
tokenizer: { max_words: 30000, min_count: 1, subwords: 0 }
model: { talk: true }
max_steps: 250000
trainer: { per_device_train_batch_size: 80, learning_rate: 5e-4, weight_decay: 0.0, eval_steps: 10000 }
output: runs/talk/full-size

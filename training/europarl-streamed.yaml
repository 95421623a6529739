# All of Europarl from the Hub, streamed, with the default model as the teacher. For one GPU or several.
train: Helsinki-NLP/europarl
dataset: { name: de-en }
streaming: true
segment: true
source_lang: de
target_lang: en
teacher: default
embeddings: sentence-transformers/LaBSE
output: runs/europarl-streamed
max_steps: 30000
compile_steps: inductor
model: { embedding_size: 256, hidden_size: 128 }
trainer: { per_device_train_batch_size: 128, learning_rate: 3e-3, bf16: true }

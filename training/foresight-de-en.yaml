# The released checkpoint, model_cards/foresight-de-en.
train: ../shared/data/bitext/de-en.europarl.40k.txt.gz
source_lang: de
target_lang: en
test_gold: [../shared/data/gold/de-en.test.tsv]
teacher: default
embeddings: sentence-transformers/LaBSE
tokenizer: { min_count: 5 }
model: { embedding_size: 160 }
max_steps: 5000
half_precision: true
output: model_cards/foresight-de-en
license: cc-by-sa-4.0
notes: >-
  Trained on 40,000 pairs of Europarl (Koehn 2005), model-labelled by hf_foresight's default model, whose card names
  the gold behind it. No German-English gold was used in training or in choosing settings. The sub-word vectors are
  LaBSE's (Feng et al. 2022, Apache-2.0), cut to the corpus and reduced. It takes cased and raw text, and knows the
  language of parliament best. The test set is RWTH Aachen's (Vilar, Popović and Ney 2006).

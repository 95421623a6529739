"""Alignment from a pretrained multilingual encoder, with no training."""

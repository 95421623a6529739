"""Discriminative matrices: a classifier reads other models and link files, and writes a better matrix."""

"""Phrase tables and dictionaries from weighted matrices. Hard links are the case of weights 0 and 1."""

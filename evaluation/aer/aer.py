"""Alignment error rate, for `evaluate.load`. The implementation is in the hf_foresight package."""

from hf_foresight.metric import Aer

__all__ = ["Aer"]

"""Carry spans, labels and inline tags over to a translation."""

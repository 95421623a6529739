"""Whole training runs, from files to a saved model."""

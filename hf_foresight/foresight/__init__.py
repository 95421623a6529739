"""The GRU attention model with target foresight."""

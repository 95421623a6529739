"""The statistical aligner: Model 1, then an HMM, both directions trained by agreement. It never imports torch."""

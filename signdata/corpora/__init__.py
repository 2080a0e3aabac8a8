"""Corpus readers, and the engine that turns their downloads into data sets."""

"""Experiments on the real text of PHOENIX-2014T; docs/experiments.md reports them."""

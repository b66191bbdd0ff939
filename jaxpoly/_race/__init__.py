"""Optimiser races. `run` sets the `optimizers` on the `cells`, and `result` scores their paths."""

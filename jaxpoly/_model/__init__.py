"""A fitted model: its curve, and what can be said of it."""

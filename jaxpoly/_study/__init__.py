"""Bias-variance studies, in the order that data flows.

`api` checks the arguments. `sources` supplies data sets. `measure` fixes the basis and the measure
of error. `run` gets the moments of the fits from `exact`, or from `simulate` a `chunk` at a time.
`error_bars` turns those into scores, and `result` labels them.
"""

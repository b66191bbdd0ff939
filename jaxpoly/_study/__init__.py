"""Bias-variance studies: a source of data sets, an estimator and a measure of error.

`api` checks the arguments. `sources` supplies data sets, drawn from `distributions` as `sampling`
chooses. `measure` fixes the test points. `simulate` streams the data sets through one of the
`estimators`, keeping only a `tally`. `error_bars` turns tallies into scores, `run` marks the cells,
and `result` labels them.
"""

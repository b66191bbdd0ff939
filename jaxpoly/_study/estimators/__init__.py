"""What a study fits to each data set.

`linear` is ridge regression, whose fits are held as coefficients. The others are `pointwise`: all
that is known of them is their predictions.
"""

"""The everyday calls that fit one data set, or many series."""

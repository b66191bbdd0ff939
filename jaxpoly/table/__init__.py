"""Read users' data files as columns of numbers and dates, and write results as CSV.

`text` and `workbook` split a file into `cells`. `layout` finds the data's shape and their header,
`rows` and `totals` decide which rows belong, and `columns` and `values` turn cells into numbers.
"""

from .reader import Table, read_table
from .writer import write_csv

__all__ = ["Table", "read_table", "write_csv"]

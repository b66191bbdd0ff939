"""Read users' data files as columns of numbers and dates, and write results as CSV.

`text` and `workbook` split a file into `cells`. `layout` finds the header and the first row of
data, `rows` and `totals` decide which of the rest belong, and `columns` turns cells into values.
"""

from .reader import Table, read_table
from .writer import write_csv

__all__ = ["Table", "read_table", "write_csv"]

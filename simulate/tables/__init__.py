"""From a user's file or DataFrame to examples. It knows the columns' `roles`, and of no spec.

`reading` gives a `Dataset`: `delimited` and `workbooks` make a sheet of cells, `header` finds the
table among them, and those of `parquet` are named already. `checks` then refuses what cannot be
learnt from, and `selection` makes the examples. Each raises ValueError, with the row and the cause.
"""

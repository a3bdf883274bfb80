"""The one reader of users' tables, for data and for centres.

`delimited` and `workbooks` give a sheet of cells, and `header` finds the table among them. Those of
`parquet` are named already. Each raises ValueError, with the line and the cause.
"""

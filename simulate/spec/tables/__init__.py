"""The one reader of users' tables, for data and for centres.

    reading    files, workbooks and frames, by way of:
    delimited  from text to cells
    header     which of the cells are the table
    numbers    from those to floats

Each raises ValueError, with the line and the cause. No row or column of values is ever left out.
"""

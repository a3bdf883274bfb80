"""Pilots: how each observable is distributed over training sets, found apart from a run's own sets.

The runs that look calm are those that missed the outlier, so a run is a poor witness of its own
error bars. A pilot solves many other sets, which are the same for every seed:

    plain sets      as a run would draw them
    deep sets       ever rarer ones with a large error, by `splitting`
    extreme sets    for a table: those that hold, or leave out, one of its extreme rows
"""

"""What can be said of a result."""

from enum import IntEnum


class Status(IntEnum):
    """Tables hold the lower-case names. Where several apply, the last one here is given."""

    OK = 0
    HEAVY_TAIL = 1
    UNMIXED = 2
    DIVERGED = 3
    ILL_CONDITIONED = 4
    IMPROPER = 5


STATUSES = [status.name.lower() for status in Status]

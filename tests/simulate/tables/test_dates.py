"""A time is read as people mean it, or refused."""

import pandas as pd
import pytest

from simulate.tables.dates import as_dates


def read(text):
    return as_dates(pd.Series([text], dtype="str"), day_first=None, row_word="line")[0]


@pytest.mark.parametrize(
    ("text", "in_utc"),
    [
        ("2020-01-31 10:00+01:00", "2020-01-31 09:00"),
        ("2020-01-31 10:00 GMT+1", "2020-01-31 09:00"),
        ("2020-01-31 10:00 CET+1", "2020-01-31 09:00"),
        ("2020-01-31 10:00:00 UTC-05:30", "2020-01-31 15:30"),
        ("Fri Jan 31 2020 10:00:00 GMT+0100", "2020-01-31 09:00"),
        ("1/31/2020 10:00 PM GMT+2", "2020-01-31 20:00"),
        ("2020-01-31 10:00 GMT", "2020-01-31 10:00"),
        ("25Jan2020", "2020-01-25"),
        ("25-JAN-2020", "2020-01-25"),
    ],
)
def test_a_time_is_the_moment_that_was_meant(text, in_utc):
    assert read(text) == pd.Timestamp(in_utc, tz="UTC")


def test_a_zone_that_has_only_its_name_is_refused():
    with pytest.raises(ValueError, match="Any zone must be UTC or an offset"):
        read("2020-01-31 10:00 EST")

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kshot.errors import KshotError
from kshot.loading.times import moments


def read(cells):
    return list(moments({f"line {number}": cell for number, cell in enumerate(cells, 1)}).values())


@pytest.mark.parametrize(
    "cells",
    [
        ["9", "10", "1e3"],
        ["2023-12", "2024-01-02", "2024-02-01 09:00", "2024-02-01T10:00:00Z"],
        ["2024-03-01T12:00+05:00", "2024-03-01T08:00Z", "2024-03-01 09:00"],
        ["31.12.2023", "02.01.2024", "2024-01-03", "01.02.2024"],
        ["12/31/23 9:05 AM", "12/31/23 1:00 PM", "1/2/24", "2/1/24"],
        ["9 Nov 2023", "Dec 1, 2023", "Tue Apr 02 22:10:47 +0000 2024"],
    ],
)
def test_times_sort_as_times_and_not_as_text(cells):
    found = read(cells)
    assert found == sorted(set(found))


@given(
    st.lists(st.datetimes(datetime(1990, 1, 1), datetime(2040, 1, 1)), max_size=6),
    st.sampled_from(["%Y-%m-%dT", "%Y/%m/%d ", "%d/%m/%Y ", "%m/%d/%Y ", "%d.%m.%y ", "%d %b %Y ", "%B %d, %Y "]),
)
def test_a_column_in_one_usual_form_gives_the_times_that_were_written(times, form):
    times = [time.replace(microsecond=0, tzinfo=UTC) for time in [datetime(2024, 1, 31), *times]]
    assert read(time.strftime(form + "%H:%M:%S") for time in times) == [time.timestamp() for time in times]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "01/02/2024"], "line 2: '01/02/2024' may have the day or the month first"),
        (["13/01/2024", "01/13/2024"], "line 1 has the day first, and line 2 the month"),
        (["24-03-01"], "may have the day or the year first"),
        (["2024-01-01", ""], "line 2: the time is empty"),
        (["2024-01-01", "soon"], "line 2: 'soon' is not a time"),
        (["2024-01-01", "March 3"], "line 2"),
        (["2024-01-01", "2024-01-02", "45352"], "line 3"),
        (["2024-01-01", "2024-02-30"], "line 2"),
        (["1", "2", "nan"], "line 3"),
    ],
)
def test_what_is_no_time_or_is_ambiguous_is_refused_with_its_line(cells, message):
    with pytest.raises(KshotError, match=message):
        read(cells)


def test_months_with_a_full_stop_are_not_decimals():
    assert read(["10.2023", "12.2023", "1.2024", "07.2024"]) == [
        datetime(*month, 1, tzinfo=UTC).timestamp() for month in ((2023, 10), (2023, 12), (2024, 1), (2024, 7))
    ]


@pytest.mark.parametrize(
    "cells",
    [
        ["28.01", "03.02"],
        ["28.1", "3.11"],
        ["10.23", "07.24"],
        ["10.202", "7.2021"],
        ["2023.9", "2023.10"],
        ["28012024", "03022024"],
        ["102023", "072024"],
    ],
)
def test_numbers_that_may_be_dates_are_refused_unless_they_are_said_to_be_numbers(cells):
    with pytest.raises(KshotError, match=r"line 1: .* or plain numbers.* --decimal-times|`--decimal-times`"):
        read(cells)
    assert list(moments(dict(enumerate(cells)), decimal=True).values()) == [*map(float, cells)]


@pytest.mark.parametrize("cells", [["20231231", "20240101"], ["2023.09", "2023.10"], ["0.5", "45352.75"], ["1", "2"]])
def test_numbers_that_sort_the_same_either_way_are_read(cells):
    assert read(cells) == [*map(float, cells)]

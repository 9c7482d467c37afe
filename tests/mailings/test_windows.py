from datetime import UTC, datetime, time, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mailings.windows import SendWindow, zone_named

CLOCK_CHANGES = [
    ("Europe/Berlin", "2027-03-28T01:00Z"),
    ("Europe/Berlin", "2027-10-31T01:00Z"),
    ("America/Santiago", "2027-04-04T03:00Z"),  # At midnight.
    ("America/Santiago", "2027-09-05T04:00Z"),
    ("Australia/Lord_Howe", "2027-04-03T15:00Z"),  # By half an hour.
    ("Pacific/Apia", "2011-12-30T10:00Z"),  # By a whole day.
]
CLOCKS = st.builds(time, st.sampled_from([0, 1, 2, 3, 9, 23]), st.sampled_from([0, 15, 30, 45]))


@pytest.mark.parametrize(
    ("window", "zone", "now", "opening", "closing"),
    [
        ("08:00-22:00", "Asia/Calcutta", "2027-01-15T23:00+05:30", "2027-01-16T02:30Z", "2027-01-16T16:30Z"),
        ("08:00-22:00", "UTC", "2027-01-15T08:00Z", "2027-01-15T08:00Z", "2027-01-15T22:00Z"),
        ("08:00-22:00", "UTC", "2027-01-15T22:00Z", "2027-01-16T08:00Z", "2027-01-16T22:00Z"),
        ("22:00-06:00", "UTC", "2027-01-15T03:00Z", "2027-01-14T22:00Z", "2027-01-15T06:00Z"),
        ("02:30-09:00", "Europe/Berlin", "2027-03-28T00:00Z", "2027-03-28T03:00+02:00", "2027-03-28T09:00+02:00"),
        ("02:10-02:20", "Europe/Berlin", "2027-03-28T00:00Z", "2027-03-29T02:10+02:00", "2027-03-29T02:20+02:00"),
    ],
)
def test_the_span_is_the_open_window_or_else_the_next(window, zone, now, opening, closing):
    span = SendWindow.from_text(window).span(datetime.fromisoformat(now), zone_named(zone))
    assert span == (datetime.fromisoformat(opening), datetime.fromisoformat(closing))
    assert {moment.tzinfo for moment in span} == {UTC}


@settings(max_examples=400)
@given(st.sampled_from(CLOCK_CHANGES), st.lists(CLOCKS, min_size=2, max_size=2, unique=True), st.integers(-1800, 300))
def test_across_clock_changes_a_window_is_open_exactly_while_the_local_clock_is_inside_it(change, clocks, minutes):
    zone, now = zone_named(change[0]), datetime.fromisoformat(change[1]) + timedelta(minutes=minutes)
    start, end = clocks

    def inside(moment):
        clock = moment.astimezone(zone).time()
        return start <= clock < end if start < end else not end <= clock < start

    opening, closing = SendWindow(start, end).span(now, zone)
    assert now < closing
    assert not inside(opening - timedelta(seconds=1))
    assert not inside(closing)
    moment = min(now, opening)
    while moment < closing:
        assert inside(moment) == (moment >= opening)
        moment += timedelta(minutes=5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("09:00", "hyphen"),
        ("09:00-09:00", "differ"),
        ("9-21", "start"),
        ("09:00-24:00", "end"),
        ("09:60-10:00", "start"),
    ],
)
def test_a_bad_window_is_refused_with_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        SendWindow.from_text(text)


@pytest.mark.parametrize("name", ["Not/AZone", "", "Europe", "../../etc/passwd", "a\0b", "localtime", "x" * 5000])
def test_an_unknown_zone_is_none(name):
    assert zone_named(name) is None

from contextlib import suppress
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate import GateError
from gate.checks import values
from gate.checks.schedule import SHORTEST, schedule
from gate.wording import spoken

MOMENTS = st.floats(1.7e9, 2.2e9)
ZONES = st.sampled_from(["UTC", "Europe/London", "America/Santiago", "Australia/Lord_Howe"]).map(ZoneInfo)
PARTS = st.sampled_from([(size, word) for size, words in values.UNITS.items() for word in words])
FIELDS = st.sampled_from(
    [
        "*",
        "0",
        "1",
        "2",
        "7",
        "29",
        "31",
        "*/7",
        "1-5",
        "5-1",
        "1,3",
        "*/0",
        "L",
        "LW",
        "5L",
        "1#5",
        "feb",
        "mon",
        "²",
    ]
)
SCRAPS = st.sampled_from([*"0159.,-*/ :@٣", "m", "h", "ms", "and", "every ", "inf", "1e9", "daily", "manual"])


@given(
    st.lists(st.tuples(st.integers(0, 150), PARTS), min_size=1, max_size=3),
    st.sampled_from(["", " "]),
    st.booleans(),
)
def test_a_duration_is_the_sum_of_its_parts_however_it_is_spelt(parts, gap, shouted):
    text = gap.join(f"{amount}{gap}{word}" for amount, (_, word) in parts)
    seconds = sum(amount * size for amount, (size, _) in parts)
    assert values.duration(text.upper() if shouted else text) == pytest.approx(seconds)


@given(st.floats(SHORTEST, values.LONGEST))
def test_a_spoken_duration_reads_back_as_nearly_itself(seconds):
    assert values.duration(spoken(seconds)) == pytest.approx(seconds, rel=0.05, abs=0.051)


@pytest.mark.parametrize(
    "text", ["30", "0", "0s", "-5m", "1,5h", "1h30", "1e3s", "5 months", "11000d", "* * *", "0 0 30 2 *"]
)
def test_a_schedule_that_could_be_misread_is_refused(text):
    with pytest.raises(GateError):
        schedule(text)


@given(
    st.lists(SCRAPS, max_size=8).map("".join) | st.lists(FIELDS, min_size=4, max_size=7).map(" ".join),
    MOMENTS,
    ZONES,
)
def test_any_text_is_refused_or_is_a_schedule_that_moves_forward(text, now, zone):
    with suppress(GateError):
        every = schedule(text)
        if (due := every.first(now, zone)) is None:
            assert str(every) == "manual"
        else:
            assert now <= due < every.after(due, due, zone)


@given(st.floats(SHORTEST, 1e7), MOMENTS, st.floats(0, 1e7))
def test_an_interval_never_drifts_and_catches_up_once(seconds, due, late):
    every = schedule(f"{seconds:.3f}s")
    following = every.after(due, due + late, None)
    assert 0 < following - (due + late) <= every.seconds + 1e-3
    slots = (following - due) / every.seconds
    assert slots == pytest.approx(round(slots), abs=1e-3)

import numpy as np
import pytest

from firedamp.errors import UserError
from firedamp_trainer.history import History, read_history
from firedamp_trainer.history.quality.flags import flags, likely_codes
from rig.needs import real_data

DAY = 144  # rows, ten minutes apart


def gas(days=10):
    return np.random.default_rng(0).normal(0.4, 0.05, days * DAY).round(2)


def history(**columns):
    return History(600.0 * np.arange(len(next(iter(columns.values())))), columns, 600.0)


def flagged(history):
    return list(flags(history))


def test_a_sound_history_raises_no_flag():
    assert flagged(history(ch4=gas())) == []


def test_gaps_are_counted_and_the_longest_is_located():
    keep = np.ones(10 * DAY + 1, bool)
    keep[10:12] = keep[DAY + 1 : 2 * DAY] = False
    [text] = flagged(history(ch4=np.append(gas(), 0.4)).rows(keep))
    assert text == "2 gaps, 10.1% of the time; the longest is 24 h from 1970-01-02T00:00:00Z"


def test_a_stuck_sensor_is_flagged():
    values = gas()
    values[DAY : 3 * DAY + 1] = 0.7
    [text] = flagged(history(ch4=values))
    assert "2 days at 0.7 from 1970-01-02" in text


@pytest.mark.parametrize("codes", [[-200], [9999], [-1] * 3, [-127, 65535], [-999, -200]])
def test_likely_codes_are_found(codes):
    assert set(likely_codes(np.append(gas(), codes))) == set(codes)


def test_an_outburst_a_frost_and_a_calm_zero_are_no_codes():
    assert likely_codes(np.append(gas(), [4.0] * 5 + [0.0] * 50)) == []
    assert likely_codes(np.append(40 * gas() - 14, [-6.0] * 5)) == []


def joined(corners, digits):
    """Readings in those rows, with straight lines between them."""
    readings = 0.5 + np.random.default_rng(0).normal(0, 0.04, len(corners)).cumsum().round(2)
    return np.interp(np.arange(10 * DAY), corners, readings).round(digits)


UNEVEN = np.random.default_rng(1).integers(3, 20, 200).cumsum()


@pytest.mark.parametrize(
    ("corners", "digits"),
    [(np.arange(3, 1500, every), digits) for every in (2, 10, 30) for digits in (2, 3, 12)]
    + [(UNEVEN, 3), (UNEVEN, 12), (np.arange(0, 1500, 7.3), 3)],
)
def test_readings_that_were_joined_by_lines_are_flagged(corners, digits):
    [text] = flagged(history(ch4=gas(), air=joined(corners, digits)))
    assert text.startswith("'air' looks interpolated")


ROWS, SHOCKS = np.arange(10 * DAY), np.random.default_rng(2).normal(size=10 * DAY + 60)


@pytest.mark.parametrize("digits", [1, 2, 3, 12])
@pytest.mark.parametrize(
    "values",
    [
        np.sin(2 * np.pi * ROWS / DAY),
        np.exp(ROWS / 500),
        np.convolve(SHOCKS, np.hanning(61) / 5, "valid"),
        np.convolve(SHOCKS[:24].repeat(60), 0.1 * 0.9 ** np.arange(99))[: 10 * DAY],
        SHOCKS[:DAY].repeat(10),
        abs(ROWS % 74 - 37) / 7,
    ],
    ids=["a daily tide", "a heating", "filtered", "a slow head", "held", "a shearer's place"],
)
def test_smooth_and_held_readings_are_not_interpolated(values, digits):
    assert "interpolated" not in str(flagged(history(x=values.round(digits))))


@pytest.mark.parametrize("name", ["w15117.csv", "silesia.csv", "air-quality.csv"])
def test_real_readings_are_not_interpolated(name):
    assert "interpolated" not in str(read_history(real_data(name)).notes)


def test_recording_on_change_is_suggested_and_not_assumed():
    values = np.repeat(gas(1), np.random.default_rng(1).integers(1, 20, DAY))
    changes = history(ch4=values).rows(np.append(True, np.diff(values) != 0))
    assert any("--on-change" in text for text in flagged(changes))
    assert changes.on_change == frozenset()


def test_on_change_takes_names_or_all(read):
    text = "time,ch4,air\n2026-03-13 22:00,0.3,1.8\n"
    assert read(text, on_change=("CH4",)).on_change == {"ch4"}
    assert read(text, on_change=("all",)).on_change == {"ch4", "air"}


def test_columns_that_end_silent_or_stuck_are_dead_but_a_resting_shearer_is_not():
    silent, stuck, shearer = gas(), gas(), np.arange(10 * DAY) % 2.0
    silent[-2 * DAY :], stuck[-2 * DAY :] = np.nan, 0.4
    shearer[DAY : 3 * DAY] = shearer[-2 * DAY :] = 0
    whole = history(ch4=gas(), silent=silent, stuck=stuck, shearer=shearer)
    assert whole.dead_columns() == ["silent", "stuck"]
    assert whole.before(5 * 86400).dead_columns() == []


@pytest.mark.parametrize(
    ("typed", "hint"), [("044A2", "'044A02'"), ("co", r"'CO return \[ppm\]'"), ("xyz", "there are")]
)
def test_a_mistyped_column_gets_the_nearest_names(typed, hint):
    with pytest.raises(UserError, match=hint):
        history(**{"044A02": gas(), "CO return [ppm]": gas()}).column(typed)

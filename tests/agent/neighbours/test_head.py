"""The check inside the engine: what reaches the alarms, the forecasts and the stored state."""

import copy
import json

import pytest

from firedamp.engine.view import look
from firedamp.errors import UserError
from firedamp.events import Maintenance
from rig.drive import Drive
from rig.heads import HOUR, shifts

NAMES = "ch4", "return", "mixed"
WARM = shifts(9 / 24).T.tolist()
HEALTHY, COVERED = (0.4, 0.32, 0.24), (0.12, 0.32, 0.24)
FORECAST = '[forecasts.ch4]\nsensor = "ch4"\ninputs = ["return", "mixed"]\nstep = "2m"\n'
NAMED = 'neighbours = ["return", "mixed"]\n'


def face(own=NAMED, more="", limit="limits.alarm = 1.0", mixed='unit = "%"'):
    return (
        f'[sensors.ch4]\ntopic = "a"\nunit = "%"\n{limit}\n{own}\n'
        '[sensors.return]\ntopic = "b"\nunit = "%"\n'
        f'[sensors.mixed]\ntopic = "c"\nlabel = "mixed return"\n{mixed}\n{more}'
    )


def play(drive, rows, seconds=120, **flags):
    """None is no reading. `flags` holds each sensor's options."""
    for row in rows:
        drive.wait(seconds)
        for name, value in zip(NAMES, row, strict=True):
            if value is not None:
                drive.read(value, 0, name, **flags.get(name, {}))
    return drive


def warmed(config=None, **flags):
    return play(Drive(config or face()), WARM, **flags)


def said(drive, **which):
    alarm = drive.alarms(**which)[-1]
    return alarm.state, alarm.reason


CLEAR, LOW = ("clear", None), ("unknown", "reads low")


def test_the_inputs_of_a_forecast_find_a_covered_head_and_say_what_was_measured():
    drive = play(warmed(face("", FORECAST)), [COVERED] * 3)
    assert drive.states() == ["clear", "unknown"]
    alarm = drive.alarms()[-1]
    words, implied = alarm.detail.removesuffix(".").rsplit(" ", 1)
    assert words == "It reads 0.12, where return and mixed return imply"
    assert float(implied) == pytest.approx(0.4, abs=0.01)
    assert (alarm.reason, alarm.key) == ("reads low", "sensors.ch4.neighbours")
    card = look(drive.engine, drive.now, drive.now, linked=True, stalled=False)[0]
    assert (card["state"], card["trouble"], card["detail"]) == (*LOW, alarm.detail)


@pytest.mark.parametrize(
    "config",
    [
        face("neighbours = []", FORECAST),
        face("", FORECAST, mixed='unit = "m/s"'),
        face("", FORECAST.replace(', "mixed"', "")),
    ],
)
def test_it_is_off_if_told_so_or_without_two_like_heads(config):
    assert play(warmed(config), [COVERED] * 5).states() == ["clear"]


@pytest.mark.parametrize("name", ["retrun", "ch4"])
def test_a_neighbour_must_be_another_sensor(name):
    with pytest.raises(UserError, match=f"sensors.ch4.neighbours: no other sensor '{name}'"):
        Drive(face(f'neighbours = ["{name}"]'))


def test_a_low_limit_doubts_a_head_that_reads_high():
    drive = Drive(face(limit="low_limits.alarm = 19"))
    play(drive, [[20.9 - value for value in row] for row in [*WARM, *[COVERED] * 3]])
    assert said(drive) == ("unknown", "reads high")


def test_a_fast_head_is_judged_by_time_and_not_by_its_count_of_readings():
    drive = play(warmed(), [COVERED] * 20, seconds=10)
    assert said(drive) == CLEAR
    assert said(play(drive, [COVERED] * 16, seconds=10)) == LOW


def test_a_head_that_reports_on_change_is_doubted_without_a_word_from_it():
    drive = warmed(face(NAMED + 'on_change = true\nmax_silence = "1h"'))
    assert said(play(drive, [(0.08, 0.06, 0.05), *[(None, 0.32, 0.24)] * 4])) == LOW


@pytest.mark.parametrize("how", ["calibrating", "maintained", "faulty", "silent"])
def test_a_neighbour_that_is_not_sound_casts_no_doubt(how):
    config = face('neighbours = ["mixed"]', mixed='unit = "%"\nmax_silence = "1h"')
    drive = play(warmed(config), [HEALTHY])
    if how == "maintained":
        drive.send(Maintenance, "mixed", 3600)
    value = {"faulty": -127, "silent": None}.get(how, 2.0)
    play(drive, [(0.08, 0.06, value)] * 10, mixed={"calibrating": how == "calibrating"})
    assert drive.states() == ["clear"]


def test_a_doubted_neighbour_casts_no_doubt():
    config = face('neighbours = ["mixed"]', mixed='neighbours = ["return"]')
    drive = play(warmed(config), [(0.8, 0.64, 0.24)] * 3 + [(0.08, 0.06, 0.24)] * 10)
    assert drive.engine.sensors["mixed"].trouble == "reads low"
    assert drive.states() == ["clear"]


@pytest.mark.parametrize("skew", [-3600, 3600])
def test_skewed_clocks_neither_cast_doubt_nor_hide_a_cover(skew):
    flags = {"return": {"skew": skew}, "mixed": {"skew": skew}}
    drive = warmed(**flags)
    assert drive.states() == ["clear"]
    assert said(play(drive, [COVERED] * 3, **flags)) == LOW


def test_a_doubted_head_exceeds_until_its_neighbours_too_are_under_the_limit():
    drive = play(warmed(), [COVERED] * 3)
    assert said(play(drive, [(1.1, 1.6, 1.2)])) == ("exceeded", "reads low")
    assert play(drive, [(0.5, 1.6, 1.2)] * 3).state == "exceeded"
    assert said(play(drive, [COVERED] * 2)) == LOW


def test_a_doubted_head_still_warns():
    drive = play(warmed(face("", FORECAST)), [COVERED] * 3)
    play(drive, [(0.12 + 0.06 * step, 0.32, 0.24) for step in range(14)])
    assert said(drive) == ("warning", "reads low")


def test_silence_is_named_before_the_doubt_which_outlasts_it():
    drive = play(warmed(), [COVERED] * 3 + [(None, 0.32, 0.24)] * 5)
    assert drive.shown().reason == "silent"
    assert play(drive, [HEALTHY] * 2).shown().detail.endswith("in its last 6 hours of readings.")
    assert drive.states() == ["clear", "unknown"]


def test_a_declared_calibration_ends_the_doubt_and_keeps_the_fit():
    drive = play(warmed(), [COVERED] * 3)
    play(drive, [(0.0, 0.32, 0.24)] * 3, ch4={"calibrating": True})
    assert said(play(drive, [HEALTHY])) == CLEAR
    assert said(play(drive, [COVERED] * 3)) == LOW


def test_the_fit_and_the_doubt_survive_a_restart_and_a_reload():
    drive = warmed()
    drive.restart()
    assert said(play(drive, [HEALTHY, *[COVERED] * 3])) == LOW
    told = len(drive.states())
    drive.restart(down=30)
    play(drive, [HEALTHY] * 2).reload(face(limit="limits.alarm = 1.0\nlimits.cut = 1.5"))
    play(drive, [HEALTHY] * 2)
    assert "clear" not in drive.states()[told:]
    assert said(drive, limit="cut")[0] == "unknown"
    assert drive.shown("cut").reason == "reads low"
    drive.reload(face("neighbours = []"))
    assert said(play(drive, [HEALTHY])) == CLEAR


IDLE = [(0.05, 0.06, 0.05)]


def test_an_outage_ends_no_doubt():
    drive = play(warmed(), [COVERED] * 3)
    drive.restart(down=7 * 3600)
    assert said(play(drive, IDLE * 4)) == LOW


@pytest.mark.parametrize("row", [(0.12, 0.32, None), (0.12, None, None)])
def test_losing_its_neighbours_ends_no_doubt(row):
    drive = play(warmed(face(NAMED + 'max_flat = "1d"')), [COVERED] * 3)
    assert said(play(drive, [row] * 7 * HOUR)) == LOW


def test_one_neighbour_that_is_left_and_agrees_ends_a_doubt():
    drive = play(warmed(), [COVERED] * 3)
    assert said(play(drive, [(*row[:2], None) for row in WARM[: 7 * HOUR]])) == CLEAR


@pytest.mark.parametrize(
    "config",
    [
        face(limit="limits.alarm = 1.0\nlow_limits.dead = -0.05"),
        face('neighbours = ["return", "mixed", "new"]', '[sensors.new]\ntopic = "d"'),
        face('neighbours = ["mixed"]'),
    ],
    ids=["a low limit", "one more", "one fewer"],
)
def test_the_fits_and_the_doubt_outlast_other_neighbours_and_limits(config):
    drive = play(warmed(), [COVERED] * 3)
    drive.reload(config)
    assert said(play(drive, IDLE * 2)) == LOW
    play(drive, IDLE, ch4={"calibrating": True})
    assert said(play(drive, [HEALTHY])) == CLEAR
    assert said(play(drive, [COVERED] * 3)) == LOW


def test_slower_neighbours_find_a_cover_and_take_no_passing_peak_for_one():
    def slowly(rows):
        return [row if n % 5 == 0 else (row[0], None, None) for n, row in enumerate(rows)]

    drive = Drive(face().replace("topic", 'max_silence = "30m"\ntopic'))
    play(drive, slowly([*WARM, *[HEALTHY] * 5, (0.8, 0.64, 0.48), *[HEALTHY] * 9]))
    assert drive.states() == ["clear"]
    assert said(play(drive, slowly([COVERED] * 15))) == LOW


def test_a_restored_engine_goes_on_as_the_first_does():
    drive = play(warmed(), [COVERED] * 2).read(0.12, 120)
    twin = copy.copy(drive)
    twin.engine, twin.messages, drive.messages = Drive(face()).engine, [], []
    twin.engine.restore(json.loads(json.dumps(drive.engine.dump(), allow_nan=False)))
    for each in drive, twin:
        play(each, [(None, 0.32, 0.24)], seconds=1)
    assert said(drive) == LOW
    assert twin.messages == drive.messages


def test_what_is_derived_from_a_doubted_head_is_unknown():
    more = '[derived.twice]\nformula = "2 * ch4"\nlimits.alarm = 2.0\n'
    drive = play(warmed(face(more=more)), [COVERED] * 3)
    assert said(drive, sensor="twice") == ("unknown", "input unknown")


@pytest.mark.parametrize("reader", ["ch4", "return", "twice", "masked"])
def test_doubted_readings_teach_no_forecast_that_reads_them(reader):
    more = (
        '[derived.twice]\nformula = "2 * ch4"\nlimits.alarm = 2.0\n'
        '[derived.flat]\nkind = "ratio"\nmax_flat = "1h"\n'
        'inputs = { numerator = "mixed", denominator = "mixed" }\n'
        '[derived.masked]\nformula = "flat * ch4"\nlimits.alarm = 1.0\n'
        f'[forecasts.f]\nsensor = "{reader}"\nstep = "2m"\nhorizon = "10m"\n'
    ) + 'inputs = ["ch4"]\n' * (reader == "return")

    def learned():
        state = drive.engine.dump()["forecasts"]["f"]
        forecaster = state["forecaster"]
        expert, spread = forecaster["_expert"], forecaster["_scaler"]["spreads"][-1]["value"]
        return expert["_ridge"], expert["bands"], forecaster["_scorecard"], spread, state["budgets"]

    covered = [(round(0.3 * own, 2), *others) for own, *others in WARM[: 4 * HOUR]]
    drive = play(warmed(face(more=more)), covered[:HOUR])
    before, published = learned(), len(drive.forecasts("f", "ok"))
    play(drive, covered[HOUR:])
    assert learned() == before
    assert len(drive.forecasts("f", "ok")) == published + 3 * HOUR

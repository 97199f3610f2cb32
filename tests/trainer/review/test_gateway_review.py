import json
import shutil
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from firedamp.cli import main
from firedamp.config.service import StoreConfig
from firedamp.events import LinkLost, Maintenance, Overload
from firedamp.units import format_time
from firedamp_trainer.review import gateway
from rig.drive import T0
from rig.stored import StoredDrive

TRIAL = "trial = true\n"
SENSOR = '[sensors.ch4]\ntopic = "t"\nunit = "%"\nlimits.alarm = 1.0\n'
FORECAST = '[forecasts.ch4]\nsensor = "ch4"\nstep = "30s"\nhorizon = "10m"\n'


def calm(count, level=0.3):
    return (level + np.random.default_rng(count).normal(0, 0.01, count)).round(2).tolist()


def hill(top, count=20):
    up = np.linspace(0.3, top, count).round(3).tolist()
    return up + up[::-1][1:]


def after_start(text):
    return datetime.fromisoformat(text).timestamp() - T0


def spans(limit):
    return [
        (after_start(each["start"]), each["end"] and after_start(each["end"]), each["peak"])
        for each in limit["exceedances"]
    ]


def test_each_exceedance_has_its_start_end_and_peak(tmp_path, reviewed):
    drive = StoredDrive(tmp_path, SENSOR)
    drive.stream([*calm(9), 1.1, 1.4, 0.95, 0.3, *calm(6), 1.2, *calm(100), 5.0])
    [limit] = reviewed(drive.stop())["limits"]
    assert spans(limit) == [(100, 130, 1.4), (200, 210, 1.2), (1210, None, 5.0)]
    assert (limit["crossings"], limit["caught"], limit["horizon_seconds"]) == (2, 0, 600)
    assert limit["median_lead_seconds"] is None


def test_a_low_limits_peak_is_its_lowest_value(tmp_path, reviewed):
    drive = StoredDrive(tmp_path, '[sensors.ch4]\ntopic = "t"\nlow_limits.alarm = 19.0\n')
    drive.stream([*calm(9, 20.9), 18.0, 16.5, 18.0, *calm(9, 20.9)])
    assert spans(reviewed(drive.stop())["limits"][0]) == [(100, 130, 16.5)]


def rises():
    """One that crosses, one that turns back short of the limit, and a leap."""
    return [*calm(200), *hill(1.3), *calm(100), *hill(0.95), *calm(100), 1.5, *calm(100)]


def test_the_counts_are_those_of_a_backtest_of_the_same_rows(tmp_path, reviewed, capsys):
    drive = StoredDrive(tmp_path, SENSOR + FORECAST).stream(rises(), after=30)
    [limit] = reviewed(drive.stop())["limits"]
    assert (limit["crossings"], limit["caught"], limit["false_warnings"]) == (2, 1, 1)
    warned, crossed = (
        next(alarm.time for alarm in drive.alarms() if alarm.state == state)
        for state in ("warning", "exceeded")
    )
    assert [each["lead_seconds"] for each in limit["exceedances"]] == [crossed - warned, None]

    rows = [f"{format_time(T0 + 30 * row)},{value}" for row, value in enumerate(rises(), 1)]
    (tmp_path / "rows.csv").write_text("\n".join(["time,ch4", *rows]))
    (tmp_path / "c.toml").write_text(f'gateway = "g"\n{SENSOR}{FORECAST}')
    options = ["--config", tmp_path / "c.toml", "--report", tmp_path / "b.html", "--json"]
    assert main(["backtest", "online", *map(str, [tmp_path / "rows.csv", *options])]) == 0
    [table] = json.loads(capsys.readouterr().out)["warnings"]
    assert limit["crossings"] == table["crossings"]
    for key in "caught", "false_warnings", "median_lead_seconds":
        assert limit[key] == table["forecast"][key]


@pytest.mark.parametrize(
    ("options", "wall"),
    [({"skew": 8 * 3600}, T0), ({"skew": -9e8}, T0), ({"time": None}, T0), ({}, 50.0)],
    ids=["local time as UTC", "decades behind", "undated", "a gateway with no date"],
)
def test_a_wrong_clock_moves_nothing(tmp_path, reviewed, options, wall):
    drive = StoredDrive(tmp_path, SENSOR, wall=wall)
    drive.stream([*calm(99), 1.4, *calm(100)], **options)
    [limit] = reviewed(drive.stop())["limits"]
    assert spans(limit) == [(1000, 1010, 1.4)]
    assert limit["unknown_share"] < 0.2


def test_a_spell_without_a_date_is_dated_from_the_date_that_followed(tmp_path, reviewed):
    drive = StoredDrive(tmp_path, SENSOR, wall=50.0).stream([*calm(9), 1.4, *calm(9)], time=None)
    drive.wall_offset = T0
    found = reviewed(drive.stream(calm(10), time=None).stop())
    assert (after_start(found["start"]), after_start(found["end"])) == (0, 290)
    assert spans(found["limits"][0]) == [(100, 110, 1.4)]


def test_a_history_that_was_sent_in_a_hurry_keeps_its_own_dates(tmp_path, reviewed):
    drive = StoredDrive(tmp_path, TRIAL + SENSOR, wall=T0 + 1e8)
    for row, value in enumerate([*calm(9), 1.4, *calm(20), 1.2, *calm(9)], 1):
        drive.read(value, after=0.01, time=T0 + 60 * row)
    found = reviewed(drive.stop(), "--until", format_time(T0 + 1e4))
    assert spans(found["limits"][0]) == [(600, 660, 1.4), (1860, 1920, 1.2)]


@pytest.mark.parametrize("forecast", ["", FORECAST], ids=["no forecast", "a forecast"])
def test_a_trial_is_named_before_the_verdict(tmp_path, reviewed, forecast):
    trial = StoredDrive(tmp_path / "trial", TRIAL + SENSOR + forecast).stream(calm(9)).stop()
    found, said = reviewed(trial, "--out", tmp_path / "r.html"), "face-7 was a trial"
    assert (found["trials"], found["verdict"].startswith(said)) == (["face-7"], True)
    assert said in (tmp_path / "r.html").read_text()
    live = reviewed(StoredDrive(tmp_path / "live", SENSOR + forecast).stream(calm(9)).stop())
    assert (live["trials"], "trial" in live["verdict"]) == ([], False)


def test_a_hole_in_a_replayed_history_was_not_clear(tmp_path, reviewed):
    drive = StoredDrive(tmp_path, TRIAL + SENSOR + 'max_silence = "2m"\n', wall=T0 + 1e8)
    for row in *range(30), *range(60, 90):
        drive.read(0.3 + row / 1000, after=0.01, time=T0 + 60 * row)
    assert reviewed(drive.stop())["limits"][0]["unknown_seconds"]["silent"] == 29 * 60


def test_time_that_was_unknown_or_down_is_given_with_its_reason(tmp_path, reviewed):
    drive = StoredDrive(tmp_path, SENSOR + 'max_silence = "60s"\n').stream(calm(10), time=None)
    drive.fault().read(0.3, after=40, time=None)
    drive.read(0.31, after=360, time=None)
    drive.restart(down=200)
    drive.stream(calm(10), time=None).restart(down=100, reboot=True)
    found = reviewed(drive.stream(calm(10), time=None).stop())
    stopped, off = "the agent was stopped or had failed", "the gateway was off or restarting"
    assert [
        (after_start(o["start"]), after_start(o["end"]), o["why"]) for o in found["outages"]
    ] == [
        (500, 700, stopped),
        (800, 900, off),
    ]
    [limit] = found["limits"]
    waits = {"fault code": 40, "restarted": 20, "no reading yet": 10}
    assert limit["unknown_seconds"] == pytest.approx(
        {"silent": 300, stopped: 200, off: 100} | waits
    )
    assert limit["unknown_share"] == pytest.approx(0.67)
    assert not found["incomplete"]


def test_a_warning_does_not_stand_while_the_agent_is_down(tmp_path, reviewed):
    drive = StoredDrive(tmp_path, SENSOR + FORECAST).stream(calm(200) + hill(0.95)[:20], after=30)
    assert drive.state == "warning"
    drive.restart(down=3600)
    [limit] = reviewed(drive.stream([1.2, *calm(5)], after=30).stop())["limits"]
    assert (limit["crossings"], limit["caught"]) == (1, 0)


def test_an_exceedance_in_a_backlog_is_dated_by_the_gas_and_says_when_it_was_told(
    tmp_path, reviewed
):
    drive = StoredDrive(tmp_path, SENSOR).stream(calm(100))
    drive.send(LinkLost)
    drive.wait(3000)
    for row, value in enumerate([*calm(49), 1.3, 1.6, *calm(249)], 101):
        drive.read(value, after=0, time=T0 + 10 * row, stored=True)
    [limit] = reviewed(drive.stream(calm(100)).stop())["limits"]
    assert spans(limit) == [(1500, 1520, 1.6)]
    assert after_start(limit["exceedances"][0]["told"]) == 4000
    assert limit["crossings"] == 1
    assert limit["unknown_share"] == pytest.approx(0.6, abs=0.02)


def test_calibration_gas_is_listed_and_not_counted(tmp_path, reviewed):
    drive = StoredDrive(tmp_path, SENSOR).stream(calm(10))
    drive.send(Maintenance, "ch4", 100)
    [limit] = reviewed(drive.stream([2.0, 2.0, *calm(30)]).stop())["limits"]
    assert (limit["crossings"], limit["exceedances"], len(limit["calibrations"])) == (0, [], 1)


def test_a_shift_is_typed_in_the_mines_zone_and_sees_the_warning_before_it(tmp_path, reviewed):
    drive = StoredDrive(tmp_path, SENSOR + FORECAST, "Asia/Shanghai").stream(rises(), after=30)
    store = drive.stop()
    [whole] = reviewed(store)["limits"]
    assert whole["exceedances"][0]["start"] == "2026-03-01T09:47:30Z"
    before, after = (
        reviewed(store, option, "2026-03-01 17:47")["limits"][0] for option in ("--until", "--from")
    )
    assert (before["crossings"], before["false_warnings"], before["exceedances"]) == (0, 0, [])
    for key in "crossings", "caught", "median_lead_seconds", "false_warnings", "exceedances":
        assert after[key] == whole[key]


def test_a_limit_that_left_the_config_is_not_clear_for_ever(tmp_path, reviewed):
    drive = StoredDrive(tmp_path, SENSOR + "limits.cut = 1.5\n").stream(calm(10))
    drive.reload(SENSOR)
    alarm, cut = reviewed(drive.stream(calm(90)).stop())["limits"]
    assert alarm["unknown_share"] < 0.05
    assert cut["unknown_seconds"]["left the config"] > 900


def test_what_pruning_left_begins_in_the_right_state(tmp_path, reviewed):
    drive = StoredDrive(tmp_path, SENSOR, limits=StoreConfig(max_age="1h"))
    found = reviewed(drive.stream(calm(2000)).stop())
    assert after_start(found["start"]) > 10_000
    assert found["limits"][0]["unknown_share"] == 0


def test_a_store_of_the_first_release_is_reviewed(tmp_path, reviewed):
    released = Path(__file__).parents[2] / "agent/service/stores/1"
    [store] = Path(shutil.copytree(released, tmp_path / "copy")).rglob("store.db")
    found = reviewed(store)
    assert any(limit["exceedances"] for limit in found["limits"])


def test_the_page_is_in_local_time_has_a_plot_of_each_episode_and_keeps_text(tmp_path, capsys):
    config = SENSOR.replace("unit", 'label = "<b>上隅角"\nunit') + FORECAST
    store = StoredDrive(tmp_path, config, "Asia/Shanghai").stream(rises(), after=30).stop()
    assert main(["review", "--store", str(store), "--out", str(tmp_path / "r.html")]) == 0
    page = (tmp_path / "r.html").read_text()
    assert "2026-03-01 17:47:30" in page
    assert page.count("<img") == 2
    assert "&lt;b&gt;上隅角" in page
    assert "<b>上隅角" not in page
    assert "cannot be judged yet" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--from", "2030-01-01"], "it runs from 2026-03-01T08:00:00Z to 2026-03-01T08:01:40Z"),
        (["--from", "soon"], "no clear time"),
        (["--timezone", "Warsaw"], "did you mean 'Europe/Warsaw'"),
        (["--out", "STORE"], "would overwrite it"),
        (["--store", __file__], "not a store"),
    ],
)
def test_bad_input_gets_a_clear_error(tmp_path, capsys, options, message):
    store = str(StoredDrive(tmp_path, SENSOR).stream(calm(10)).stop())
    options = [store if each == "STORE" else each for each in options]
    assert main(["review", "--store", store, "--json", *options]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("cycle", "verdict"),
    [
        (hill(1.3), "have earned trust"),
        ([1.3], "missed most crossings"),
        (hill(0.95), "false ones in"),
    ],
)
def test_the_verdict(tmp_path, reviewed, cycle, verdict):
    drive = StoredDrive(tmp_path, SENSOR + FORECAST.replace("30s", "2m").replace("10m", "40m"))
    # A long spell near the limit costs a plain margin all its time under warning.
    values = calm(300, 0.85) + [value for n in range(12) for value in calm(240 + n) + cycle]
    found = reviewed(drive.stream(values, after=120).stop())
    assert verdict in found["verdict"]
    assert found["trusted"] == ("have earned" in verdict)


def test_a_period_that_the_store_lacks_is_incomplete_and_earns_no_trust(tmp_path, reviewed):
    store = StoredDrive(tmp_path, SENSOR + FORECAST).stream(calm(120), after=30).stop()
    found = reviewed(store, "--from", format_time(T0), "--until", "2026-04-01")
    [gap] = found["outages"]
    assert (after_start(gap["start"]), gap["end"]) == (3600, "2026-04-01T00:00:00Z")
    assert found["incomplete"]
    assert "the store has nothing of 100% of that period" in found["verdict"]


@pytest.mark.parametrize("down", [False, True], ids=["the sensor dies", "the agent dies"])
def test_blind_time_behind_an_exceedance_earns_no_trust(tmp_path, reviewed, down):
    drive = StoredDrive(tmp_path, SENSOR + FORECAST).stream([*calm(200), 1.2], after=30)
    drive.restart(down=3 * 86400) if down else drive.wait(3 * 86400)
    verdict = reviewed(drive.stream(calm(10), after=30).stop())["verdict"]
    assert (
        "not earned trust: ch4, alarm stood exceeded with no readings for 98% of the time"
        in verdict
    )


@pytest.mark.parametrize("step", [-7200, 3 * 86400])
@pytest.mark.parametrize("options", [{}, {"time": None}], ids=["dated", "undated"])
def test_a_date_that_was_set_meanwhile_moves_what_came_before(tmp_path, reviewed, step, options):
    drive = StoredDrive(tmp_path, SENSOR, wall=T0 - step)
    drive.stream([*calm(99), 1.4, *calm(100)], **options)
    drive.wall_offset = T0
    found = reviewed(drive.stream([*calm(99), 1.2, *calm(100)], **options).stop())
    assert spans(found["limits"][0]) == [(1000, 1010, 1.4), (3000, 3010, 1.2)]
    assert (after_start(found["start"]), after_start(found["end"])) == (0, 4000)


def test_buffers_of_like_length_are_not_taken_for_a_slow_clock(tmp_path, reviewed):
    drive = StoredDrive(tmp_path, SENSOR + 'max_silence = "15m"\n')
    for top in 1.1, 1.2, 1.3:
        drive.stream(calm(20), after=600).wait(1800)
        for age, value in (1200, top), (600, 0.3), (0, 0.3):
            drive.read(value, after=0, time=T0 + drive.now - age, stored=True)
    [limit] = reviewed(drive.stream(calm(5), after=600).stop())["limits"]
    assert [start for start, _, _ in spans(limit)] == [12600, 26400, 40200]


RATIO = """
[sensors.a]
topic = "a"
[sensors.b]
topic = "b"
[derived.ch4]
kind = "ratio"
inputs = { numerator = "a", denominator = "b" }
limits.alarm = 1.0
"""


@pytest.mark.parametrize(("wall", "pace"), [(T0, 10), (T0 + 1e8, 0.01)], ids=["live", "replayed"])
def test_a_derived_sensor_has_its_peak(tmp_path, reviewed, wall, pace):
    drive = StoredDrive(tmp_path, TRIAL * (wall != T0) + RATIO, wall=wall)
    for row, ratio in enumerate([*[0.25] * 9, 1.25, 3.0, 1.5, *[0.25] * 9], 1):
        drive.read(2 * ratio, after=pace, sensor="a", time=T0 + 10 * row)
        drive.read(2.0, after=0, sensor="b", time=T0 + 10 * row)
    [limit] = reviewed(drive.stop())["limits"]
    assert [(start, peak) for start, _, peak in spans(limit)] == [(100, 3.0)]


def test_a_period_has_the_threshold_of_its_own_time(tmp_path, reviewed):
    drive = StoredDrive(tmp_path, SENSOR).stream([*calm(9), 1.2, *calm(90)])
    drive.reload(SENSOR.replace("1.0", "1.5"))
    store = drive.stream([*calm(9), 1.2, 1.6, *calm(9)]).stop()
    [before], [whole] = (
        reviewed(store, *o)["limits"] for o in (["--until", "2026-03-01 08:10"], [])
    )
    assert (before["threshold"], whole["threshold"]) == (1.0, 1.5)
    assert [(each["threshold"], each["peak"]) for each in whole["exceedances"]] == [
        (1.0, 1.2),
        (1.5, 1.6),
    ]


def test_a_flood_that_was_held_is_one_exceedance_with_the_highest_peak(tmp_path, reviewed):
    drive = StoredDrive(tmp_path, SENSOR).stream([*calm(9), *[1.1, 0.85] * 20, 1.9, *calm(200)])
    [limit] = reviewed(drive.stop())["limits"]
    last = limit["exceedances"][-1]
    assert (limit["crossings"], last["held"], last["peak"]) == (1, True, 1.9)


def test_a_face_with_no_limits_has_a_page(tmp_path, reviewed):
    store = StoredDrive(tmp_path, '[sensors.ch4]\ntopic = "t"\n').stream(calm(10)).stop()
    found = reviewed(store, "--out", tmp_path / "r.html")
    assert (found["limits"], found["trusted"]) == ([], False)


OTHERS = (
    '[sensors.air]\ntopic = "air"\nmax_silence = "5m"\n'
    '[sensors.co]\ntopic = "co"\nunit = "ppm"\nlimits = { alarm = 24, cut = 50 }\n'
    'max_silence = "5m"\n'
)


def gaps(found):
    return [
        (each["sensor"], after_start(each["from"]), after_start(each["until"]), each["reason"])
        for each in found["gaps"]
    ]


def test_a_sensor_is_blind_also_with_no_limit_or_while_exceeded(tmp_path, reviewed):
    drive = StoredDrive(tmp_path, OTHERS)
    for minute in range(120):
        if not 10 < minute < 85:
            drive.read(2 + minute / 1000, after=0, sensor="air", time=None)
        if not 50 < minute < 100:
            drive.read(30 if minute == 50 else minute / 100, after=0, sensor="co", time=None)
        if minute == 110:
            drive.fault(sensor="air")
        drive.wait(60)
    assert gaps(reviewed(drive.stop(), "--out", tmp_path / "r.html")) == [
        ("air", 15 * 60, 85 * 60, "silent"),
        ("co", 55 * 60, 100 * 60, "silent"),
        ("air", 110 * 60, 111 * 60, "fault code"),
    ]
    page = (tmp_path / "r.html").read_text()
    assert "2026-03-01 08:15:00 to 2026-03-01 09:25:00 (70 min): air at face-7: silent" in page
    assert "Times are in UTC" in page


def test_it_opens_with_every_exceedance_once_and_lists_the_false_warnings(tmp_path, capsys):
    drive = StoredDrive(tmp_path, SENSOR + FORECAST + OTHERS)
    for row, value in enumerate([*calm(200), *hill(1.3), *calm(100), *hill(0.95), *calm(100)]):
        drive.read(value, after=30).read(62 if row % 40 == 39 else 3, after=0, sensor="co")
    assert main(["review", "--store", str(drive.stop()), "--out", str(tmp_path / "r.html")]) == 0
    _, exceedances, _, false, *_ = capsys.readouterr().out.split("\n\n")
    assert (exceedances.split("\n")[0], exceedances.count("cut (50 ppm). Peak 62")) == (
        "12 exceedances:",
        11,
    )
    warned = [each.time for each in drive.alarms() if each.state == "warning"][-1]
    assert false == f"1 false warning:\n  {format_time(warned).replace('T', ' ')[:-1]}: ch4, alarm."
    page = (tmp_path / "r.html").read_text()
    assert page.index("12 exceedances") < page.index("blind spell") < page.index('class="verdict')


def test_shed_forecasts_count_by_the_time_of_their_readings(tmp_path, reviewed):
    drive = StoredDrive(tmp_path, SENSOR + FORECAST).stream(calm(29), after=30)
    drive.wait(71 * 30)
    drive.send(Overload, True)
    for row, value in enumerate(calm(71), 30):
        drive.read(value, after=0, time=T0 + 30 * row, stored=True)
    drive.send(Overload, False)
    [limit] = reviewed(drive.stream(calm(100), after=30).stop())["limits"]
    assert limit["no_forecast_seconds"] == 71 * 30


def test_a_listed_calibration_is_left_out_and_a_fault_code_is_no_peak(tmp_path, reviewed):
    drive = StoredDrive(tmp_path, SENSOR, "Asia/Shanghai")
    store = drive.stream([*calm(11), 2.0, 2.01, *calm(100), 1.2, 65535, 1.1, *calm(9)]).stop()
    (listed := tmp_path / "x.csv").write_text(
        "sensor,start,end\nCH4,2026-03-01 16:02,2026-03-01 16:02:10\n"
    )
    assert [each["peak"] for each in reviewed(store)["exceedances"]] == [2.01, 1.2]
    found = reviewed(store, "--exclude", listed, "--out", tmp_path / "r.html")
    assert [(each["peak"], each["out_of_range"]) for each in found["exceedances"]] == [(1.2, 65535)]
    assert (found["limits"][0]["crossings"], len(found["limits"][0]["calibrations"])) == (1, 1)
    assert "It read 65535 %, out of range" in (tmp_path / "r.html").read_text()


def test_thinning_a_fast_sensor_keeps_each_peak(tmp_path, reviewed, monkeypatch):
    monkeypatch.setattr(gateway, "_MOST_READINGS", 100)
    monkeypatch.setattr(gateway, "_SPOOLED_NUMBERS", 100)
    drive = StoredDrive(tmp_path, SENSOR).stream(
        [*calm(200), *hill(1.3), *calm(203), *hill(1.7)], after=1
    )
    assert [each["peak"] for each in reviewed(drive.stop())["exceedances"]] == [1.3, 1.7]

import tomllib

import numpy as np
import pytest

from firedamp.config.settings import Settings
from firedamp.errors import UserError
from firedamp_trainer.history import History, ReadOptions, read_history
from rig.backtests import T0, wander

HISTORY = "Time,044A03,fan\n" + "".join(f"2026-01-05T00:0{i}:00Z,0.{i},7\n" for i in range(1, 4))
EXPORT = "time,sensor,value\n" + "".join(
    f"2026-01-05T00:0{i}:00Z,return,0.{i}\n2026-01-05T00:0{i}:00Z,fan,8\n" for i in range(4, 7)
)
SENSORS = '[sensors.fan]\ntopic = "f"\n[sensors.return]\ntopic = "r"\nunit = "%"\n'
COLUMN = SENSORS + 'column = "044A03"'
MAP = SENSORS + '[forecasts.a]\nmodel = "absent"\ninputs = { 044A03 = "return" }'


@pytest.fixture
def read(tmp_path):
    def read(config, *texts, **options):
        paths = [tmp_path / f"{i}.csv" for i in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return read_history(paths, ReadOptions(**options), face=Settings(**tomllib.loads(config)))

    return read


@pytest.mark.parametrize(("config", "name"), [(COLUMN, "044A03"), (MAP, "return")])
def test_a_history_and_an_export_are_one_set_of_columns(read, config, name):
    history = read(config, HISTORY, EXPORT)
    assert list(history.columns) == [name, "fan"]
    for either in "return", "044A03":
        assert history.column(either).tolist() == [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]
    assert history.units == {name: "%"}


@pytest.mark.parametrize("name", ["return", "044A03"])
def test_options_take_either_name(read, tmp_path, name):
    listed = tmp_path / "calibrations.csv"
    listed.write_text(f"sensor,start,end\n{name},2026-01-05T00:03:00Z,2026-01-05T00:04:00Z\n")
    history = read(COLUMN, HISTORY, EXPORT, exclude=(listed,), on_change=(name,))
    assert np.isnan(history.column("return")).tolist() == [0, 0, 1, 1, 0, 0]
    assert history.on_change == {"044A03"}


@pytest.mark.parametrize(("day", "flagged"), [("05", False), ("20", True)])
def test_files_that_follow_one_another_under_other_names_are_pointed_to_column(read, day, flagged):
    history = read("", HISTORY.replace("fan", "044A15"), EXPORT.replace("01-05", f"01-{day}"))
    assert any("share no column" in note.text for note in history.notes) == flagged


def test_two_columns_that_differ_are_not_taken_for_one_sensor(read):
    with pytest.raises(UserError, match="takes '044A03' and 'return' for one sensor"):
        read(COLUMN, HISTORY.replace("fan", "return"))


def test_a_name_that_two_forecasts_map_differently_joins_neither(read):
    config = MAP + '\n[forecasts.b]\nmodel = "absent"\ninputs = { 044A03 = "fan" }'
    assert list(read(config, HISTORY, EXPORT).columns) == ["044A03", "fan", "return"]


@pytest.mark.parametrize("remark", ["maintenance", "calibrating"])
def test_a_calibration_that_the_gateway_marked_is_left_out_of_the_mines_history_too(read, remark):
    export = "time,sensor,value,remark\n" + "".join(
        f"2026-01-05T00:{time}Z,return,{value},{remark * (value == 2)}\n"
        for time, value in [("01:40", 2), ("02:00", 2), ("02:20", 2), ("04:00", 0.4)]
    )
    values = read(COLUMN, HISTORY, export).column("return")
    assert values[~np.isnan(values)].tolist() == [0.1, 0.3, 0.4]


def overlapping(hours_ahead, scale=1.0):
    """The mine's 2-minute means by its wall clock, and the gateway's readings of the same gas."""
    times, gas = T0 + 60.0 * np.arange(3000), wander(3000, level=0.3, spread=0.2)
    means = History(times[::2] + 3600 * hours_ahead, {"044A03": gas.reshape(-1, 2).mean(axis=1)})
    export = History(times, {"return": scale * gas}).rows(slice(600, None))
    return means.as_csv().replace("Z", ""), export.as_csv()


@pytest.mark.parametrize(("scale", "flags"), [(1, 0), (100, 1)])
def test_means_and_readings_of_the_same_hours_are_one_column(read, scale, flags):
    history = read(COLUMN, *overlapping(8, scale), timezone="Asia/Shanghai")
    assert list(history.columns) == ["044A03"]
    assert sum("check its `column` and `scale`" in note.text for note in history.notes) == flags


@pytest.mark.parametrize(
    ("hours_ahead", "zone", "cause"),
    [
        (8, None, "read in UTC, its '044A03' has the readings of '1', but 8h later"),
        (0, "Asia/Shanghai", "but 8h earlier"),
        (5.5, "Asia/Dubai", "but 1h ?30m later|but 90m later"),
    ],
)
def test_a_history_in_the_wrong_zone_is_not_mixed_with_an_export(read, hours_ahead, zone, cause):
    with pytest.raises(UserError, match=cause):
        read(COLUMN, *overlapping(hours_ahead), timezone=zone)


def test_a_history_that_overlaps_an_export_only_for_want_of_a_zone_is_refused(read):
    history, export = overlapping(8)
    with pytest.raises(UserError, match="in the same hours; pass --timezone"):
        read(COLUMN, "\n".join(history.splitlines()[:301]), export)

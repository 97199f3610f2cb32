"""A period of the store, and what pruning leaves of the alarms before it."""

import csv
import json
import os
import shutil
from contextlib import closing
from datetime import date, datetime
from pathlib import Path

import pytest

from firedamp.cli import main
from firedamp.config.service import StoreConfig
from firedamp.errors import UserError
from firedamp.events import Reading
from firedamp.messages import Alarm
from firedamp.service.store.reader import StoreReader
from firedamp.service.store.records import QueuedAlarm, Remark, WriteBatch
from firedamp.service.store.writer import StoreWriter
from firedamp.service.uptime import Moment
from firedamp.times import parse_time

MIDNIGHT = datetime.fromisoformat("2026-03-13T00:00+01:00").timestamp()
ZONE = "Europe/Warsaw"


def commit(writer, now, hours=(), alarms=()):
    """Readings whose value is their hour, from a gateway whose own date is lost."""
    entries = [(Reading(now, now, "ch4", h, MIDNIGHT + 3600 * h), Remark.NONE) for h in hours]
    changes = [QueuedAlarm(a.id, a.topic, now, json.dumps(a.payload()).encode()) for a in alarms]
    states = {"snapshot": json.dumps({"timezone": ZONE}).encode()}
    writer.commit(WriteBatch(Moment(now, now), entries, changes, states=states))


def alarm(hour, state="clear", sensor="ch4", limit="alarm"):
    return Alarm(sensor, limit, hour, state, MIDNIGHT + 3600 * hour, 0.5, 1, "high", 0)


@pytest.fixture
def store(tmp_path):
    with closing(StoreWriter(tmp_path / "state", StoreConfig())) as writer:
        for hour in range(24):
            commit(writer, hour, [hour], [alarm(hour)])
        commit(writer, 24, [7.5, 23.5])  # one of them came late
    return tmp_path / "state/store.db"


def export(capsys, *options):
    assert main(["export", *map(str, options), "--out", "-"]) == 0
    out, summary = capsys.readouterr()
    return list(csv.DictReader(out.splitlines())), summary


def test_a_shift_is_typed_in_the_mines_time_and_has_its_late_readings(store, tmp_path, capsys):
    config = tmp_path / "firedamp.toml"
    config.write_text(f'timezone = "{ZONE}"\n')
    shift = "--from", "2026-03-13 06:00", "--until", "13.03.2026 9:00"
    for source in ("--config", config), ("--store", store):
        rows, summary = export(capsys, *source, *shift)
        assert [float(row["value"]) for row in rows] == [6, 7, 8, 7.5]
        assert "from 2026-03-13 06:00:00+01:00, until 2026-03-13 09:00:00+01:00" in summary
    rows, _ = export(capsys, "--store", store, "--events", *shift)
    assert [row["id"] for row in rows] == ["6", "7", "8"]


def test_only_the_commits_of_the_period_are_unpacked(store):
    with closing(StoreReader(store)) as reader:
        assert len(list(reader.log(start=MIDNIGHT + 1800, end=MIDNIGHT + 9000))) == 2


def test_a_period_is_found_in_a_released_store_before_and_after_it_is_taken_over(tmp_path, capsys):
    store = shutil.copy(Path(__file__).parents[1] / "service/stores/1/store.db", tmp_path)
    rows, _ = export(capsys, "--store", store)
    period = "--from", rows[10]["time"], "--until", rows[20]["time"]
    assert export(capsys, "--store", store, *period)[0] == rows[10:20]
    with closing(StoreWriter(tmp_path, StoreConfig())) as writer:
        commit(writer, 1000)
    assert export(capsys, "--store", store, *period)[0] == rows[10:20]


def test_an_empty_period_is_a_mistake_that_overwrites_nothing(store, tmp_path, capsys):
    (out := tmp_path / "shift.csv").write_text("kept")
    day = ["--from", "2026-03-13", "--until", "2026-03-13"]
    assert main(["export", "--store", str(store), *day, "--out", str(out)]) == 2
    assert "must be before --until" in capsys.readouterr().err
    assert out.read_text() == "kept"


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-13 22:00",
        " 2026-03-13t22:00:00.000 ",
        "2026-03-13 22",
        "2026/3/13 22:00",
        "13.03.2026 22.00",
        "13/03/2026 22:00",
        "3/13/2026 10:00 pm",
        "2026年3月13日22:00",
        "2026-03-13T21:00:00Z",
        "2026-03-13 21:00 UTC",
        "2026-03-14 05:00 UTC+8",
        "2026-03-13 15:30:00-05:30",
        "20260313T2200",
        "13-Mar-2026 22:00",
        "March 13, 2026 10 PM",
        datetime.fromisoformat("2026-03-13 22:00"),
        datetime.fromisoformat("2026-03-14 05:00+08:00"),
    ],
)
def test_every_spelling_of_a_time_is_the_same_instant(text):
    assert parse_time(text, ZONE) == MIDNIGHT + 22 * 3600


@pytest.mark.parametrize("day", [date(2026, 3, 13), "2026-03-13", "20260313", "13 Mar 2026"])
def test_a_date_is_the_midnight_that_begins_it(day):
    assert parse_time(day, ZONE) == MIDNIGHT


@pytest.mark.parametrize(
    ("text", "words"),
    [
        *[(text, "no clear time") for text in ("", "22:00", "yesterday", "2026-02-30", "1/2/26")],
        *[(text, "no clear time") for text in ("2026031322", "20260313220000", "13 Moo 2026")],
        ("03/04/2026", "no clear time"),
        ("9999-12-31 23:00-12", "no clear time"),
        ("2026-03-13-22", "no clear time"),
        ("2026-10-25 02:30", "comes twice"),
        ("2026-03-29 02:30", "leaves out"),
    ],
)
def test_a_time_that_is_not_clear_is_refused(text, words):
    with pytest.raises(UserError, match=f"--until: .*{words}"):
        parse_time(text, ZONE, "--until")


def test_pruning_keeps_the_state_of_each_limit_at_the_cut(tmp_path, capsys):
    with closing(StoreWriter(tmp_path, StoreConfig(max_age="150s"))) as writer:
        commit(writer, 0, alarms=[alarm(1), alarm(2, sensor="co"), alarm(3, limit="cut")])
        commit(writer, 100, alarms=[alarm(4, "exceeded")])
        for now in 300, 400:
            commit(writer, now)
        commit(writer, 500, alarms=[alarm(5)])
        rows, _ = export(capsys, "--store", tmp_path / "store.db", "--events")
        assert [row["id"] for row in rows] == ["2", "3", "4", "5"]
        commit(writer, 900)
    rows, _ = export(capsys, "--store", tmp_path / "store.db", "--events")
    assert [row["id"] for row in rows] == ["2", "3", "5"]


@pytest.mark.parametrize("ends", [("",), ("", "-wal")], ids=["stopped", "running"])
def test_a_copy_in_a_read_only_folder_is_read_whole_and_left_alone(tmp_path, monkeypatch, ends):
    (copy := tmp_path / "copy").mkdir()
    with closing(StoreWriter(tmp_path, StoreConfig())) as writer:
        commit(writer, 0, [1, 2, 3])
        if "-wal" not in ends:
            writer.close()
        for end in ends:
            shutil.copy(tmp_path / f"store.db{end}", copy)
    monkeypatch.setattr(os, "access", lambda *_: False)  # no mode would keep root out
    assert main(["export", "--store", str(copy / "store.db"), "--out", str(tmp_path / "o")]) == 0
    assert len((tmp_path / "o").read_text().splitlines()) == 4
    assert len(list(copy.iterdir())) == len(ends)

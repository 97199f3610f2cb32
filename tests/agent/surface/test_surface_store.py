import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from firedamp.errors import UserError
from firedamp.surface.store.reader import Change, Span, SurfaceReader, is_surface_store
from firedamp.surface.store.writer import SurfaceWriter

T0 = 1_800_000_000.0


@pytest.fixture
def path(tmp_path):
    return tmp_path / "watch.db"


@pytest.fixture
def writer(path):
    with closing(SurfaceWriter(path, max_bytes=400_000)) as opened:
        yield opened


def change(number, state, time, sensor="ch4"):
    return Change("f", sensor, "cut", time, time + 1, {"id": number, "state": state})


def read(path):
    return closing(SurfaceReader(path))


def test_a_copy_of_the_one_file_has_each_change_once_and_in_order(writer, path, tmp_path):
    for number in 1, 2, 4, 3, 4, 5:
        writer.add_change(change(number, "clear", T0 + number))
    writer.commit(T0)
    copy = shutil.copy(path, tmp_path / "copy #1.db")
    for each in path, copy:
        with read(each) as reader:
            assert [c.message["id"] for c in reader.changes("f")] == [1, 2, 3, 4, 5]
    assert not list(tmp_path.glob("copy*-*"))


def test_readings_are_thinned_only_away_from_alarms_and_keep_their_peaks(writer, path):
    for step in range(6 * 360):
        now = T0 + 10 * step
        reading = {"value": 0.3, "min": 0.2, "max": 0.9 if step == 100 else 0.4}
        writer.add_reading("f", "ch4", now, now + 0.5, reading)
        if step == 4 * 360:
            writer.describe("f", "ch4", alarmed=now)
        if step % 30 == 29:
            writer.commit(now)
            writer.tidy(now)
    with read(path) as reader:
        quiet = reader.readings("f", "ch4", T0, T0 + 3600)
        around = reader.readings("f", "ch4", T0 + 3.5 * 3600, T0 + 4.5 * 3600)
    assert (len(quiet.time), len(around.time)) == (60, 360)
    assert quiet.time[quiet.max == 0.9].tolist() == [T0 + 1010]
    assert set(around.arrived - around.time) == {0.5}


def test_it_stays_within_its_size_and_keeps_each_limits_state(writer, path):
    random = np.random.default_rng(0)
    writer.add_change(change(1, "exceeded", T0, sensor="forgotten"))
    writer.describe("f", "ch4", alarmed=2 * T0)
    for hour in range(300):
        now = T0 + 3600 * hour
        writer.add_change(change(hour + 1, "warning", now))
        for step, value in enumerate(random.random(200)):
            writer.add_reading("f", "ch4", now + step, now + step, {"value": value})
        writer.commit(now)
        writer.tidy(now)
    assert path.stat().st_size <= 400_000
    with read(path) as reader:
        *ids, forgotten = [change.message["id"] for change in reader.changes("f")]
        assert (ids, forgotten) == (list(range(ids[0], 301)), 1)
        assert 90 <= len(ids) <= 101
        kept = reader.readings("f", "ch4").time
        assert (kept[0] > T0 + 3600, kept[-1]) == (True, now + 199)


def test_time_that_no_span_covers_was_not_listened_to(writer, path):
    for span in ("online", 10, 20), ("no_contact", 20, 30), ("online", 50, 60), ("removed", 60, 60):
        writer.set_span("f", *span)
    writer.set_span("other", "online", 60, 70)
    writer.commit(70)
    with read(path) as reader:
        assert reader.period == (10, 70)
        assert reader.spans("f") == [
            Span("online", 10, 20),
            Span("no_contact", 20, 30),
            Span("not_listening", 30, 50),
            Span("online", 50, 60),
            Span("removed", 60, 70),
        ]


@pytest.mark.parametrize("opener", [SurfaceReader, SurfaceWriter])
def test_a_newer_format_and_another_programs_file_are_refused(writer, path, opener):
    writer.close()
    assert is_surface_store(path)
    for pragma, said in ("user_version", "format 3 is newer"), ("application_id", "not a store"):
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(f"PRAGMA {pragma} = 3")
        with pytest.raises(UserError, match=said):
            opener(path)

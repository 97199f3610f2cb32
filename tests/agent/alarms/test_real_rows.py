"""A healthy mine does not pay for the doubts: real rows are `unknown` only in their gaps."""

import csv
from datetime import UTC, datetime
from itertools import islice, pairwise

import pytest

from rig.drive import Drive
from rig.needs import real_data

ROWS, MAX_SILENCE = 4000, 300
SENSOR = f'[sensors.ch4]\ntopic = "ch4"\nmax_silence = "{MAX_SILENCE}s"\nlimits.alarm = 5.0\n'


def readings(name, column):
    with real_data(name).open(newline="") as file:
        rows = csv.reader(file)
        index = next(rows).index(column)
        return [
            (datetime.fromisoformat(row[0]).replace(tzinfo=UTC).timestamp(), float(row[index]))
            for row in islice(rows, ROWS)
            if row[index]
        ]


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("w15117.csv", "044A02"),
        ("w15117.csv", "044A09"),
        ("silesia.csv", "MM116"),
        ("silesia.csv", "MM31"),
    ],
)
def test_the_share_of_unknown_is_what_the_gaps_explain(name, column):
    rows = readings(name, column)
    times = [time for time, _ in rows]
    face = Drive(SENSOR, wall=times[0])
    for time, value in rows:
        face.read(value, after=time - times[0] - face.now, time=time)

    changes = [(alarm.time, alarm.state) for alarm in face.alarms()] + [(times[-1], "the end")]
    unknown = sum(end - start for (start, was), (end, _) in pairwise(changes) if was == "unknown")
    silent = sum(max(later - earlier - MAX_SILENCE, 0) for earlier, later in pairwise(times))
    span = times[-1] - times[0]
    assert unknown / span == pytest.approx(silent / span, abs=0.001)

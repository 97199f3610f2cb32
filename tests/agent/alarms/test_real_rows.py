"""A healthy mine does not pay for the doubts: real rows are `unknown` only in their gaps.

The rows are real. Their delays, their clocks and a reboot of the gateway are simulated.
"""

import csv
import random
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
@pytest.mark.parametrize(
    ("delay", "skew", "drift"), [(0, 0, 0), (30, 0, 0), (30, 8 * 3600, 2e-3), (5, -600, -2e-3)]
)
def test_the_share_of_unknown_is_what_the_gaps_explain(name, column, delay, skew, drift):
    rows, chance = readings(name, column), random.Random(0)
    start, period = rows[0][0], min(b - a for (a, _), (b, _) in pairwise(rows))
    face, unknown, silent, last = Drive(SENSOR, wall=start), 0.0, 0.0, 0.0
    for number, (time, value) in enumerate(rows):
        taken = time - start
        if number == len(rows) // 2:
            face.restart(reboot=True)
        arrival = max(taken + chance.uniform(0, delay), face.now)
        # Nothing is known from when a reading is `max_silence` old until the next has come.
        silent += max(arrival - max(last + MAX_SILENCE, face.now), 0)
        while face.now < arrival:
            before, was = face.now, face.state
            face.wait(min(max(face.engine.due, before) + 1e-3, arrival) - before)
            unknown += (face.now - before) * (was == "unknown")
        face.read(value, after=0, time=time + skew + drift * taken)
        last = taken

    recoveries = 2 * max(300, 5 * period)  # at first contact, and after the reboot
    gaps = sum(b - a > MAX_SILENCE - 2 * delay for (a, _), (b, _) in pairwise(rows))
    assert silent - gaps * delay - 1 <= unknown <= silent + recoveries + gaps * (delay + 1)

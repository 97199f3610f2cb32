"""The store's files: their format, their limits, and what can be had from a damaged one."""

import os
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firedamp.config.service import StoreConfig
from firedamp.events import Event, Reading
from firedamp.service.mailbox import Mailbox
from firedamp.service.store.journal import Journal
from firedamp.service.store.reader import StoreReader
from firedamp.service.store.records import (
    FORMAT_VERSION,
    QueuedAlarm,
    Remark,
    WriteBatch,
    pack_entries,
    unpack_entries,
)
from firedamp.service.store.recovery import recover
from firedamp.service.store.writer import StoreWriter
from firedamp.service.uptime import Moment, Uptime
from rig.agent import Agent
from rig.gateway import ALARM, Head, exported, states

FIXTURES = Path(__file__).parents[1] / "stores"
FINITE = st.floats(allow_nan=False, allow_infinity=False)


def batch(now, values=(0.3,), snapshot=False, wall=1.7e9, **more):
    entries = [(Reading(now, wall, "ch4", value, now), Remark.NONE) for value in values]
    states = {"snapshot": b'{"at": %d}' % now} if snapshot else {}
    return WriteBatch(Moment(now, wall), entries, states=states, **more)


def stored_times(folder):
    with closing(StoreReader(folder / "store.db")) as reader:
        return sorted({event.now for row in reader.log() for event, _ in unpack_entries(row)})


def test_a_step_of_the_date_is_stored_though_no_sensor_reports(tmp_path):
    uptime, snapshots = Uptime(), []
    writer = StoreWriter(tmp_path, StoreConfig())
    journal = Journal(writer, uptime, Mailbox(), lambda _, whole: snapshots.append(whole))
    for step in 0, 1, 600, 600:
        journal.follow_date(now := uptime.now(), uptime.wall() + step)
        if now >= journal.due:
            journal.step(now)
    assert snapshots == [True, True]  # at the start, and at the step


@given(st.data(), st.sampled_from(Event.__args__), st.sampled_from(Remark))
def test_every_event_comes_back_to_the_last_bit(data, kind, remark):
    plain = {float: FINITE, str: st.text(), bool: st.booleans()}
    plain |= {kind | None: st.none() | values for kind, values in plain.items()}
    event = kind(**{name: data.draw(plain[hint]) for name, hint in kind.__annotations__.items()})
    assert unpack_entries(pack_entries([(event, remark)])) == [(event, remark)]


def test_recovery_gets_the_snapshot_what_followed_and_what_is_undelivered(tmp_path):
    first, second = (QueuedAlarm(n, "alarm", 0.0, b'{"id": %d}' % n) for n in (1, 2))
    with closing(StoreWriter(tmp_path, StoreConfig())) as writer:
        writer.commit(batch(1, snapshot=True, changes=[first]))
        writer.commit(batch(2, snapshot=True, changes=[second]))
        writer.commit(batch(3, [0.4, 0.5], delivered=[1]))
    recovered = recover(tmp_path)
    assert (recovered.snapshot, recovered.outbox, recovered.last) == (
        {"at": 2},
        [second],
        (3, 1.7e9),
    )
    assert [event.value for event in recovered.events] == [0.4, 0.5]


def test_age_goes_by_uptime_and_spares_what_a_recovery_needs(tmp_path):
    with closing(StoreWriter(tmp_path, StoreConfig(max_age="150s"))) as writer:
        for now in 100, 200, 300:
            change = QueuedAlarm(now, "alarm", 0.0, b"%d" % now)
            writer.commit(batch(now, snapshot=True, wall=4e9 * (now == 300), changes=[change]))
        assert stored_times(tmp_path) == [200, 300]
        writer.commit(batch(400))
        writer.commit(batch(9000))
    assert stored_times(tmp_path) == [300, 400, 9000]
    with closing(StoreReader(tmp_path / "store.db")) as reader:
        assert ([alarm for _, alarm in reader.changes()], len(reader.outbox())) == (
            ["200", "300"],
            3,
        )


def test_the_files_stay_within_max_size_and_shrink_to_a_lower_one(tmp_path):
    chance = random.Random(0)

    def fill(writer, moments):
        for now in moments:
            writer.commit(batch(now, [chance.random() for _ in range(500)], snapshot=now % 10 == 0))
            yield sum(file.stat().st_size for file in tmp_path.iterdir())

    with closing(StoreWriter(tmp_path, StoreConfig(max_size="2 MB"))) as writer:
        assert 1.4e6 < max(fill(writer, range(400))) <= 2e6
        writer.limits = StoreConfig(max_size="1 MB")
        assert list(fill(writer, range(400, 500)))[-1] <= 1e6
    kept = stored_times(tmp_path)
    assert kept == list(range(500 - len(kept), 500))


def test_damage_among_old_readings_costs_no_state(tmp_path):
    chance = random.Random(0)
    with closing(StoreWriter(tmp_path, StoreConfig())) as writer:
        for now in range(200):
            writer.commit(batch(now, [chance.random() for _ in range(10)], snapshot=now == 199))
    with (tmp_path / "store.db").open("r+b") as file:
        file.seek(20 * 1024)
        file.write(b"\xff" * 2048)
    damaged = (tmp_path / "store.db").read_bytes()
    assert recover(tmp_path).snapshot == {"at": 199}
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [damaged]
    assert (tmp_path / "damaged-1.db").exists()


def test_damage_that_a_commit_meets_is_set_aside_for_a_new_store(tmp_path):
    with closing(StoreWriter(tmp_path, StoreConfig())) as writer:
        writer.commit(batch(1, snapshot=True))
        writer.close()
        os.truncate(tmp_path / "store.db", 1500)
        with pytest.raises(sqlite3.DatabaseError):
            writer.commit(batch(2))
        writer.commit(batch(3, snapshot=True))
        assert writer.damaged == [tmp_path / "damaged-1.db"]
    assert stored_times(tmp_path) == [3]


def test_a_store_that_is_deleted_under_the_agent_is_made_again(tmp_path):
    with closing(StoreWriter(tmp_path / "state", StoreConfig())) as writer:
        writer.commit(batch(1, snapshot=True))
        shutil.rmtree(tmp_path / "state")
        with pytest.raises(FileNotFoundError):
            writer.commit(batch(100))
        writer.commit(batch(101, snapshot=True))
    assert stored_times(tmp_path / "state") == [101]


@pytest.mark.parametrize("error", [sqlite3.OperationalError("disk is full"), OSError("I/O error")])
def test_a_batch_is_stored_once_when_pruning_then_fails(tmp_path, error):
    def fail(*_):
        raise error

    with closing(StoreWriter(tmp_path, StoreConfig())) as writer:
        writer._prune = fail
        writer.commit(batch(1, snapshot=True))  # to raise would be to ask for the batch again
        assert f"cannot be deleted from the store ({error})" in writer.pruning_trouble
        del writer._prune
        writer.commit(batch(100))
        assert (writer.pruning_trouble, writer.damaged) == (None, [])
    assert stored_times(tmp_path) == [1, 100]


def test_a_store_of_an_earlier_format_takes_the_present_one_with_its_first_commit(tmp_path):
    shutil.copy(FIXTURES / "1/store.db", tmp_path)
    before = stored_times(tmp_path)
    with closing(StoreWriter(tmp_path, StoreConfig())) as writer:
        writer.commit(batch(1000))
    with closing(sqlite3.connect(tmp_path / "store.db")) as store:
        assert store.execute("PRAGMA user_version").fetchone() == (FORMAT_VERSION,)
    assert stored_times(tmp_path) == [*before, 1000]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_store_of_each_format_opens_whole(tmp_path, mosquitto, version):
    """stores/record.py made each, and says what is in it."""
    shutil.copytree(FIXTURES / str(version), tmp_path / "agent/state")
    client = mosquitto.client("firedamp/#")
    with Agent(tmp_path / "agent", mosquitto.url, (FIXTURES / "config.toml").read_text()) as agent:
        client.wait_for(ALARM, state="exceeded")
        assert states(client) == ["exceeded"]
        assert agent.get("/healthz")[1] == "ok\n"
        assert "afresh" not in agent.log
        rows = exported(agent)
        assert len(rows) == 61
        assert [row["state"] for row in exported(agent, "--events")][-2:] == ["clear", "exceeded"]
        # Whatever today's date is, the sensor's clock goes on from the last stored reading.
        head = Head(client, after=rows[-1]["time"])
        head.send(1.4, 1.4, 1.4)
        client.wait_for("forecast/ch4", origin=head.time, status="ok")

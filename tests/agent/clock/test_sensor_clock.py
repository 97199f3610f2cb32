"""Sensors' and gateways' clocks, as the engine meets them. docs/alarms.md gives the rule."""

import random

import pytest

from firedamp.events import ClockReset, Rejection
from rig.drive import T0, Drive

SENSOR = '[sensors.ch4]\ntopic = "ch4"\nlimits = { alarm = 1.0 }\n'
CALM = [0.3, 0.31, 0.32, 0.31] * 15
MINUTE = CALM[:7]
"""Readings 10 s apart, which span the minute in which a clock is confirmed."""
SETTLING = CALM[:20]
"""So many show that earlier timestamps, which did not keep pace, are over."""
YEAR_2099, DECADES_AGO = 4_070_908_800.0, -25 * 365 * 86400


def exceeded(skew=0):
    return Drive(SENSOR).stream(CALM, skew=skew).read(1.4, skew=skew)


def upload(face, start, count, after, each=1):
    """A buffer of calm readings 10 s apart, `each` to a message."""
    for number in range(1, count + 1):
        wait = after * ((number - 1) % each == 0)
        face.read(CALM[number % 4], after=wait, time=start + 10 * number)
    return face


def send_faults(face, count, skew):
    for _ in range(count):
        face.wait(10)
        face.send(Rejection, "ch4", "bad quality", fault=True, time=T0 + face.now + skew)
    return face


def never_cleared(face):
    return "clear" not in face.states()[face.states().index("exceeded") :]


# Ordinary worlds recover by themselves.


@pytest.mark.parametrize("skew", [-30, 0, 30])
def test_a_first_reading_that_agrees_with_the_gateways_date_clears_at_once(skew):
    assert Drive(SENSOR).read(0.3, skew=skew).state == "clear"
    assert Drive(SENSOR).read(0.3, skew=-9000, stored=True).read(0.3, skew=skew).state == "clear"


@pytest.mark.parametrize("skew", [DECADES_AGO, -8 * 3600, -120, 120, 8 * 3600, 3e8])
def test_a_clock_that_is_always_wrong_is_confirmed_in_a_minute_and_ages_nothing(skew):
    face = Drive(SENSOR).stream(MINUTE[:-1], skew=skew)
    assert (face.state, face.shown().reason, face.shown().key) == (
        "unknown",
        "clock unconfirmed",
        None,
    )
    face.read(0.3, skew=skew).wait(299)
    assert (face.state, face.engine.sensors["ch4"].skew_seconds) == ("clear", skew)


@pytest.mark.parametrize("drift", [-0.01, 0.01])
@pytest.mark.parametrize("period", [2, 60, 240])
def test_a_clock_that_drifts_never_looks_silent(drift, period):
    face = Drive(SENSOR)
    for number in range(800):
        face.read(CALM[number % 4], after=period, skew=drift * period * number)
    assert face.states() == ["clear"]


def test_a_slow_clock_is_followed_after_an_outage_in_which_it_lost_an_hour():
    face = exceeded()
    face.wait(3600 / 0.005)
    assert face.stream(SETTLING, skew=-3600).state == "clear"


@pytest.mark.parametrize(("before", "after"), [(0, 3600), (DECADES_AGO, 0), (3600, 0), (3e8, 0)])
def test_a_clock_that_is_stepped_forward_or_set_right_is_followed(before, after):
    assert exceeded(before).stream(SETTLING, skew=after).state == "clear"


def test_a_clock_that_is_set_right_in_steady_gas_is_not_taken_for_repeats():
    face = Drive(SENSOR).stream([0.3] * 100, skew=600).read(1.4, skew=600)
    assert face.stream([0.3] * 20).state == "clear"


@pytest.mark.parametrize("period", [2, 10, 60, 120])
@pytest.mark.parametrize("seed", range(25))
def test_after_a_reboot_delays_of_up_to_30_s_clear_within_five_minutes_or_messages(seed, period):
    chance, face = random.Random(seed), exceeded()
    face.restart(down=30, reboot=True)
    start = face.now
    for number in range(1, max(270 // period, 5 - (period == 60)) + 1):
        taken = start + number * period
        face.read(0.3, after=max(taken + chance.uniform(0, 30) - face.now, 0), time=T0 + taken)
    assert face.state == "clear"


@pytest.mark.parametrize("each", [1, 2, 12, 40])
@pytest.mark.parametrize(("history", "skew"), [([], -600), (CALM, 3600)])
def test_a_batch_is_judged_by_its_newest_reading(each, history, skew):
    face = Drive(SENSOR).stream(history).read(1.4, skew=skew * (not history))
    for _ in range(max(4, 40 // each)):
        face.wait(5 * each)
        for back in reversed(range(each)):
            face.read(0.3, after=0, skew=skew - 5 * back)
    assert face.state == "clear"


@pytest.mark.parametrize(("measured", "sent"), [(60, 10), (240, 60)])
def test_a_reading_that_is_sent_again_does_not_spoil_the_pace(measured, sent):
    face = exceeded()
    face.restart(down=30, reboot=True)
    for _ in range(4 * measured // sent):
        face.read(0.3, after=sent, time=T0 + (face.now + sent) // measured * measured)
    assert face.state == "clear"


@pytest.mark.parametrize(("every", "apart"), [(240, 0.5), (120, 1), (600, 0)])
def test_a_batch_may_come_as_many_messages_and_may_outlast_max_silence(every, apart):
    face = Drive(SENSOR)
    for batch in range(1, 9):
        face.wait(batch * every - face.now)
        for taken in range((batch - 1) * every + 10, batch * every + 1, 10):
            face.read(0.3 + taken / 1e5, after=apart, time=T0 + taken)
        assert face.state == "clear" or batch < 3


def test_a_plain_restart_keeps_the_clock_and_a_reboot_does_not():
    face = Drive(SENSOR).stream(CALM)
    face.restart(down=20)
    assert face.read(0.3).state == "clear"
    face.restart(down=20, reboot=True)
    face.restart(down=5)
    assert [face.read(value).state for value in MINUTE][-2:] == ["unknown", "clear"]


def test_a_reboot_that_overstates_the_pause_is_no_backlog():
    face = Drive(SENSOR, wall=T0 - 7200).stream(CALM)
    face.restart(down=7200, reboot=True)  # the date was set while it booted
    assert face.stream(MINUTE, skew=-7200).state == "clear"


def test_a_leap_of_decades_is_no_flat_spell():
    face = Drive(SENSOR).stream([0.3] * 9, skew=DECADES_AGO)
    assert face.stream([0.3] * 20).states() == ["clear", "unknown", "clear"]


# No backlog clears anything.


@pytest.mark.parametrize("boot", [0, 9.8, 30, 400])
@pytest.mark.parametrize(
    ("after", "each"), [(0.2, 1), (5, 1), (9, 1), (9.5, 1), (1, 5), (10, 60), (30, 6)]
)
def test_a_buffer_clears_nothing_after_a_power_cut_that_the_gateway_did_not_see(boot, after, each):
    face = exceeded()
    face.restart(down=boot, reboot=True)
    upload(face, T0 + 610, 360, after, each)
    face.restart()
    upload(face, T0 + 4210, 360, after, each)
    assert never_cleared(face)
    assert face.stream(SETTLING, skew=7810 - face.now).state == "clear"


@pytest.mark.parametrize("pace", [1.2, 1.5, 2])
@pytest.mark.parametrize("seed", range(5))
def test_nor_does_a_slow_buffer_whose_delay_varies(pace, seed):
    chance, face = random.Random(seed), exceeded()
    face.restart(down=30, reboot=True)
    for number in range(1, 600):
        arrival = 640 + 10 * number / pace + chance.uniform(0, 2)
        face.read(0.3, after=arrival - face.now, time=T0 + 610 + 10 * number)
    assert never_cleared(face)


def test_a_lag_does_not_become_drift_by_lasting():
    face = exceeded()
    face.wait(330)
    assert never_cleared(face.stream(CALM * 20, after=60, skew=-330))


@pytest.mark.parametrize("wall", [0, T0, T0 - 1800])
@pytest.mark.parametrize("skew", [0, DECADES_AGO])
@pytest.mark.parametrize("after", [0.01, 0.2, 9])
def test_a_buffer_at_first_contact_clears_nothing(wall, skew, after):
    assert "clear" not in upload(Drive(SENSOR, wall=wall), T0 + skew - 3600, 300, after).states()


@pytest.mark.parametrize("speed", [0.9, 1.0, 1.01, 1.05, 1.1])
def test_a_backlog_that_drains_slowly_clears_nothing_and_says_why(speed):
    face = exceeded()
    face.wait(3600)
    assert never_cleared(upload(face, T0 + 610, 720, after=10 / speed))
    assert face.shown().reason == "old readings"
    assert face.stream(SETTLING).state == "clear"


@pytest.mark.parametrize("first", [{}, {"time": YEAR_2099}, {"time": T0 + 800}, {"skew": 3600}])
def test_a_backlog_at_real_pace_clears_nothing_whatever_came_just_before_it(first):
    face = Drive(SENSOR).stream(CALM).read(1.4, after=3600, **first)
    assert never_cleared(upload(face, T0 + 610, 300, after=10))


def test_a_backlog_clears_nothing_as_it_passes_the_offset_of_a_clock_that_was_set_forward():
    face = exceeded()
    face.wait(7200)
    assert never_cleared(upload(face, T0 + 610 + 3600, 700, after=0.2))


@pytest.mark.parametrize("live", [1, 20])
def test_a_buffer_at_real_pace_is_not_followed_when_the_live_readings_stop(live):
    face = Drive(SENSOR).stream(CALM)
    face.wait(270)
    for _ in range(live):
        face.read(1.4).read(0.3, after=0, skew=-270)
    assert never_cleared(face.stream(CALM[:26], skew=-270))


@pytest.mark.parametrize("silence", [100, 3600])
def test_a_buffer_among_live_faults_clears_nothing(silence):
    face = exceeded()
    face.wait(silence)
    for _ in range(60):
        send_faults(face, 1, skew=0).read(0.3, after=1, skew=-silence - 1)
    assert never_cleared(face)


@pytest.mark.parametrize("first", ["reading", "fault"])
def test_a_buffer_that_fits_the_gateways_date_is_not_fresh_behind_a_newer_date(first):
    face = Drive(SENSOR)  # its date is 15 minutes behind
    face.read(0.3, skew=900) if first == "reading" else send_faults(face, 1, skew=900)
    assert face.read(0.3, after=0.1).state == "unknown"
    assert face.stream(SETTLING, skew=900).state == "clear"


@pytest.mark.parametrize("faults", [0, 1])
def test_a_queued_first_reading_clears_nothing_after_a_reboot(faults):
    face = send_faults(Drive(SENSOR), faults, skew=0)
    face.restart(down=10, reboot=True)  # it was off for an hour longer
    assert face.read(0.3, after=0, stored=True).state == "unknown"
    assert face.stream(SETTLING, skew=3600).state == "clear"


@pytest.mark.parametrize(("value", "state"), [(1.4, "exceeded"), (-9999, "unknown")])
@pytest.mark.parametrize("skew", [-3600, -245, 0])
def test_only_a_reading_taken_after_an_exceedance_or_a_fault_came_can_undo_it(value, state, skew):
    face = Drive(SENSOR).stream(CALM).read(value, after=250, skew=skew)
    assert face.read(0.3, after=0.1, skew=-240).state == state
    assert face.read(0.3).state == "clear"


def test_a_batch_does_not_end_its_own_exceedance():
    face = Drive(SENSOR).stream(CALM).read(1.4, after=60, skew=-20).read(0.3, after=0)
    assert face.state == "exceeded"
    assert face.read(0.3).state == "clear"


def test_punctual_faults_leave_no_allowance_for_drift():
    face = send_faults(Drive(SENSOR).stream(CALM), 600, skew=0)
    assert face.read(0.3, after=270, skew=-250).state == "clear"
    face.wait(51)
    assert face.state == "unknown"


def test_a_backlog_that_passed_for_live_is_doubted_once_it_gains_a_delay_on_any_of_its_arrivals():
    face = Drive(SENSOR)
    states = [face.read(0.3, after=30, skew=skew).state for skew in (-460, -435, -450, -440, -425)]
    assert states == ["unknown", "unknown", "clear", "clear", "unknown"]


def test_new_values_under_one_date_end_clear_after_a_quarter_of_max_silence():
    face = Drive(SENSOR).stream(CALM)
    frozen = T0 + face.now
    assert face.stream([0.4 + n / 100 for n in range(7)], time=frozen).state == "clear"
    face.read(0.5, time=frozen)
    assert (face.state, face.shown().reason) == ("unknown", "frozen timestamp")
    assert face.stream(MINUTE).state == "clear"


def test_a_clock_of_whole_minutes_is_not_frozen():
    face = Drive(SENSOR)
    for number in range(120):
        face.read(0.3 + number / 1000, time=(T0 + face.now + 10) // 60 * 60)
    assert face.states() == ["clear"]


def test_a_head_that_sticks_under_a_frozen_date_is_flat_when_the_date_runs_again():
    face = Drive(SENSOR + 'max_flat = "10m"').stream(CALM)
    face.stream([0.4, 0.5] + [0.4] * 70, time=T0 + face.now)
    assert face.read(0.4).shown().reason == "flat"


# Any other world names what settles it.


@pytest.mark.parametrize(("before", "after"), [(0, -3600), (3600, 600), (0, DECADES_AGO)])
def test_a_clock_that_is_set_back_names_a_command_and_that_settles_it(before, after):
    face = exceeded(before).stream(CALM * 3, skew=after)
    assert (face.state, face.shown().reason) == ("exceeded", "old readings")
    assert face.shown().detail.endswith("run: firedamp reset --clock ch4")
    face.send(ClockReset, "ch4")
    assert [face.read(value, skew=after).state for value in MINUTE][-2:] == ["exceeded", "clear"]


def test_the_command_is_no_way_to_clear_on_a_backlog_that_gains():
    face = exceeded()
    face.wait(3600)
    upload(face, T0 + 610, 10, after=5).send(ClockReset, "ch4")
    assert never_cleared(upload(face, T0 + 710, 300, after=5))


def test_a_fast_replay_clears_only_in_a_trial():
    live, trial = (
        upload(Drive(mode + SENSOR), T0 - 86400, 900, 0.5) for mode in ("", "trial = true\n")
    )
    assert ("clear" in live.states(), live.shown().key) == (False, "sensors.ch4.time_format")
    trial.read(1.4, after=0, time=T0).restart(down=2, reboot=True)
    assert trial.read(0.3, after=0, time=T0 + 10).states() == ["clear", "exceeded", "clear"]

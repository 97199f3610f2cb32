"""Sensors' and gateways' clocks, as the engine meets them."""

import random

import pytest

from firedamp.events import Rejection
from rig.drive import T0, Drive

FACE = """
[sensors.ch4]
topic = "ch4"
limits = { alarm = 1.0 }
[sensors.air]
topic = "air"
[forecasts.ch4]
sensor = "ch4"
step = "10s"
horizon = "1m"
"""
NO_FORECAST = FACE.partition("[forecasts")[0]
YEAR_2099 = 4_070_908_800.0
CALM = [0.3, 0.31, 0.32, 0.31] * 15


def origins(face):
    return [forecast.origin - T0 for forecast in face.forecasts(status="ok")]


def test_one_wild_date_can_raise_but_moves_no_time():
    face = Drive(FACE).stream(CALM).read(1.4, after=1, time=YEAR_2099)
    assert face.state == "exceeded"
    assert face.read(0.3, after=1, time=YEAR_2099 + 10).state == "exceeded"
    assert face.read(0.3, after=8).state == "clear"
    assert origins(face)[-2:] == [600, 610]


def test_a_burst_of_wild_dates_is_no_reset():
    face = Drive(FACE).stream(CALM).read(1.4)
    for number in range(50):
        face.read(0.3, after=0.01, time=YEAR_2099 + 10 * number)
    assert (face.state, face.notices) == ("exceeded", [])


def test_a_reading_dated_an_hour_ahead_does_not_turn_up_an_hour_later():
    face = Drive(FACE).stream(CALM).read(0.4, after=0, skew=3600).stream([0.3] * 360)
    assert face.window()[-1] == 0.3


@pytest.mark.parametrize("wild", [YEAR_2099, 1e9])
def test_a_wild_first_date_does_not_become_the_clock(wild):
    face = Drive(FACE).read(0.3, time=wild)
    assert face.state == "unknown"
    assert face.stream(CALM[:2]).state == "clear"
    assert origins(face.stream(CALM))[-1] == 630


@pytest.mark.parametrize("skew", [-3e8, -8 * 3600, 8 * 3600, 3e8])
def test_a_clock_that_is_reset_and_stays_so_is_followed_and_logged_once(skew):
    face = Drive(FACE).stream(CALM).stream(CALM, skew=skew)
    assert origins(face)[-1] == 1200 + skew
    assert len(face.notices) == 1
    assert face.state == "clear"


def test_old_readings_at_the_live_pace_are_no_reset_while_live_ones_come():
    face = Drive(FACE).stream(CALM)
    for _ in range(30):
        face.read(1.4, after=5).read(0.3, after=5, skew=-3600)
    assert (face.states()[-1:], face.notices) == (["exceeded"], [])
    assert face.states().count("exceeded") == 1


def test_a_backlog_at_first_contact_gives_no_clear():
    face = Drive(FACE)
    for second in range(-3600, -1800, 10):
        face.read(0.3, after=0.01, time=T0 + second)
    assert face.state == "unknown"


def test_a_sensor_in_the_wrong_time_zone_is_trusted_once_it_holds_steady():
    face = Drive(FACE).stream(CALM[:5], skew=-8 * 3600)
    assert face.state == "clear"
    assert face.engine.sensors["ch4"].skew_seconds == -8 * 3600


def test_a_clock_that_runs_slow_never_looks_silent():
    face = Drive(FACE)
    for number in range(800):
        face.read(CALM[number % 4], after=60, skew=-0.5 * number)
    assert face.states() == ["clear"]


def test_a_gateway_that_boots_in_1970_forecasts_throughout():
    face, steady = Drive(FACE, wall=0).stream(CALM), Drive(FACE).stream(CALM * 2)
    face.wall_offset = T0
    face.stream(CALM)
    assert face.forecasts(status="ok") == steady.forecasts(status="ok")
    assert face.states() == ["clear"]


def test_readings_without_times_stay_fresh_when_the_gateway_learns_the_date():
    face = Drive(FACE, wall=0).stream(CALM, time=None)
    face.wall_offset = T0
    assert origins(face.stream(CALM, time=None))[-1] == 1200
    assert face.states() == ["clear"]


def test_a_repeat_counts_once_but_another_value_at_that_time_is_a_second_reading():
    face = Drive(FACE).stream(CALM).read(0.3, after=5)
    face.read(0.3, after=0).read(0.5, after=0).wait(9)
    assert face.window()[-1] == pytest.approx(0.4)
    assert face.engine.sensors["ch4"].rejected == {"repeat": 1}


def test_a_retained_reading_without_a_time_enters_no_window():
    face = Drive(FACE).stream(CALM).read(0.9, after=5, time=None, stored=True).read(0.3, after=5)
    assert face.window()[-1] == 0.3


def test_an_old_low_reading_mends_the_window_and_does_not_clear():
    face = Drive(FACE).stream(CALM).read(1.4, after=20).read(0.5, after=0, skew=-10)
    assert face.state == "exceeded"
    assert face.read(1.4).window()[-3:] == [0.5, 1.4, 1.4]


def test_an_input_whose_clock_runs_fast_does_not_make_the_target_late():
    face = Drive(FACE + 'inputs = ["air"]')
    for value in CALM:
        face.read(2.0, sensor="air", skew=600).read(value, after=0)
    assert face.window()[-4:] == CALM[-4:]
    assert origins(face)[-1] == 600


def exceeded():
    return Drive(NO_FORECAST).stream(CALM).read(1.4)


def upload(face, start, count, after, each=1):
    """A buffer of calm readings 10 s apart, `each` to a message."""
    for number in range(1, count + 1):
        wait = after * ((number - 1) % each == 0)
        face.read(CALM[number % 4], after=wait, time=start + 10 * number)
    return face


@pytest.mark.parametrize("boot", [0, 9.8, 30, 400])
@pytest.mark.parametrize(("after", "each"), [(0.2, 1), (5, 1), (9, 1), (1, 5), (10, 60)])
def test_a_buffer_clears_nothing_after_a_power_cut_that_the_gateway_did_not_see(boot, after, each):
    face = exceeded()
    face.restart(down=boot, reboot=True)
    upload(face, T0 + 610, 360, after, each)
    face.restart()
    upload(face, T0 + 4210, 360, after, each)
    assert face.states()[-1:] == ["exceeded"] != face.states()[-2:-1]
    skew = 7810 - face.now
    assert face.stream(CALM[:4], skew=skew).state == "clear"


def test_a_buffer_that_has_lost_its_oldest_readings_clears_nothing_either():
    face = exceeded()
    face.restart(down=30, reboot=True)
    assert upload(face, T0 + 4000, 300, after=0.2).state == "exceeded"
    assert face.shown().reason == "clock unconfirmed"


@pytest.mark.parametrize("reboot", [False, True])
def test_after_a_restart_the_second_reading_clears(reboot):
    face = Drive(FACE).stream(CALM)
    face.restart(down=20, reboot=reboot)
    assert [face.read(0.3).state for _ in range(2)] == ["unknown", "clear"]


@pytest.mark.parametrize("most_delay", [9, 20])
@pytest.mark.parametrize("seed", range(10))
def test_a_varying_delay_does_not_hold_up_a_plain_restart(seed, most_delay):
    chance, face = random.Random(seed), Drive(NO_FORECAST)

    def state_after(readings):
        for _ in range(readings):
            face.read(0.3, skew=-chance.uniform(0, most_delay))
        return face.state

    assert state_after(60) == "clear"
    face.restart(down=5)
    assert state_after(1) == "unknown"
    assert state_after(3) == "clear"  # a delay over the period may put one out of order


def test_a_plain_restart_does_not_confirm_what_a_reboot_left_in_doubt():
    face = exceeded()
    face.restart(down=30, reboot=True)
    face.restart(down=5)
    assert upload(face, T0 + 610, 20, after=8).state == "exceeded"


def test_a_backlog_clears_nothing_after_a_plain_restart():
    face = exceeded()
    face.restart(down=280)
    assert upload(face, T0 + 610, 20, after=2).state == "exceeded"


def test_a_fast_replay_goes_on_across_a_restart():
    face = upload(Drive(FACE), T0, 50, after=0.01).read(1.4, after=0, time=T0 + 510)
    face.restart(down=2)
    assert face.read(0.3, after=0, time=T0 + 520).state == "clear"


def test_a_reboot_that_overstates_the_pause_is_no_backlog():
    face = Drive(FACE, wall=T0 - 7200).stream(CALM)
    face.restart(down=7200, reboot=True)  # the date was set while it booted
    assert face.stream(CALM[:5], skew=-7200).state == "clear"


def test_a_buffer_at_first_contact_clears_nothing_on_a_gateway_without_a_date():
    assert upload(Drive(FACE, wall=0), T0, 100, after=0.2).states() == []


@pytest.mark.parametrize("speed", [0.9, 1.0, 1.01, 1.05, 1.1])
def test_a_backlog_that_drains_slowly_clears_nothing_and_says_why(speed):
    face = exceeded()
    face.wait(3600)
    assert upload(face, T0 + 610, 720, after=10 / speed).state == "exceeded"
    assert (face.shown().reason, face.shown().key) == ("old readings", "sensors.ch4.time_format")
    assert face.read(0.3).state == "clear"


def test_a_backlog_that_follows_one_live_reading_is_no_clock_reset():
    face = Drive(FACE).stream(CALM).read(1.4, after=3600)
    assert upload(face, T0 + 600, 359, after=10).state == "exceeded"


def test_a_clock_that_was_set_back_during_a_long_silence_is_followed():
    face = exceeded()
    face.wait(7200)
    assert face.stream(CALM[:30], skew=-3600).state == "exceeded"
    assert face.stream(CALM[:2], skew=-3600).state == "clear"


@pytest.mark.parametrize("each", [1, 2, 12])
@pytest.mark.parametrize(("history", "skew"), [([], -600), (CALM, -3600), (CALM, 3600)])
def test_a_wrong_clock_is_followed_whatever_the_size_of_its_batches(each, history, skew):
    face = Drive(NO_FORECAST).stream(history).read(1.4, skew=skew * (not history))
    for _ in range(max(3, 8 // each)):
        face.wait(5 * each)
        for back in reversed(range(each)):
            face.read(0.3, after=0, skew=skew - 5 * back)
    assert face.state == "clear"


def test_a_clock_that_falls_back_in_steady_gas_is_not_taken_for_repeats():
    face = Drive(NO_FORECAST).stream([0.3] * 100).read(1.4).stream([0.3] * 4, skew=-600)
    assert face.state == "clear"


@pytest.mark.parametrize("seed", range(10))
def test_a_clock_is_confirmed_despite_jitter_and_whole_seconds(seed):
    chance, face = random.Random(seed), exceeded()
    face.restart(down=30, reboot=True)
    for _ in range(18):
        face.wait(chance.uniform(9, 11))
        face.read(0.3, after=0, time=round(T0 + 7200 + face.now - chance.uniform(0, 2)))
    assert face.state == "clear"


def test_a_clock_that_is_a_little_slow_from_first_contact_stops_ageing_its_readings():
    face = Drive(NO_FORECAST).stream(CALM[:3], after=240, skew=-120)
    changes = face.states()
    assert face.stream(CALM, after=240, skew=-120).states() == changes
    assert face.state == "clear"


def test_a_clock_that_falls_back_by_little_more_than_its_period_is_followed():
    face = Drive(NO_FORECAST).stream(CALM[:5], after=100).stream(CALM[:3], after=100, skew=-250)
    changes = face.states()
    assert face.stream(CALM, after=100, skew=-250).states() == changes
    assert (face.state, len(face.notices)) == ("clear", 1)


def test_a_slow_backlog_that_begins_with_repeats_clears_nothing():
    face = Drive(NO_FORECAST).stream(CALM[1:] + CALM[:1]).read(1.4, after=1)
    face.wait(3600)
    assert upload(face, T0 + 520, 100, after=10).state == "exceeded"


def test_a_brokers_queue_establishes_no_clock_that_is_years_off():
    face = Drive(NO_FORECAST)
    for number in range(50):
        face.read(0.3, after=0.01, time=1e9 + 10 * number, stored=True)
    assert face.states() == []


def test_a_clock_that_fell_back_during_an_outage_is_followed():
    face = exceeded()
    face.wait(3600)
    upload(upload(face, T0 + 610, 180, after=0.001), T0 + 1815, 180, after=0.001)
    assert face.stream(CALM[:5], skew=-595).state == "clear"


def test_a_clock_that_slips_just_after_a_restart_is_soon_confirmed():
    face = exceeded()
    face.restart(down=30, reboot=True)
    assert face.read(0.3).stream(CALM[:10], after=30, skew=-20).states()[-1] == "clear"


def test_a_clock_that_fell_back_by_a_little_more_than_a_silence_is_followed():
    face = exceeded()
    face.wait(3585)
    assert face.stream(CALM[:6], skew=-3600).state == "clear"


def test_a_slow_backlog_that_is_a_little_out_of_order_clears_nothing():
    face = exceeded()
    face.wait(3600)
    face.read(0.3, time=T0 + 620).read(0.3, time=T0 + 640).read(0.3, time=T0 + 630)
    assert upload(face, T0 + 640, 100, after=10).state == "exceeded"


DECADES_AGO = -25 * 365 * 86400


def test_a_buffer_behind_the_first_reading_of_a_wild_clock_is_no_replay():
    face = Drive(NO_FORECAST).read(1.4, skew=DECADES_AGO)
    assert upload(face, T0 + DECADES_AGO - 900, 90, after=0.2).states() == ["exceeded"]
    assert face.stream(CALM[:6], skew=DECADES_AGO).state == "clear"


def test_a_buffer_after_a_reboot_is_no_replay_though_only_one_reading_came_before():
    face = Drive(NO_FORECAST).read(1.4, skew=DECADES_AGO)
    face.restart(down=30, reboot=True)
    assert upload(face, T0 + DECADES_AGO + 10, 90, after=0.2).states() == ["exceeded"]


def test_a_fall_excuses_no_lag_that_comes_after_it():
    face = exceeded().read(0.3, skew=-600)
    face.wait(900)
    assert upload(face, T0 + 20, 100, after=10).state == "exceeded"


def send_faults(face, count, skew):
    for _ in range(count):
        face.wait(10)
        face.send(Rejection, "ch4", "bad quality", fault=True, time=T0 + face.now + skew)
    return face


def test_a_clock_that_falls_back_among_faults_is_followed():
    face = send_faults(send_faults(exceeded(), 5, skew=0), 90, skew=-600)
    assert face.stream(CALM[:5], skew=-600).state == "clear"


@pytest.mark.parametrize("silence", [100, 3600])
def test_a_slow_buffer_among_live_faults_clears_nothing(silence):
    face = exceeded()
    face.wait(silence)
    for _ in range(60):
        send_faults(face, 1, skew=0).read(0.3, after=1, skew=-silence - 1)
    assert face.states()[-2:] == ["clear", "exceeded"]


def test_a_buffered_reading_does_not_end_a_live_fault_however_long_the_clock_has_kept_pace():
    face = Drive(NO_FORECAST).stream(CALM * 4)
    face.wait(40)
    assert send_faults(face, 1, skew=0).read(0.3, after=0.2, skew=-20).state == "unknown"


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("date", [T0 + 600, YEAR_2099])
def test_a_clock_that_loses_time_while_its_dates_are_wrong_is_followed(date, stored):
    face = Drive(NO_FORECAST).stream(CALM[:10], after=60)
    for number in range(8):
        face.read(1.4 + number / 100, after=60, time=date, stored=stored)
    assert face.stream(CALM[:4], after=60, skew=-480).state == "clear"


def test_one_wild_date_does_not_make_a_slow_backlog_live():
    face = exceeded()
    face.wait(3600)
    assert upload(face.read(0.3, time=YEAR_2099), T0 + 620, 100, after=10).state == "exceeded"


def test_a_clock_that_falls_back_within_its_first_batch_is_followed():
    face = Drive(NO_FORECAST).read(0.3, skew=-3600).read(1.4, after=0)
    assert face.stream(CALM[:5], skew=-3600).state == "clear"


def test_a_pause_that_was_overstated_by_less_than_max_silence_stops_ageing_readings():
    face = Drive(NO_FORECAST, wall=T0 - 200).stream(CALM[:5], after=120)
    face.restart(down=200, reboot=True)  # the date was set right while it booted
    changes = face.stream(CALM[:4], after=120, skew=-200).states()
    assert face.stream(CALM, after=120, skew=-200).states() == changes
    assert face.state == "clear"


def test_a_slow_buffer_that_follows_its_own_newest_reading_is_no_clock_reset():
    face = exceeded()
    face.wait(3600)
    assert upload(face.read(0.3, time=T0 + 800), T0 + 610, 100, after=10).state == "exceeded"


def test_a_head_that_sticks_under_a_frozen_date_is_flat_when_the_date_runs_again():
    face = Drive(NO_FORECAST.replace("limits", 'max_flat = "10m"\nlimits')).stream(CALM)
    face.stream([0.4, 0.5] + [0.4] * 70, time=T0 + face.now)
    assert face.read(0.4).shown().reason == "flat"


@pytest.mark.parametrize("faults", [0, 1])
def test_a_queued_first_reading_clears_nothing_after_a_reboot(faults):
    face = send_faults(Drive(NO_FORECAST), faults, skew=0)
    face.restart(down=10, reboot=True)  # it was off for an hour longer
    assert face.read(0.3, after=0, stored=True).state == "unknown"
    assert face.stream(CALM[:5], skew=3600).state == "clear"


def test_a_clock_that_leaps_with_no_silence_leaves_no_gap_for_a_buffer():
    face = Drive(NO_FORECAST).stream(CALM[:5], after=60).read(1.4, after=60, skew=290)
    assert face.stream(CALM[:3], after=60).state == "clear"


def test_a_leap_of_decades_over_a_restart_is_no_flat_spell():
    face = Drive(NO_FORECAST).stream([0.3] * 5, skew=DECADES_AGO)
    face.restart(down=30, reboot=True)
    assert face.stream([0.3] * 6).state == "clear"


def test_a_leap_over_a_power_cut_does_not_bring_an_old_flood_back():
    face = Drive(NO_FORECAST).stream([1.4, 0.3] * 5).stream(CALM * 3)
    face.restart(down=30, reboot=True)
    face.stream(CALM[:6], skew=3000)
    for number, value in enumerate([1.4, 0.3, 1.4]):
        face.read(value, after=0, time=T0 + 3050 + number, stored=True)
    assert face.read(0.3, skew=3000).states()[-2:] == ["exceeded", "clear"]


@pytest.mark.parametrize("first", ["reading", "fault"])
def test_a_buffer_that_fits_the_gateways_date_is_not_fresh_behind_a_newer_date(first):
    face = Drive(NO_FORECAST)  # its date is 15 minutes behind
    if first == "reading":
        face.read(0.3, skew=900)
    else:
        send_faults(face, 1, skew=900)
    assert face.read(0.3, after=0.1).state == "unknown"
    assert face.stream(CALM[:8], skew=900).state == "clear"


def test_a_buffer_is_no_replay_behind_a_reading_that_is_dated_further_ahead():
    face = Drive(NO_FORECAST).stream(CALM).read(1.4, after=480, skew=3600)
    for number, value in enumerate(CALM[:40]):
        face.read(value, after=0.2, time=T0 + 3600 + 610 + 10 * number)
    assert face.states()[-1] == "exceeded"
    assert face.stream(CALM[:6], skew=3600).state == "clear"


@pytest.mark.parametrize(("value", "state"), [(1.4, "exceeded"), (-9999, "unknown")])
def test_only_a_reading_taken_after_a_misdated_one_came_can_undo_it(value, state):
    face = Drive(NO_FORECAST).stream(CALM).read(value, after=250, time=YEAR_2099)
    assert face.read(0.3, after=0.1, skew=-240).state == state
    assert face.read(0.3).state == "clear"


@pytest.mark.parametrize("skews", [[-60], [3600, 3610, 3620, 3630]])
def test_a_batch_whose_clock_may_have_stepped_does_not_end_its_own_exceedance(skews):
    face = Drive(NO_FORECAST).stream(CALM).read(1.4, after=180, skew=-120)
    for skew in skews:
        assert face.read(0.3, after=0, skew=skew).state == "exceeded"
    assert face.stream(CALM[:4], after=180, skew=-120).state == "clear"


def test_readings_that_come_within_a_millisecond_end_an_exceedance_as_slower_ones_do():
    face = Drive(NO_FORECAST).stream(CALM).read(1.4)
    assert face.read(0.3, after=0, skew=10).state == "clear"


def test_a_fault_with_a_frozen_date_is_not_undone_by_the_buffer_behind_it():
    face = Drive(NO_FORECAST).stream(CALM)
    face.wait(170)
    send_faults(face, 1, skew=-140)
    assert face.read(0.3, after=0.1, skew=-140).state == "unknown"
    assert face.read(0.3).state == "clear"


def test_a_buffer_amid_live_faults_clears_nothing_however_well_it_keeps_pace():
    face = Drive(NO_FORECAST).stream(CALM).stream(CALM[:2], skew=-20)
    face.wait(160)
    for value in CALM[:12]:
        send_faults(face, 1, skew=-20).read(value, after=0, skew=-160)
        assert face.state == "unknown"


def test_a_queued_reading_does_not_make_the_buffer_behind_it_look_like_a_replay():
    face = Drive(NO_FORECAST).read(0.3, skew=DECADES_AGO)
    face.read(1.4, after=490, skew=DECADES_AGO - 430, stored=True)
    assert face.read(0.3, after=20, skew=DECADES_AGO - 390).state == "exceeded"


@pytest.mark.parametrize("live", [1, 20])
def test_a_buffer_at_real_pace_is_not_followed_when_the_live_readings_stop(live):
    face = Drive(NO_FORECAST).stream(CALM)
    face.wait(270)
    for _ in range(live):
        face.read(1.4).read(0.3, after=0, skew=-270)
    assert face.stream(CALM[:6], skew=-270).state == "exceeded"


def test_a_backlog_that_gains_does_not_keep_pace_by_passing_an_earlier_offset():
    face = Drive(NO_FORECAST.replace("limits", 'max_silence = "30m"\nlimits'))
    for number, value in enumerate(CALM[:12]):
        face.read(value, after=600 / 1.05, time=T0 - 16000 + 600 * number - 120 * (number > 2))
    assert "clear" not in face.states()


def test_punctual_faults_leave_no_allowance_for_drift():
    face = send_faults(Drive(NO_FORECAST).stream(CALM), 600, skew=0)
    assert face.read(0.3, after=270, skew=-260).state == "clear"
    assert face.read(0.31, after=0, skew=-250).state == "clear"
    face.wait(51)
    assert face.state == "unknown"


def test_a_flat_spell_begins_with_the_queued_readings_that_were_dated_ahead():
    face = Drive(NO_FORECAST.replace("limits", 'max_flat = "12m"\nlimits'))
    face.stream(CALM[:8], after=60).restart(reboot=True)  # it was off for 15 minutes
    for minute in range(7, 16):
        face.read(0.4, after=0, skew=60 * minute, stored=True)
    assert face.stream([0.4] * 4, after=60, skew=900).state == "clear"
    assert face.read(0.4, after=60, skew=900).shown().reason == "flat"


def test_a_clock_that_falls_back_in_a_queue_is_followed_past_the_queues_first_date():
    face = Drive(NO_FORECAST.replace("limits", 'max_silence = "30m"\nlimits'))
    face.stream(CALM[:5], after=600).read(0.4, after=2760, time=T0 + 3599, stored=True)
    for time in 600, 1200, 1800:
        face.read(0.5, after=0, time=T0 + time, stored=True)
    face.read(0.6, after=240, skew=-3600)
    assert face.stream([0.6, 0.7], after=600, skew=-3600).state == "clear"


def test_a_buffer_at_real_pace_is_not_followed_behind_a_date_that_is_far_ahead():
    face = Drive(NO_FORECAST).stream(CALM).read(1.4, after=280, skew=3600)
    assert face.stream(CALM[:20], skew=3600 - 270).state == "exceeded"
    assert face.stream(CALM[:5], skew=3600).state == "clear"

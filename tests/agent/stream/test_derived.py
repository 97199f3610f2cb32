from math import isnan

import pytest

from firedamp.config import DerivedConfig
from firedamp.events import LinkLost
from firedamp.stream.formula import derive
from rig.drive import T0, Drive

GOAF = """
[sensors.co]
topic = "co"
unit = "ppm"
[sensors.o2]
topic = "o2"
[sensors.n2]
topic = "n2"
[derived.graham]
kind = "graham"
inputs = { co = "co", o2 = "o2", n2 = "n2" }
limits = { alarm = 1.0 }
"""
GAS = {"co": 0.02, "co2": 1.0, "h2": 0.01, "o2": 17.2, "n2": 80.0}  # a deficit of 4


@pytest.mark.parametrize(
    ("kind", "roles", "expected"),
    [
        ("graham", "co o2 n2", 0.5),
        ("young", "co2 o2 n2", 0.25),
        ("jones_trickett", "co2 co h2 o2 n2", 1.0125 / 4),
        ("jones_trickett", "co2 co o2 n2", 1.015 / 4),
    ],
)
def test_the_indices_follow_their_formulas(kind, roles, expected):
    config = DerivedConfig(kind=kind, inputs={role: role for role in roles.split()})
    assert derive(config, {role: GAS[role] for role in roles.split()}) == pytest.approx(expected)


def test_a_ratio_over_zero_is_unknown():
    config = DerivedConfig(kind="ratio", inputs={"numerator": "a", "denominator": "b"})
    assert isnan(derive(config, {"numerator": 0.0, "denominator": 0.0}))


def sample(goaf, co, o2):
    goaf.read(co, sensor="co").read(o2, after=0, sensor="o2").read(80, after=0, sensor="n2")
    return goaf.alarms(sensor="graham")[-1]


@pytest.mark.parametrize("unit", ["ppm", "PPMv", "ppm CO"])
def test_an_index_carries_limits_and_takes_ppm_from_the_sensors_unit(unit):
    alarm = sample(Drive(GOAF.replace('unit = "ppm"', f'unit = "{unit}"')), co=600, o2=17.2)
    assert (alarm.state, alarm.value) == ("exceeded", pytest.approx(1.5))


def test_a_new_reading_is_not_mixed_with_the_last_samples():
    goaf = Drive(GOAF)
    sample(goaf, co=50, o2=20.2)
    sample(goaf, co=200, o2=17.2)  # 200 ppm over the old deficit would be 2.0
    assert goaf.states(sensor="graham") == ["clear"]


def test_a_slow_input_does_not_hold_back_a_fast_one():
    goaf = Drive(GOAF)
    sample(goaf, co=200, o2=17.2)
    goaf.read(600, sensor="co").wait(3)
    assert goaf.states(sensor="graham") == ["clear", "exceeded"]


def test_an_undefined_index_is_unknown_and_not_zero():
    goaf = Drive(GOAF)
    sample(goaf, co=200, o2=17.2)
    alarm = sample(goaf, co=0, o2=21.1)
    assert (alarm.state, alarm.value, alarm.reason) == ("unknown", None, "undefined")


def test_an_index_is_unknown_while_an_input_is_faulty_or_silent():
    goaf = Drive(GOAF)
    sample(goaf, co=200, o2=17.2)
    goaf.fault(sensor="o2").read(200, sensor="co").wait(5)
    sample(goaf, co=200, o2=17.2)
    goaf.stream([200] * 40, sensor="co")
    assert goaf.states(sensor="graham") == ["clear", "unknown", "clear", "unknown"]


ANALYSER = GOAF.replace('topic = "', 'max_silence = "2h"\ntopic = "')
QUIET, HEATED = {"co": 5, "o2": 20.4, "n2": 79}, {"co": 200, "o2": 12, "n2": 85}


def report(goaf, gases, apart=20, period=600, without=(), skews=None):
    start = goaf.now
    for name, value in gases.items():
        if name not in without:
            goaf.read(value, after=0, sensor=name, skew=(skews or {}).get(name, 0))
        goaf.wait(apart)
    goaf.wait(start + period - goaf.now)


def indices(goaf):
    return [round(value, 2) for _, value in goaf.engine.sensors["graham"].recent]


@pytest.mark.parametrize(
    ("apart", "period"), [(0, 600), (20, 600), (20, 120), (5, 30), (300, 3600)]
)
@pytest.mark.parametrize("order", [("co", "o2", "n2"), ("n2", "co", "o2")])
def test_an_analysers_samples_are_never_mixed(apart, period, order):
    goaf = Drive(ANALYSER)
    for gases in QUIET, HEATED, QUIET, HEATED:
        report(goaf, {name: gases[name] for name in order}, apart, period)
    # Until the cycle is known, a sample's gases must come within about a minute of each other.
    assert indices(goaf) == [0.09, 0.19, 0.09, 0.19][2 * (apart > 60) :]
    assert goaf.states(sensor="graham") == ["clear"]


def test_a_start_in_the_middle_of_a_sample_mixes_none():
    goaf = Drive(ANALYSER)
    report(goaf, QUIET, without=["co"])
    report(goaf, HEATED)
    assert indices(goaf) == [0.19]


def test_a_restart_in_the_middle_of_a_sample_mixes_none():
    goaf = Drive(ANALYSER)
    report(goaf, QUIET)
    goaf.read(200, after=0, sensor="co").restart(down=15)
    report(goaf, {"o2": 12, "n2": 85}, period=585)
    report(goaf, QUIET)
    report(goaf, HEATED)
    assert indices(goaf) == [0.19, 0.09, 0.19]
    assert goaf.states(sensor="graham") == ["clear", "unknown", "clear"]


@pytest.mark.parametrize("lost", ["co", "o2", "n2"])
def test_a_sample_that_lacks_a_gas_is_unknown_and_not_mixed(lost):
    goaf = Drive(ANALYSER)
    report(goaf, QUIET)
    report(goaf, HEATED, without=[lost])
    assert goaf.shown(sensor="graham").reason == "incomplete sample"
    for gases in QUIET, HEATED, QUIET:
        report(goaf, gases)
    assert indices(goaf) == [0.09, 0.09, 0.19, 0.09]
    assert goaf.states(sensor="graham") == ["clear", "unknown", "clear"]


def test_inputs_whose_clocks_differ_still_make_samples():
    goaf = Drive(ANALYSER)
    for gases in QUIET, QUIET, HEATED:
        report(goaf, gases, skews={"o2": 400})
    assert indices(goaf) == [0.09, 0.19]


def test_a_continuous_input_is_not_mixed_with_half_a_sample():
    goaf = Drive(ANALYSER)
    for second in range(0, 1800, 10):
        goaf.read(5, sensor="co")
        gas = {0: "o2", 20: "n2"}.get(second % 600)
        if gas:
            goaf.read((HEATED if second // 600 == 1 else QUIET)[gas], after=0, sensor=gas)
    assert set(indices(goaf)) == {0.09, 0.0}
    assert goaf.states(sensor="graham") == ["clear"]


@pytest.mark.parametrize(("key", "reason"), [("max_flat", "flat"), ("max_silence", "silent")])
def test_an_index_is_unknown_from_the_moment_that_an_input_is(key, reason):
    goaf = Drive(GOAF.replace('topic = "o2"', f'topic = "o2"\n{key} = "1m"\nlimits.alarm = 25'))
    sample(goaf, co=200, o2=17.2)
    for number in range(10):
        goaf.read(200 + number, sensor="co").read(80 + number / 99, after=0, sensor="n2")
        if reason == "flat":
            goaf.read(17.2, after=0, sensor="o2")
    index, oxygen = goaf.alarms(sensor="graham")[-1], goaf.alarms(sensor="o2")[-1]
    assert goaf.states(sensor="graham") == ["clear", "unknown"]
    assert (index.time, oxygen.reason) == (oxygen.time, reason)
    assert f"o2 is in doubt: {reason}" in index.detail


def test_an_index_is_not_cleared_by_an_input_from_before_a_lost_link():
    goaf = Drive(GOAF)
    sample(goaf, co=200, o2=17.2)
    goaf.send(LinkLost)
    goaf.stream([200] * 5, sensor="co")
    assert goaf.states(sensor="graham") == ["clear", "unknown"]
    sample(goaf, co=200, o2=17.2)
    goaf.wait(5)
    assert goaf.states(sensor="graham")[-1] == "clear"


def test_an_index_goes_on_when_a_reload_gives_it_another_input():
    goaf = Drive(GOAF)
    sample(goaf, co=200, o2=17.2)
    goaf.reload(GOAF.replace('o2 = "o2"', 'o2 = "spare"') + '[sensors.spare]\ntopic = "spare"')
    goaf.read(600, sensor="co").read(17.2, after=0, sensor="spare").read(80, after=0, sensor="n2")
    assert goaf.states(sensor="graham") == ["clear", "unknown", "exceeded"]


def test_an_index_is_fresh_for_no_longer_than_the_oldest_reading_in_it():
    goaf = Drive(GOAF)
    report(goaf, QUIET, period=290)
    goaf.read(5, after=0, sensor="co").wait(11)  # the next sample has only begun
    assert goaf.states(sensor="graham") == ["clear", "unknown"]


FIRE = {"co": 600, "o2": 19.2, "n2": 80}  # an index of 3


def test_a_buffer_sent_newest_first_mixes_no_samples_and_raises_for_a_past_fire():
    goaf = Drive(ANALYSER)
    report(goaf, QUIET)
    report(goaf, QUIET)
    goaf.wait(1800)
    goaf.read(200, after=0, sensor="co")
    for start, gases in (2400, QUIET), (1800, FIRE), (1200, QUIET):
        for name, second in ("n2", 40), ("o2", 20), ("co", 0):
            goaf.read(gases[name], after=0.1, sensor=name, time=T0 + start + second)
    raised = [each for each in goaf.alarms(sensor="graham") if each.state == "exceeded"]
    assert [(each.value, each.time - T0) for each in raised] == [(pytest.approx(3), 1840)]
    assert set(indices(goaf)) <= {0.09, 3.0}


def test_a_sample_with_a_frozen_timestamp_still_raises():
    goaf = Drive(ANALYSER)
    for gases in QUIET, HEATED, FIRE:
        goaf.wait(540)
        for name, value in gases.items():
            goaf.read(value, after=20, sensor=name, time=T0 + 560)
    assert goaf.states(sensor="graham") == ["exceeded"]


def test_a_clock_that_steps_back_within_a_sample_does_not_split_it():
    goaf = Drive(ANALYSER)
    for _ in range(4):
        report(goaf, QUIET, period=300)
    report(goaf, FIRE, period=300, skews={"o2": -120, "n2": -120})
    assert indices(goaf) == [0.09] * 4 + [3.0]


def test_undated_samples_are_not_mixed_when_the_gateways_date_is_set_back():
    goaf = Drive(ANALYSER)
    for gases in QUIET, HEATED, QUIET, HEATED:
        goaf.wall_offset -= 600 * (goaf.now > 1700)
        for name, value in gases.items():
            goaf.read(value, after=20, sensor=name, time=None)
        goaf.wait(540)
    assert goaf.states(sensor="graham") == ["clear"]


def test_an_outage_after_the_first_sample_mixes_none():
    goaf = Drive(ANALYSER)
    report(goaf, QUIET, period=2400)
    report(goaf, QUIET, period=240, without=["co"])
    report(goaf, HEATED, period=240)
    assert indices(goaf) == [0.09, 0.19]


def test_a_queue_that_comes_topic_by_topic_gives_each_sample_once():
    goaf = Drive(ANALYSER)
    for _ in range(3):
        report(goaf, QUIET)
    goaf.wait(1300)
    for name, second in ("o2", 20), ("n2", 40), ("co", 0):
        for start, gases in (1800, HEATED), (2400, FIRE), (3000, QUIET):
            goaf.read(gases[name], after=0.1, sensor=name, time=T0 + start + second, stored=True)
    assert indices(goaf) == [0.09] * 3 + [0.19, 3.0, 0.09]
    assert goaf.states(sensor="graham")[-1] == "exceeded"  # the last was taken before that came
    goaf.wait(500)
    report(goaf, QUIET)  # after a queue, a clock must first keep pace again
    report(goaf, QUIET)
    assert goaf.states(sensor="graham")[-1] == "clear"


def raised(goaf):
    return [round(a.value, 2) for a in goaf.alarms(sensor="graham") if a.state == "exceeded"]


def steady(samples=4, config=ANALYSER):
    goaf = Drive(config)
    for _ in range(samples):
        report(goaf, QUIET)
    return goaf


def test_a_clock_that_steps_back_by_one_cycle_mixes_no_samples():
    goaf = steady()
    for gases in HEATED, FIRE:
        report(goaf, gases, skews=dict.fromkeys(gases, -600))
    assert raised(goaf) == [3.0]


def test_a_gas_that_completes_an_overdue_sample_clears_nothing():
    goaf = steady()
    report(goaf, HEATED, without=["co"])
    goaf.read(600, after=0, sensor="co", skew=-600).wait(5)  # it may be of the next sample
    assert goaf.states(sensor="graham") == ["clear", "unknown"]


def test_a_date_that_a_queue_gives_twice_is_matched_in_order():
    goaf = steady()
    goaf.wait(1800)
    for name, second in ("o2", 20), ("n2", 40), ("co", 0):
        for lap, gases in enumerate([QUIET, HEATED]):
            goaf.read(gases[name], 0.1, name, time=T0 + 3000 + second + lap / 10, stored=True)
    assert indices(goaf)[4:] == [0.09, 0.19]


def test_an_undated_sample_that_lost_its_first_gas_to_a_reboot_gives_no_index():
    goaf = Drive(ANALYSER)
    for name, value in HEATED.items():
        goaf.read(value, after=20, sensor=name, time=None)
    goaf.restart(down=10, reboot=True)
    for name in "o2", "n2":
        goaf.read(QUIET[name], after=20, sensor=name, time=None)
    goaf.wait(100)
    assert goaf.states(sensor="graham") == ["clear", "unknown"]


def test_a_late_gas_does_not_join_the_live_sample_that_it_comes_with():
    goaf = steady()
    report(goaf, QUIET, without=["o2"])
    goaf.read(20.4, after=0, sensor="o2", time=T0 + 2420)
    report(goaf, {"n2": 85, "co": 200, "o2": 12})
    assert (raised(goaf), indices(goaf)[-1]) == ([], 0.19)


def test_a_buffer_with_a_frozen_date_is_not_mixed_with_live_gases():
    goaf = steady()
    goaf.wait(1800)
    frozen = {"time": T0 + 2400}
    goaf.read(200, 0, "co", **frozen).read(79, 0, "n2", **frozen).read(20.4, 0.4, "o2", **frozen)
    goaf.read(5, 0.4, "co", **frozen).read(12, 19, "o2", **frozen).read(85, 20, "n2", **frozen)
    assert raised(goaf) == []
    assert goaf.shown(sensor="graham").reason == "incomplete sample"


def test_a_gas_that_is_steady_under_a_frozen_date_still_completes_its_sample():
    goaf = steady()
    for gases in QUIET, FIRE | {"n2": 79}:
        for name, value in gases.items():
            goaf.read(value, after=20, sensor=name, time=T0 + 2400)
        goaf.wait(540)
    assert raised(goaf) == [3.46]  # 6 / (0.265 * 79 - 19.2)


def test_an_input_that_a_reload_adds_waits_for_the_rest_of_its_sample():
    goaf = steady()
    goaf.reload(
        ANALYSER.replace('co = "co"', 'co = "b"') + '[sensors.b]\ntopic = "b"\nunit = "ppm"'
    )
    for _ in range(2):
        report(goaf, {"b": 5, "o2": 20.4, "n2": 79})
        report(goaf, {"b": 200, "o2": 12, "n2": 85})
    assert (raised(goaf), indices(goaf)[-4:]) == ([], [0.09, 0.19, 0.09, 0.19])


@pytest.mark.parametrize("every", [2, 3, 10])
def test_a_slow_input_does_not_wait_for_a_slower_one(every):
    goaf = Drive(ANALYSER)
    for number in range(4 * every + 1):
        goaf.read(5, after=120, sensor="co")
        if not number % every:
            goaf.read(20.4, after=0, sensor="o2").read(79, after=0, sensor="n2")
    goaf.read(600, after=120, sensor="co").wait(3)
    assert goaf.states(sensor="graham")[-1] == "exceeded"


def test_sensors_that_are_spaced_evenly_give_an_index_with_each_reading():
    goaf = Drive(ANALYSER)
    for _ in range(4):
        report(goaf, QUIET, apart=200)
    goaf.read(600, after=0, sensor="co").wait(3)
    assert goaf.states(sensor="graham")[-1] == "exceeded"


@pytest.mark.parametrize("faulty", ["co", "o2", "n2"])
def test_the_first_whole_sample_after_a_fault_clears(faulty):
    goaf = steady()
    for name, value in QUIET.items():
        goaf.fault(sensor=name) if name == faulty else goaf.read(value, after=0, sensor=name)
        goaf.wait(20)
    goaf.wait(540)
    report(goaf, QUIET)
    assert goaf.states(sensor="graham") == ["clear", "unknown", "clear"]


def test_a_queue_in_which_the_clock_fell_back_between_two_samples_dates_gives_each_sample():
    goaf = Drive(ANALYSER)
    for _ in range(3):
        report(goaf, QUIET, period=240)
    goaf.wait(900)
    for name, second in ("n2", 40), ("o2", 20), ("co", 0):
        for start, gases in (720, FIRE), (960, QUIET), (840, HEATED):
            goaf.read(gases[name], after=0.1, sensor=name, time=T0 + start + second, stored=True)
    assert raised(goaf) == [3.0]


def test_gases_that_fit_no_sample_end_a_clear_at_once():
    goaf = steady()
    goaf.wait(600)
    for name, value in FIRE.items():
        goaf.read(value, after=20, sensor=name, time=T0 + 2500)
    shown = goaf.shown(sensor="graham")
    assert (shown.state, shown.reason) == ("unknown", "incomplete sample")


def test_an_exceedance_ends_only_on_inputs_that_were_all_read_after_it():
    goaf = Drive(GOAF)
    sample(goaf, co=600, o2=17.2)
    goaf.stream([200] * 5, sensor="co").wait(5)
    assert goaf.states(sensor="graham") == ["exceeded"]
    sample(goaf, co=200, o2=17.2)
    goaf.wait(5)
    assert goaf.states(sensor="graham") == ["exceeded", "clear"]


def test_an_index_gives_the_present_cause_and_first_the_one_that_names_a_command():
    goaf = steady()
    goaf.fault(sensor="co")
    assert "co is in doubt" in goaf.shown(sensor="graham").detail
    for _ in range(6):
        report(goaf, QUIET, without=["co"], skews={"n2": -86400})
    goaf.wait(5400)
    report(goaf, QUIET, without=["co"], skews={"n2": -86400})
    assert "firedamp reset --clock n2" in goaf.shown(sensor="graham").detail


def test_an_index_blames_no_input_that_has_recovered():
    goaf = steady()
    goaf.fault(sensor="co").read(5, sensor="co")
    assert goaf.shown(sensor="graham").reason == "incomplete sample"


@pytest.mark.parametrize(
    "schedule",
    [
        {"co": (10, 0), "o2": (10, 0), "n2": (10, 0)},
        {"co": (600, 0), "o2": (600, 20), "n2": (600, 40)},
        {"co": (3600, 0), "o2": (3600, 300), "n2": (3600, 600)},
        {"co": (10, 5), "o2": (600, 0), "n2": (600, 20)},
        {"co": (10, 0), "o2": (30, 5), "n2": (70, 3)},
    ],
)
def test_a_trial_gives_the_values_of_a_backtest(schedule):
    """The schedule gives each input's interval, and the time of its first reading."""
    end = 8 * max(interval for interval, _ in schedule.values())
    rows = sorted((t, n) for n, (step, first) in schedule.items() for t in range(first, end, step))
    backtest, trial = Drive(ANALYSER), Drive("trial = true\n" + ANALYSER)
    for time, name in rows:
        value = HEATED[name] + time / end
        backtest.read(value, after=time - backtest.now, sensor=name)
        trial.read(value, after=0.001, sensor=name, time=T0 + time)
    backtest.wait(3)
    trial.wait(3)
    expected, found = backtest.engine.sensors["graham"], trial.engine.sensors["graham"]
    assert expected.readings > 5
    assert (found.readings, found.recent) == (expected.readings, expected.recent)

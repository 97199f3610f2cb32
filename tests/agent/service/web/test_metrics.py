import re
import subprocess
from math import nan

import pytest
from prometheus_client.parser import text_string_to_metric_families

from firedamp.events import Maintenance, Overload
from rig.broker import Mosquitto
from rig.face import CONFIG, ESTIMATE, ServedFace
from rig.gateway import SENSOR, LiveHead, gateway, wait_for_metric
from rig.needs import ROOT, tool

FIGURES = [
    "firedamp_sensor_value",
    "firedamp_forecast_value",
    "firedamp_forecast_lower",
    "firedamp_forecast_upper",
    "firedamp_forecast_limit_probability",
    "firedamp_estimate_value",
    "firedamp_estimate_lower",
    "firedamp_estimate_upper",
]


@pytest.fixture
def face():
    with ServedFace() as served:
        yield served.step(40)


@pytest.fixture(scope="module")
def busy():
    """A face on which everything has happened, so that every metric has a sample."""
    idle = """[sensors.idle]
        topic = "idle"
        [forecasts.idle]
        sensor = "idle"
        [estimates.idle]
        model = "drum.firedamp"
        inputs.shearer = "idle"
        """
    with ServedFace(CONFIG + ESTIMATE + idle) as face:
        face.step(900).rise_to_a_warning().step(3, corner=1.2).fault(sensor="intake")
        face.stream([1.2, 0.3] * 12, after=1, sensor="return").foresee(earliest_seconds=30)
        yield face


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """What a real agent serves after three messages. The service's own metrics are in it."""
    folder = tmp_path_factory.mktemp("bare")
    with Mosquitto(folder / "broker") as broker, gateway(folder, broker, SENSOR) as agent:
        LiveHead(broker.client()).send(0.3, 0.3, 0.3)
        wait_for_metric(agent, "mqtt_received_total", 3)
        return agent.get("/metrics")[1]


def state_of(face, sensor, limit="alarm"):
    samples = face.samples("firedamp_alarm_state", sensor=sensor, limit=limit)
    assert sorted(sample.value for sample in samples) == [0, 0, 0, 1]
    return next(sample.labels["state"] for sample in samples if sample.value)


def test_promtool_finds_no_fault(busy, bare):
    assert all(family.samples for family in busy.families())
    for text in busy.request("/metrics")[2], bare:
        done = subprocess.run(
            [tool("promtool"), "check", "metrics"], input=text, text=True, capture_output=True
        )
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_the_reference_lists_every_metric_with_its_labels(busy, bare):
    served = {
        family.name + "_total" * (family.type == "counter"): set(family.samples[0].labels) - {"le"}
        for family in (*text_string_to_metric_families(bare), *busy.families())
        if family.name.startswith("firedamp_") and family.samples
    }
    page = (ROOT / "docs/metrics.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(firedamp_\w+)` \|([^|]*)\|", page, re.MULTILINE)
    assert {name: set(re.findall(r"\w+", labels)) for name, labels in rows} == served


def test_the_figures_are_those_that_were_published(face):
    face.step(corner=0.41, shearer=100)
    told = face.forecasts("corner")[-1]
    assert face.values("firedamp_sensor_value", sensor="corner") == [0.41]
    assert face.values("firedamp_sensor_timestamp_seconds", sensor="corner") == [told.origin]
    assert face.values("firedamp_readings_total", sensor="corner") == [41]
    assert face.values("firedamp_forecasts_total") == [len(face.forecasts("corner", "ok"))]
    assert face.values("firedamp_forecast_value") == told.mean
    assert face.values("firedamp_forecast_lower", horizon_seconds="30") == told.lower[:1]
    assert face.values("firedamp_forecast_upper", horizon_seconds="600") == told.upper[-1:]
    assert face.values("firedamp_estimate_value") == [pytest.approx(30)]


def test_nothing_has_a_value_before_the_first_reading():
    with ServedFace() as face:
        assert [name for name in FIGURES if face.samples(name)] == []
        assert face.values("firedamp_readings_total") == [0] * 5
        assert state_of(face, "corner") == "unknown"


@pytest.mark.parametrize("cause", ["silence", "an engine that gets no tick", "a stall"])
def test_what_is_stale_is_absent_and_only_an_exceedance_stands(face, cause):
    face.step(intake=0.7)
    assert all(face.samples(name) for name in FIGURES)
    if cause == "silence":
        face.wait(301)
    elif cause == "a stall":
        face.feel(unhealthy=["the engine has stalled"])
    else:
        face.now += 301
    assert [name for name in FIGURES if face.samples(name)] == []
    assert (state_of(face, "corner"), state_of(face, "intake")) == ("unknown", "exceeded")
    assert face.values("firedamp_forecast_status", status="no_data") == [1]
    assert face.values("firedamp_sensor_trouble") == [1] * 5
    assert len(face.samples("firedamp_sensor_timestamp_seconds")) == 5


def test_a_forecast_goes_when_it_expires_though_its_sensor_is_well(face):
    face.send(Overload, True)
    assert face.step(3).samples("firedamp_forecast_value")
    assert not face.step().samples("firedamp_forecast_value")
    assert face.values("firedamp_forecasts_shed_total") == [4]
    assert state_of(face, "corner") == "clear"


def test_a_sensor_whose_clock_is_years_off_keeps_its_forecast():
    with ServedFace() as face:
        face.stream([0.3, 0.31] * 20, after=30, sensor="corner", skew=-3e8)
        assert len(face.samples("firedamp_forecast_value")) == 20
        assert face.values("firedamp_sensor_clock_skew_seconds") == [-3e8]


def test_a_fault_code_is_counted_and_is_no_value(face):
    face.fault(sensor="corner")
    assert not face.samples("firedamp_sensor_value", sensor="corner")
    for name in ("firedamp_readings_rejected_total", "firedamp_sensor_trouble"):
        assert face.values(name, sensor="corner", reason="fault code") == [1]


def test_a_problem_has_its_reason_and_its_key(face):
    face.step(corner=-1)
    key = {"reason": "out of range", "key": "sensors.corner.range"}
    assert (
        face.values("firedamp_sensor_problem")
        == face.values("firedamp_sensor_problem", **key)
        == [1]
    )
    assert face.values("firedamp_forecast_problem", **key) == [1]
    assert not face.step(2).samples("firedamp_sensor_problem")


def test_a_held_alarm_has_its_crossings(face):
    face.stream([1.2, 0.3] * 12, after=1, sensor="return")
    [before] = face.values("firedamp_alarm_held_crossings")
    face.stream([1.2, 0.3] * 3, after=1, sensor="return")
    assert face.values("firedamp_alarm_held_crossings", sensor="return") == [before + 3]
    assert (face.values("firedamp_alarm_held", sensor="return"), state_of(face, "return")) == (
        [1],
        "exceeded",
    )


def test_how_soon_a_limit_may_be_reached_is_a_metric(face):
    face.foresee(earliest_seconds=240)
    assert face.values("firedamp_forecast_earliest_seconds", limit="alarm") == [240]
    assert not face.foresee(earliest_seconds=None).samples(
        "firedamp_forecast_earliest_seconds", limit="alarm"
    )


def test_without_a_link_nothing_is_clear(face):
    face.step(intake=0.7).feel(connected=False)
    assert not any(face.values("firedamp_alarm_state", state="clear"))
    assert (face.samples("firedamp_sensor_value"), state_of(face, "intake")) == ([], "exceeded")


def test_imputed_slots_are_counted_once_they_have_settled(face):
    before = face.values("firedamp_forecast_imputed_slots_total")[0]
    face.step(2, corner=nan).step(12)
    assert face.values("firedamp_forecast_imputed_slots_total") == [before + 2]


def test_a_brief_exceedance_leaves_a_count_and_calibration_gas_does_not(face):
    face.step(intake=0.7).step()
    face.send(Maintenance, "intake", 600)
    face.step(intake=2.0).step()
    assert state_of(face, "intake") == "clear"
    assert face.values("firedamp_alarm_changes_total", sensor="intake", state="exceeded") == [1]


def test_a_long_horizon_is_thinned_and_keeps_its_end():
    with ServedFace(CONFIG + 'horizon = "100m"') as face:
        samples = face.step(40).samples("firedamp_forecast_value")
        assert [int(s.labels["horizon_seconds"]) for s in samples] == list(range(120, 6001, 120))


def test_a_name_stays_one_label():
    name = 'CH₄ "top"\\} 1\nup 0'
    with ServedFace('[sensors."CH₄ \\"top\\"\\\\} 1\\nup 0"]\ntopic = "a"') as face:
        assert face.read(0.3, sensor=name).values("firedamp_sensor_value", sensor=name) == [0.3]


def test_latency_is_a_histogram_of_every_message(bare):
    assert 'firedamp_handling_seconds_bucket{le="+Inf"} 3.0' in bare
    assert "firedamp_handling_seconds_count 3.0" in bare

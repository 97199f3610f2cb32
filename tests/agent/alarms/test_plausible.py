"""Values that cannot be measurements, with no `range` and under the shipped configs."""

import tomllib

import pytest

from firedamp.alarms.plausible import plausible_values
from firedamp.config import Face
from rig.drive import Drive
from rig.needs import ROOT

METHANE, CO = "limits.alarm = 1.0", "limits.alarm = 24"
OXYGEN, AIR = "low_limits.alarm = 19.5", "low_limits.alarm = 0.25"
SHIPPED = [ROOT / "configs/example.toml", *sorted(ROOT.glob("configs/presets/*.toml"))]


def sensor(keys, unit=None):
    return Drive(f'[sensors.ch4]\ntopic = "t"\n{keys}\n' + (f'unit = "{unit}"' if unit else ""))


@pytest.mark.parametrize("with_unit", [False, True])
@pytest.mark.parametrize(
    ("keys", "unit", "safe", "dangerous", "codes"),
    [
        (METHANE, "%", 0.3, 1.6, [-1, -0.99, -9.99, -127, -9999, -3.4e38]),
        (CO, "ppm", 5, 60, [-1, -9.99, -99, -32768]),
        ("limits.alarm = 200", "ppm", 5, 300, [-1, -9.99]),
        (OXYGEN, "%", 20.9, 16, [9999, 65535, 655.35, 255, 99.99, 999.9, 3.4e38]),
        (AIR, "m/s", 2.5, 0.05, [65535, 9999, 655.35, 255, 99.9]),
        ("limits.alarm = 0", "°C", -5, 3, [-127, -999, -9999]),
    ],
)
def test_a_fault_code_on_the_safe_side_clears_nothing(
    keys, unit, with_unit, safe, dangerous, codes
):
    for code in codes:
        face = sensor(keys, unit * with_unit).stream([safe, code])
        assert (face.state, face.shown().key) == ("unknown", "sensors.ch4.range"), code
        assert face.stream([dangerous, code]).states() == ["clear", "unknown", "exceeded"], code


@pytest.mark.parametrize(
    ("keys", "unit", "values"),
    [
        (METHANE, None, [-0.02, -0.1, 0]),
        (CO, "ppm", [-0.5, -2]),
        (AIR, None, [0.4, 18]),
        (OXYGEN, "%", [20.9, 25]),
        ("limits.alarm = 30", "°C", [-1, -45]),
        ("low_limits.alarm = -20", None, [-1, -19, 40]),
        ("low_limits.alarm = 950", "hPa", [999, 1076]),
    ],
)
def test_what_a_healthy_sensor_may_read_is_a_reading(keys, unit, values):
    assert sensor(keys, unit).stream(values).states() == ["clear"]


def test_a_sensor_that_truly_reads_below_zero_is_told_which_key_to_set():
    face = sensor("limits.alarm = 30").stream([-20, -21, -22])
    told = face.alarms()[-1]
    assert (told.state, told.reason, told.key) == ("unknown", "out of range", "sensors.ch4.range")
    assert "It read -20" in told.detail
    face.reload(face.config + "range = [-40, 60]")
    assert face.read(-23).state == "clear"


@pytest.mark.parametrize(
    ("keys", "code"), [(CO, 9999), (METHANE, 65535), (METHANE, 655.35), (METHANE, 3000)]
)
def test_a_code_on_the_dangerous_side_exceeds_and_reaches_no_model(keys, code):
    face = sensor(keys + '\n[forecasts.ch4]\nsensor = "ch4"\nstep = "10s"')
    face.stream([0.3, 0.31] * 20).stream([code] * 2)
    assert (face.state, face.forecast.status) == ("exceeded", "no_data")
    assert (face.forecast.reason, face.forecast.key) == ("out of range", "sensors.ch4.range")
    assert max(face.read(0.3).window()[-10:]) < 0.4


def test_the_carbon_monoxide_of_a_fire_is_a_reading():
    assert sensor(CO, "ppm").read(6000).engine.sensors["ch4"].trouble is None


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_every_shipped_sensor_has_a_range_that_allows_drift_and_no_code(path):
    for config in Face(sensors=tomllib.loads(path.read_text())["sensors"]).sensors.values():
        plausible = plausible_values(config)
        assert config.range
        assert not any(code in plausible for code in (-127, -99, 9999, 65535))
        if config.limits:
            assert -0.02 in plausible
            assert -1 not in plausible


@pytest.mark.parametrize(
    ("keys", "unit", "dangerous", "code"),
    [
        (OXYGEN + "\nscale = 0.001", "%", 16, 65.535),
        (OXYGEN + "\nscale = 0.0005", "%", 16, 32.7675),
        (AIR + "\nscale = 0.001", "m/s", 0.05, 9.999),
        (AIR, "m/s", 0.05, 32.767),
        (OXYGEN, None, 16, 655.34),
        (OXYGEN, None, 16, 655.3499755859375),
        (OXYGEN, "%", 16, 99.9000015258789),
    ],
)
def test_a_code_clears_nothing_once_scaled_or_rounded_to_32_bits(keys, unit, dangerous, code):
    assert sensor(keys, unit).stream([dangerous, code]).states() == ["exceeded"]


@pytest.mark.parametrize(
    ("unit", "value"), [("volts", 1140), ("%", 112), ("%RH", 100.4), ("%/min", -2), ("ppm/h", -8)]
)
def test_an_input_that_is_no_gas_is_not_bounded_like_one(unit, value):
    assert sensor("", unit).read(value).engine.sensors["ch4"].trouble is None

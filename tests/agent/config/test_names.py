import tomllib
from dataclasses import replace

import pytest

from firedamp.config.settings import Settings
from firedamp.engine.wiring import Wiring
from firedamp.errors import UserError
from firedamp.service.reload.last_good_models import LastGoodModels
from rig.graphs import forecasting
from rig.model_files import repacked

SENSORS = """
[sensors.corner]
topic = "c"
column = "044A02"
[sensors.return]
topic = "r"
column = "044A03"
"""
FAN = '[sensors.fan]\ntopic = "f"'
PLAIN = SENSORS.replace("column", "label")
MAP = 'inputs = { 044A02 = "corner", 044A03 = "return" }'


def wired(columns, keys="", sensors=SENSORS):
    """The sensors that feed a model of these columns, with 30 s steps and 10 minutes ahead."""
    model = forecasting(lambda: 0)["forecasts.ch4"]
    spec = model.spec.model_copy(update={"target": columns[0], "inputs": columns})
    face = Settings(**tomllib.loads(f'{sensors}\n[forecasts.a]\nmodel = "a.firedamp"\n{keys}'))
    plan = Wiring(face, {"forecasts.a": replace(model, spec=spec)}).forecasts["a"]
    return [source.sensor for source in plan.sources]


@pytest.mark.parametrize("columns", [("044A02", "044A03"), ("corner", "return")])
@pytest.mark.parametrize(
    ("sensors", "keys"),
    [
        (SENSORS, ""),
        (SENSORS, MAP),
        (PLAIN, MAP),
        (SENSORS + FAN, 'inputs = ["return", "fan"]'),
        (SENSORS, 'sensor = "corner"\ninputs = ["return"]\nstep = "30s"\nhorizon = "10m"'),
        (SENSORS, 'sensor = "044A02"\ninputs = ["044A03"]\nmax_gap = 5'),
        (SENSORS.replace("044A03", "044 a03"), ""),
    ],
)
def test_a_model_of_either_name_fits_one_config(columns, sensors, keys):
    assert wired(columns, keys, sensors) == ["corner", "return"]


def test_a_forecasts_own_map_comes_before_a_column():
    swapped = 'inputs = { 044A02 = "return", 044A03 = "corner" }'
    assert wired(("044A02", "044A03"), swapped) == ["return", "corner"]


@pytest.mark.parametrize(
    ("sensors", "keys", "message"),
    [
        (SENSORS.replace("A03", "A02"), "", "'044A02' is also the column of the sensor 'corner'"),
        (SENSORS.replace("044A03", "corner"), "", "'corner' is also the name of the sensor"),
        (PLAIN, "", 'give its sensor column = "044A02"'),
        (SENSORS, 'sensor = "return"', "'044A02' and '044A03' would both be the sensor 'return'"),
        (SENSORS + FAN, 'inputs = { F1 = "fan" }', "the model reads no 'F1'"),
        (SENSORS, 'inputs = ["fan"]', "the model reads no 'fan'"),
        (SENSORS, 'step = "1m"', "forecasts.a.step: the model's is 30s"),
        (SENSORS, 'horizon = "20m"', "forecasts.a.horizon: the model's is 10m"),
        (SENSORS, "max_gap = 0", "forecasts.a.max_gap: the model's is 5"),
    ],
)
def test_a_clash_is_named(sensors, keys, message):
    with pytest.raises(UserError) as refusal:
        wired(("044A02", "044A03"), keys, sensors)
    assert message in str(refusal.value)


def test_the_agent_swaps_in_a_model_that_calls_its_target_by_the_other_name(longwall, tmp_path):
    def by_columns(manifest):
        manifest.update(target="044A02", inputs=["044A02", "044A03", "shearer"])

    path, copies = tmp_path / "a.firedamp", LastGoodModels(tmp_path / "state")
    table = tomllib.loads(SENSORS + '[sensors.shearer]\ntopic = "s"')
    settings = Settings(**table, forecasts={"a": {"model": path}})
    for change, target in (by_columns, "044A02"), (lambda manifest: None, "corner"):
        repacked(longwall.model, path, change, reseal=True)
        setup = copies.set_up(settings)
        assert (setup.models["forecasts.a"].spec.target, setup.refusals) == (target, {})

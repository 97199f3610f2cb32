"""`--derive`, and that a history gives the numbers that the gateway gave."""

import re
import tomllib

import numpy as np
import pytest

from firedamp.cli import main
from firedamp.config import Face
from firedamp.config.settings import load_settings
from firedamp.decode import Decoder
from firedamp.engine.wiring import Wiring
from firedamp.errors import UserError
from firedamp.models.manifest import Model, Spec
from firedamp_trainer.demo.tables import TUBES
from firedamp_trainer.history import History
from firedamp_trainer.history.derived import parse_derived, with_derived
from firedamp_trainer.history.names import with_sensors
from firedamp_trainer.recipes import load_recipe
from rig.drive import T0, Drive
from rig.needs import ROOT

PRESET = (ROOT / "configs/presets/self-heating.toml").read_text().replace("gateway =", "#")


def derived(history, text):
    name, config = parse_derived(text)
    return with_derived(history, {name: config})[0].columns[name]


def test_derive_takes_a_formula_a_ratio_or_an_index():
    gases = {"CO (ppm)": 100, "O2": 15.2, "CH4": 12.39, "CO2": 2}
    table = History(None, {name: np.array([value], float) for name, value in gases.items()})
    assert derived(table, "x = 2 * 'CO (ppm)' / co2") == [100]
    assert derived(table, "CO (ppm)/CO2") == [50]
    by_difference = "g=graham:co=CO (ppm),ch4=CH4,co2=CO2"
    assert derived(table, by_difference) == pytest.approx([0.289], abs=5e-4)
    with pytest.raises(UserError, match=r"--derive 'x=co2 \*\* 2': at character 1"):
        parse_derived("x=co2 ** 2")
    with pytest.raises(UserError, match="no time column"):
        derived(table, "x=mean(co2, '1h')")


def test_a_column_with_a_hyphen_is_not_read_as_a_difference():
    table = History(None, {"CO": np.array([5.0]), "CO-2": np.array([40.0])})
    assert derived(table, "x=2 * 'CO-2'") == [80]
    with pytest.raises(UserError, match="put the name CO-2 in quotes"):
        derived(table, "x=2 * co-2")


def test_rows_without_times_never_lend_each_other_a_reading():
    random = np.random.default_rng(0)
    a, b = np.where(random.random((2, 300)) < [[0.1], [0.6]], np.nan, random.random((2, 300)))
    np.testing.assert_array_equal(derived(History(None, {"a": a, "b": b}), "a/b"), a / b)


def test_a_history_gives_the_gateways_numbers_for_gases_that_come_in_turn():
    config = re.sub(r"\[forecasts.*", "", PRESET, flags=re.DOTALL).replace("14d", "4d")
    tube, goaf, live = TUBES["goaf"].table().columns, Drive(config), {}
    goaf.engine.observer = lambda s, r, _: live.setdefault(s.name, {}).update({r.time: r.value})
    for hour in [*range(50), *range(56, 130)]:
        goaf.wait(3600 * hour - goaf.now)
        for name, values in tube.items():
            if (hour, name) != (20, "o2"):
                goaf.read(values[hour], after=5, sensor=name)
    goaf.wait(10)
    times = np.unique([time for each in live.values() for time in each])

    def column(name):
        return np.array([live[name].get(time, np.nan) for time in times])

    face = Face(**tomllib.loads(config))
    export = History(times, {name: column(name) for name in tube})
    export = with_sensors(export, face, {name: name for name in face.quantities})
    history, _ = with_derived(export, face.derived)
    for name in face.derived:
        assert len(live[name]) > 30
        np.testing.assert_array_equal(history.columns[name], column(name), name)


@pytest.mark.parametrize("name", ["self-heating-rvm", "goaf-co-rnn"])
def test_each_self_heating_recipe_finds_its_inputs_in_the_preset(name):
    lines = re.sub(r"(?m)^# (\[|\S+ = )", r"\1", PRESET.partition("# The two recipes")[2])
    face = tomllib.loads(PRESET + "#" + lines)
    recipe = load_recipe(name)
    key = "coal_temperature" if recipe.job == "estimate" else "co_from_gases"
    face.pop("estimates") if recipe.job == "forecast" else face["forecasts"].pop("co_from_gases")
    spec = Spec.model_construct(
        **recipe.model_dump(include={"job", "target", "inputs"}), derived=recipe.derived
    )
    wiring = Wiring(Face(**face), {f"{recipe.job}s.{key}": Model("", spec, np.asarray)})
    sources = {s.column: s.sensor for s in (wiring.estimates | wiring.forecasts)[key].sources}
    assert all(sources[c] == c.lower() for c in recipe.inputs if c not in recipe.derived)


def test_one_analysers_tubes_stay_apart_in_a_history_and_live(tmp_path):
    rows = [(T0 + 1200 * n, n % 3 + 1, 5.0 * (n % 3 + 1) + n % 7 / 10, 2.0) for n in range(300)]
    lines = ["time,tube,CO,CO2", *(",".join(map(str, row)) for row in rows)]
    (data := tmp_path / "tubes.csv").write_text("\n".join(lines))
    options = "--sensor-column", "tube", "--write-config", str(tmp_path / "tubes.toml")
    assert main(["inspect", str(data), *options]) == 0
    proposed = load_settings(tmp_path / "tubes.toml")
    assert {each.max_silence for each in proposed.sensors.values()} == {3 * 3600}
    assert (proposed.forecasts["3 CO"].step, proposed.forecasts["3 CO"].horizon) == (3600, 259200)

    config = "".join(
        f'[sensors.{gas}_{tube}]\ntopic = "analyser"\nwhere.tube = {tube}\nvalue = "{gas}"\n'
        'max_silence = "3h"\nmax_flat = "9d"\n'
        for tube in (1, 2, 3)
        for gas in ("CO", "CO2")
    )
    config += "[derived.x]\nformula = \"lowest(CO_3 / CO2_3, '1d')\"\nlimits.alarm = 9"
    goaf, decoder = Drive(config), Decoder(Face(**tomllib.loads(config)).sensors)
    for time, tube, co, co2 in rows:
        goaf.wait(time - T0 - goaf.now)
        payload = f'{{"time": {time}, "tube": {tube}, "CO": {co}, "CO2": {co2}}}'.encode()
        for event in decoder.decode("analyser", payload, goaf.now, time):
            goaf.messages += goaf.engine.handle(event)
    assert goaf.states(sensor="x") == ["clear"]
    assert {value for _, value in goaf.engine.sensors["x"].recent} == {7.5}

import random
import re

import pytest
from pydantic import ValidationError

from firedamp.config import DerivedConfig, Face
from firedamp.engine.wiring import Wiring
from firedamp.errors import UserError
from firedamp.stream.formula import derive


@pytest.mark.parametrize(
    ("formula", "values", "expected"),
    [
        ("0.06 * co * air_speed * 12.5", {"co": 8, "air_speed": 3.2}, 19.2),
        ("a - b - 1 / 4 * -a", {"a": 2, "b": 3}, -0.5),
        ("max(a, 2, min(b, 7)) + abs(a - b)", {"a": 1, "b": 9}, 15),
        ("return - 044A02 + 1e-1 + .5 + 2.", {"return": 1, "044A02": 0.5}, 3.1),
        ("'Goaf CO' / \"CO/CO2\"", {"Goaf CO": 1, "CO/CO2": 4}, 0.25),
        ("\n  一氧化碳 *\n  CO₂ + max\n", {"一氧化碳": 2, "CO₂": 3, "max": 1}, 7),
        ("a - 0.1", {"a": 0.3}, 0.2),
    ],
)
def test_a_formula_is_arithmetic_on_names_of_any_kind(formula, values, expected):
    config = DerivedConfig(formula=formula)
    assert config.inputs == {name: name for name in values}
    assert derive(config, values) == expected


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("co * * 2", "character 6, '* 2'"),
        ("2 * (co + 1", "character 5, '(co + 1'"),
        ("co +", "character 4, '+'"),
        ("1 + co ** 2", "character 5, 'co ** 2'"),
        ("0,5 * co", "character 1"),
        ("甲烷 × 2", "character 4, '× 2'"),
        ("co # * 2", "character 4"),
        ("co + sqrt(co)", "character 6, 'sqrt(co)'"),
        ("co + mean(co)", "character 6"),
        ("min(co)", "character 1"),
        ("mean(co, 'soon')", "character 10, \"'soon')\": a span is a duration"),
        ("mean(co, '400d')", "up to a year"),
        ("mean(co, 15)", "as in mean(a, '7d')"),
        ("__import__('os').getcwd()", "character 1"),
        ("co.real", "character 1"),
        ("co > 1", "character 1"),
        ("1 + 2", "names no sensor"),
        ("co + " * 101 + "co", "at most 100 operators"),
        ("(" * 400 + "co" + ")" * 400, "at most 100 operators"),
        ("c" * 1001, "at most 1000 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_names_its_place(formula, words):
    with pytest.raises(ValidationError, match=re.escape(words)):
        DerivedConfig(formula=formula)


def test_any_text_is_a_formula_or_a_named_mistake():
    draw = random.Random(0)
    pieces = [
        *"+-*/(),'\". \\\0[]:=~@{}e1",
        "co",
        "mean(",
        "max(",
        "'3h'",
        "if",
        "1j",
        "0x1",
        "...",
    ]
    accepted = 0
    for _ in range(3000):
        try:
            config = DerivedConfig(formula="".join(draw.choices(pieces, k=draw.randint(1, 6))))
        except ValidationError:
            continue
        accepted += 1
        assert isinstance(derive(config, dict.fromkeys(config.inputs, 2.0)), float)
    assert accepted > 50


def wired(unit="%", **derived):
    sensors = {name: {"topic": name, "unit": unit} for name in ("ch4", "o2")}
    return Wiring(Face(sensors=sensors, derived=derived), {})


def test_a_circle_and_an_unknown_name_are_refused():
    with pytest.raises(UserError, match="a -> b -> a is a circle"):
        wired(a={"formula": "mean(b, '1h')"}, b={"formula": "a + ch4"})
    with pytest.raises(UserError, match=r"a.formula: no sensor 'CH4' \(did you mean 'ch4'"):
        wired(a={"formula": "2 * CH4"})


def test_formulas_that_multiply_through_each_other_are_refused():
    doubling = {
        f"{name}{n}": {"formula": f"a{n - 1} + b{n - 1}" if n else "ch4"}
        for n in range(60)
        for name in "ab"
    }
    with pytest.raises(UserError, match="rests on more than 100 values"):
        wired(**doubling)


def test_a_gas_in_percent_of_its_explosive_limit_is_not_taken_for_percent_by_volume():
    with pytest.raises(UserError, match="convert %LEL"):
        wired("%LEL", e={"kind": "explosibility", "inputs": {"ch4": "ch4", "o2": "o2"}})


def test_nitrogen_by_difference_needs_methane_and_carbon_dioxide():
    with pytest.raises(ValidationError, match="ch4 and co2 in place of n2"):
        DerivedConfig(kind="graham", inputs={"co": "co", "o2": "o2", "ch4": "ch4"})
    gases = {"co": 100, "o2": 15.2, "ch4": 12.39, "co2": 2}  # which leaves 70.4
    config = DerivedConfig(kind="graham", inputs={gas: gas for gas in gases}, ppm=["co"])
    assert derive(config, gases) == pytest.approx(0.289, abs=5e-4)


@pytest.mark.parametrize(("name", "arithmetic"), [("ch4-2", "ch4 - 2"), ("044E02", "4400")])
def test_a_sensors_name_is_never_read_as_arithmetic(name, arithmetic):
    other = {name: {"formula": "o2"}}
    with pytest.raises(UserError, match=f"x.formula: put the name {name} in quotes"):
        wired(x={"formula": f"o2 + {name}"}, **other)
    wiring = wired(x={"formula": f"'{name}' + {arithmetic}"}, **other)
    assert name in wiring.derived["x"].inputs


def test_an_explosibility_does_not_guess_the_unit_of_a_trace_gas():
    sealed = {"kind": "explosibility", "inputs": {"ch4": "ch4", "o2": "o2", "co": "co"}}
    with pytest.raises(UserError, match=r"e.inputs.co: give 'co' the unit"):
        wired(e=sealed, co={"formula": "ch4"})
    assert wired(e=sealed, co={"formula": "ch4", "unit": "ppm"}).derived["e"].ppm == ("co",)

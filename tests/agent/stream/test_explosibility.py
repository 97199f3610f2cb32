import numpy as np
import pytest

from firedamp.engine.view import look
from firedamp.stream.explosibility import Mixture
from rig.drive import T0, Drive

METHANE = 5, 15, 5.9, 12.2


@pytest.mark.parametrize(
    ("gases", "corners", "zone", "distance"),
    [
        ((6, 16, 1, 0.5), (5.34, 17.85, 6.22, 11.15), "explosive", -1.76),
        ((0, 20.9, 0, 0), METHANE, "lean", 5.10),
        ((-0.05, 20.9, -0.0001, 0), METHANE, "lean", 5.10),
        ((5.5, 19.7, 0, 0), METHANE, "explosive", -0.48),
        ((9, 20.9, 0, 0), METHANE, "explosive", -3.88),
        ((30, 5, 0, 0), METHANE, "rich", 19.71),
        ((3, 8, 0, 0), METHANE, "inert", 5.10),
        ((3, 15, 0, 2), (4.55, 22.03, 5.14, 8.81), "explosive", -0.19),
        ((8, 6, 5, 3), (5.82, 24.96, 6.62, 9.24), "rich", 6.17),
    ],
)
def test_a_mixture_has_its_triangle_zone_and_distance(gases, corners, zone, distance):
    found = Mixture.of(*gases)
    figures = found.lower.real, found.upper.real, found.nose.real, found.nose.imag, found.distance
    assert (figures, found.zone) == (pytest.approx((*corners, distance), abs=0.006), zone)


def test_a_zone_says_whether_air_or_fuel_would_make_it_explosive():
    def explodes(gases, added):
        mixes = np.linspace(gases, added, 300)
        return any(Mixture.of(*each).distance <= 0 for each in mixes)

    random = np.random.default_rng(0)
    for _ in range(25):
        ch4, co, h2 = random.dirichlet([3, 1, 1])
        fuel = np.array([ch4, 0, co, h2])
        gases = fuel * random.uniform(0, 12) + [0, random.uniform(0, 18), 0, 0]
        reached = explodes(gases, [0, 20.93, 0, 0]), explodes(gases, 100 * fuel)
        zones = {(1, 1): "explosive", (1, 0): "rich", (0, 1): "lean", (0, 0): "inert"}
        assert Mixture.of(*gases).zone == zones[reached], gases


SEAL = """
sensors.ch4 = { topic = "ch4", unit = "%" }
sensors.o2 = { topic = "o2", unit = "%" }
sensors.co = { topic = "co", unit = "ppm" }
[derived.seal]
kind = "explosibility"
unit = "%"
inputs = { ch4 = "ch4", o2 = "o2", co = "co" }
low_limits.alarm = 1
"""


def test_the_card_has_the_triangle_and_the_last_samples_after_a_restart():
    seal = Drive(SEAL)
    for ch4 in np.linspace(0, 7.25, 30).tolist():
        seal.read(ch4).read(16, 0, "o2").read(0, 0, "co")
        if ch4 == 5:
            seal.restart()
    cards = look(seal.engine, seal.now, T0 + seal.now, linked=True, stalled=False)
    card = {each["name"]: each for each in cards}["seal"]
    assert (card["zone"], card["state"], card["trouble"]) == ("explosive", "exceeded", None)
    assert card["value"] < -1
    assert card["mixture"]["path"] == [[n / 4, 16] for n in range(6, 30)]
    corners = [[5, 19.88], [15, 17.79], [5.9, 12.2]]
    np.testing.assert_allclose(card["mixture"]["triangle"], corners, atol=0.005)
    assert seal.engine.mixture("ch4") == {}

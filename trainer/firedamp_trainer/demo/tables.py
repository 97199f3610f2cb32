"""A simulated table for each recipe, since no paper publishes its data, and a simulated tube.

They have the papers' columns, sizes and steps, and plausible physics. No figure from them says
anything about a mine.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.interpolate import PchipInterpolator
from scipy.signal import lfilter
from scipy.stats import rankdata

from firedamp.units import Floats
from firedamp_trainer.demo.longwall import DAY, lag
from firedamp_trainer.history.table import History

START = 1_736_121_600.0  # Monday 6 January 2025, 00:00 UTC

GOAF_TABLE_1 = {
    # Distance is in m, and the gases in %.
    # Minimum, quartiles and maximum, and the mean, from the goaf paper; then the decimals to keep.
    "O2": ((5.091, 7.213, 10.678, 15.292, 19.702), 11.273, 3),
    "CO2": ((0.236, 0.707, 1.022, 1.362, 2.470), 1.076, 3),
    "CH4": ((0.1463, 0.5506, 0.8996, 1.2204, 1.8424), 0.9029, 4),
    "C2H6": ((0.0009, 0.0032, 0.0051, 0.0064, 0.0099), 0.0049, 5),
    "distance": ((3, 29, 52, 77, 130), 53.281, 0),
    "CO": ((0.0010, 0.0055, 0.0072, 0.0084, 0.0122), 0.0068, 5),
}
GOAF_CYCLE_DAYS = (31, 29, 40, 30, 28, 35, 32, 29, 31)


def methane_ten_inputs(random: Generator) -> History:
    """A drained longwall: 10,000 rows in four months, with a few holes and spikes to repair."""
    rows, step = 10_000, 1080.0
    hours = np.arange(rows) * step / 3600
    cutting = ((hours % 24 < 16) & (_red_noise(random, rows, 4) > -0.9)).astype(float)
    seam = np.exp(0.18 * _red_noise(random, rows, 500))
    suction = 24 + 2.0 * _red_noise(random, rows, 150)
    flow = 42 * np.sqrt(suction / 24) + 0.5 * _red_noise(random, rows, 6)
    drained = 14 * seam * (24 / suction) ** 0.3 + 0.3 * _red_noise(random, rows, 10)
    pure = flow * drained / 100
    air = 1500 + 70 * _red_noise(random, rows, 60)
    # Cutting frees gas at once, and the goaf follows; what drainage takes does not reach the air.
    freed = seam * (2.0 + 2.6 * lag(cutting, 2)) * np.exp(0.1 * _red_noise(random, rows, 4))
    face = 100 * freed * (24 / suction) ** 0.5 / air
    total = np.cumsum(pure * step / 60)
    rows_a_day = round(DAY / step)
    columns = {
        "face_ch4": (face + random.normal(0, 0.006, rows), 3),  # %
        "corner_ch4": (0.1 + 1.5 * lag(face, 4) + 0.02 * _red_noise(random, rows, 3), 3),  # %
        "return_ch4": (0.04 + 1.15 * lag(face, 1) + random.normal(0, 0.006, rows), 3),  # %
        "air_flow": (air + random.normal(0, 10, rows), 0),  # m3/min
        "temperature": (21 + 1.5 * lag(cutting, 8) + 0.5 * _red_noise(random, rows, 300), 1),  # °C
        "drainage_ch4": (drained, 2),  # %
        "drainage_flow": (flow, 2),  # m3/min
        "drainage_pure_flow": (pure, 2),  # m3/min
        "drainage_day_total": (total - np.repeat(total[::rows_a_day], rows_a_day), 0),  # m3
        "drainage_suction": (suction, 2),  # kPa
    }
    for values, _ in columns.values():
        values[random.choice(rows - 20, 30) + 10] = np.nan
    for name in ("corner_ch4", "air_flow", "drainage_ch4"):
        columns[name][0][random.choice(rows, 4)] *= 3
    return _table(columns, step)


def methane_one_input(random: Generator) -> History:
    """A heading: 800 readings in %, at 5 minutes. Each round of blasting frees gas that fades."""
    rows = 800
    blasts = np.zeros(rows)
    at = np.arange(40, rows - 10, 96)
    blasts[at + random.integers(-8, 9, len(at))] = random.uniform(2.5, 5.0, len(at))
    methane = 0.3 + lag(lag(blasts, 1.5), 12) + 0.035 * _red_noise(random, rows, 30)
    return _table({"ch4": (methane + random.normal(0, 0.006, rows), 2)}, 300.0)


def goaf(random: Generator) -> History:
    """285 daily samples from nine tubes in turn, each left ever deeper behind the face."""
    rows = sum(GOAF_CYCLE_DAYS)
    metres = np.concatenate([np.cumsum(random.uniform(2, 4.4, n)) for n in GOAF_CYCLE_DAYS])

    def by_cycle(spread: float) -> Floats:
        return np.repeat(np.exp(random.normal(0, spread, len(GOAF_CYCLE_DAYS))), GOAF_CYCLE_DAYS)

    def noise(spread: float) -> Floats:
        return np.exp(spread * _red_noise(random, rows, 2))

    oxidation = metres * by_cycle(0.12) * noise(0.06)
    seepage = metres * by_cycle(0.18)
    order = {
        "O2": -oxidation * noise(0.05),
        "CO2": oxidation * noise(0.1),
        "CH4": seepage * noise(0.1),
        "C2H6": np.sqrt(seepage * oxidation) * noise(0.12),
        "distance": metres,
        "CO": oxidation**0.8 * seepage**0.2 * noise(0.08),
    }
    columns = {
        name: (_with_statistics(order[name], quartiles, mean), decimals)
        for name, (quartiles, mean, decimals) in GOAF_TABLE_1.items()
    }
    return _table(columns, DAY)


def self_heating(random: Generator) -> History:
    """38 gas samples from coal heated in an oven. Oxidation follows Arrhenius' law."""
    rows = 38
    celsius = np.linspace(30, 200, rows) + random.normal(0, 1.2, rows)

    def rate(kelvin: float, spread: float) -> Floats:
        """Relative to that at 200 °C."""
        error = random.normal(0, spread, rows)
        return np.exp(kelvin * (1 / 473.15 - 1 / (celsius + 273.15)) + error)

    o2 = 20.9 * np.exp(-1.1 * rate(3900, 0.05)) + random.normal(0, 0.05, rows)
    co = 9000 * rate(6200, 0.08)
    co2 = 0.03 + 2.6 * rate(3700, 0.06)
    ch4 = 0.002 + 0.05 * rate(2100, 0.08)
    n2 = 99.07 - o2 - co / 1e4 - co2 - ch4 + random.normal(0, 0.08, rows)
    columns = {
        "O2": (o2, 2),  # %
        "N2": (n2, 2),  # %
        "CO": (co, 1),  # ppm
        "CO2": (co2, 3),  # %
        "CH4": (ch4, 4),  # %
        "coal_temperature": (celsius, 1),  # °C
    }
    return _table(columns, None)


def shaft(random: Generator) -> History:
    """50 surveys of wet intake shafts. Air warms by compression and cools as it takes up water."""
    rows = 50
    inlet = random.uniform(14, 33, rows)
    humidity = random.uniform(35, 95, rows)
    pressure = random.normal(100.2, 0.7, rows)
    depth = random.choice([480.0, 560.0, 650.0, 740.0, 850.0], rows)
    saturated_kpa = 0.611 * np.exp(17.27 * inlet / (inlet + 237.3))  # Tetens' formula
    evaporation = 3.6 * saturated_kpa * (1 - humidity / 100) * 100 / pressure
    wall, exchanged = 15 + 0.012 * depth, 1 - np.exp(-depth / 2200)
    bottom = inlet + exchanged * (wall - inlet) + 0.0098 * 0.6 * depth - evaporation
    columns = {
        "inlet_temperature": (inlet, 1),  # °C
        "humidity": (humidity, 0),  # %
        "pressure": (pressure, 2),  # kPa
        "depth": (depth, 0),  # m
        "bottom_temperature": (bottom + random.normal(0, 0.2, rows), 1),  # °C
    }
    return _table(columns, None)


def tube(random: Generator, days: int = 77, filling: float = 0.0) -> History:
    """Hourly samples from a goaf, which breathes out as the barometer falls.

    CO is near 5 ppm for 60 days, and then doubles each week. Behind a seal, methane is `filling`
    by so many percentage points a day.
    """
    rows = 24 * days
    day = np.arange(rows) / 24
    pressure = 1005 + 9 * lag(_red_noise(random, rows, 70), 12)
    breath = np.exp(0.04 * (lag(pressure, 24) - pressure))
    co, co2, ch4, used = breath * np.exp(random.normal(0, 0.02, (4, rows)))
    ch4 = 0.8 * ch4 + filling * day
    columns = {
        "co": (5 * co * 2 ** ((day - 60).clip(0) / 7), 1),  # ppm
        "co2": (0.6 * co2, 2),  # %
        "o2": (20.93 - 0.21 * ch4 - 1.5 * used, 2),  # %
        "ch4": (ch4, 2),  # %
        "h2": (2 * co, 1),  # ppm
        "c2h4": (0 * day, 0),  # ppm
        "air_speed": (random.normal(2, 0.05, rows), 2),  # m/s
        "pressure": (pressure, 1),  # hPa
    }
    return _table(columns, 3600.0)


@dataclass(frozen=True, slots=True)
class Simulation:
    target: str
    simulate: Callable[[Generator], History]

    def table(self, seed: int = 0) -> History:
        return self.simulate(np.random.default_rng(seed))


SAMPLES = {
    "methane-pso-gru": Simulation("face_ch4", methane_ten_inputs),
    "methane-lstm": Simulation("ch4", methane_one_input),
    "goaf-co-rnn": Simulation("CO", goaf),
    "self-heating-rvm": Simulation("coal_temperature", self_heating),
    "shaft-temperature-ga-bp": Simulation("bottom_temperature", shaft),
}
"""By the name of the recipe that each is for."""
TUBES = {
    "goaf": Simulation("co", tube),
    "sealed-area": Simulation("ch4", partial(tube, days=14, filling=0.5)),
}
"""For the preset `self-heating`."""


def _table(columns: dict[str, tuple[Floats, int]], step: float | None) -> History:
    """Each column comes with the decimals to keep."""
    table = History(None, {name: np.round(*column) for name, column in columns.items()})
    if step is None:
        return table
    return History(START + step * np.arange(len(table)), table.columns, step, "UTC")


def _red_noise(random: Generator, rows: int, steps: float) -> Floats:
    """Noise with a standard deviation of 1 and a correlation time of `steps`."""
    keep = np.exp(-1 / steps)
    noise: Floats = lfilter([np.sqrt(1 - keep**2)], [1, -keep], random.normal(size=rows))
    return noise


def _with_statistics(order: Floats, quartiles: tuple[float, ...], mean: float) -> Floats:
    """Values that rank as `order` does, and have the given quartiles, ends and mean."""
    share = (rankdata(order, "ordinal") - 1) / (len(order) - 1)
    curve = PchipInterpolator(np.linspace(0, 1, 5), quartiles)

    def thinned(power: float) -> Floats:
        """A higher power thins the upper tail and a lower one the lower, so the mean falls."""
        top = 0.75 + 0.25 * np.clip(4 * share - 3, 0, 1) ** max(power, 1)
        bottom = 0.25 - 0.25 * np.clip(1 - 4 * share, 0, 1) ** max(1 / power, 1)
        values: Floats = curve(np.select([share > 0.75, share < 0.25], [top, bottom], share))
        return values

    return min(map(thinned, np.geomspace(0.2, 5, 81)), key=lambda v: abs(v.mean() - mean))

"""Which heads of a face are checked against which, and what a doubt keeps from its forecasts."""

from collections.abc import Iterator, Mapping
from math import nan

from firedamp.alarms.sensor import Sensor
from firedamp.config import Face
from firedamp.config.measures import measure_of
from firedamp.neighbours.head import Head
from firedamp.stream.grid import Settled, Window


def alike(unit: str | None, other: str | None) -> bool:
    """Whether two heads may measure the same thing, so far as their units tell.

    >>> alike("%", "vol %"), alike("%", None), alike("%", "A")
    (True, True, False)
    """
    return not (unit and other) or measure_of(unit) is measure_of(other)


def heads_of(
    face: Face, sensors: Mapping[str, Sensor], forecasts: list[list[Sensor | None]]
) -> Iterator[tuple[str, Head]]:
    """Each of the `forecasts` is the sensors of its columns, the target first.

    A derived input is no neighbour: it may be made from the target, and would then always agree.
    """
    for name, config in face.sensors.items():
        sensor = sensors[name]
        sensor.disagreement, sensor.implied = None, nan  # a reload may have ended its check
        inputs = {each for target, *rest in forecasts if target is sensor for each in rest}
        names = [
            other
            for other, each in face.sensors.items()
            if other != name and sensors[other] in inputs and alike(config.unit, each.unit)
        ]
        if named := config.neighbours or (config.neighbours is None and names[1:] and names):
            yield name, Head(sensor, [sensors[each] for each in named], bool(config.neighbours))


def fit_to_learn(window: Window, sensors: list[Sensor | None]) -> Window:
    """A doubted column teaches nothing, and nor does the slot's error, which is not the model's.

    Only `settled` changes, so the forecast still follows the readings.
    """
    slot, values, imputed = window.settled
    for column, each in enumerate(sensors):
        if each and each.doubted:
            values = [*values[:column], nan, *values[column + 1 :]]
            window = window._replace(settled=Settled(slot, values, [True, *imputed[1:]]))
    return window

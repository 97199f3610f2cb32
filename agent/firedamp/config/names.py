"""A sensor has two names: its own, and the `column` that histories and models know it by."""

from collections.abc import Mapping

from firedamp.config.face import Face
from firedamp.text import fold


class SensorNames:
    """Finds a sensor by either name. Case and spaces do not matter in a `column`.

    >>> names = SensorNames(Face(sensors={"return": {"topic": "r", "column": "044A03"}}))
    >>> names.sensor("044a03"), names.sensor("return"), names.column("return")
    ('return', 'return', '044A03')
    """

    def __init__(self, face: Face) -> None:
        self._columns = {name: each.column or name for name, each in face.quantities.items()}
        self._sensors = {name: name for name in self._columns}
        self._folded: dict[str, list[str]] = {}
        self.clashes: list[str] = []
        """A sentence for each name that two sensors share."""
        for name, config in face.quantities.items():
            if not config.column:
                continue
            self._folded.setdefault(fold(config.column), []).append(name)
            if (other := self._sensors.setdefault(config.column, name)) != name:
                section = "sensors" if name in face.sensors else "derived"
                self.clashes.append(
                    f"{section}.{name}.column: {config.column!r} is also the "
                    f"{'name' if other == config.column else 'column'} of the sensor {other!r}; "
                    "one name can stand for only one sensor"
                )

    def sensor(self, name: str, inputs: Mapping[str, str] | None = None) -> str:
        """The sensor that a name stands for, or the name itself if there is none.

        `inputs` is a forecast's or an estimate's own map, which comes first.
        """
        name = inputs.get(name, name) if inputs else name
        alike = self._folded.get(fold(name), [])
        return self._sensors.get(name, alike[0] if len(alike) == 1 else name)

    def column(self, name: str) -> str:
        """The name of a sensor in histories, and in the models that are trained on them."""
        return self._columns.get(self.sensor(name), name)

"""The configs of the demo's two faces and its goaf. Their actions are no mine's plan."""

from pathlib import Path

FIRST, SECOND, GOAF = "simulated-longwall", "simulated-longwall-2", "simulated-goaf"
LIMIT = 1.0

_HERE = Path(__file__).parent
# A wheel carries a copy of the preset; a checkout has only the original.
_PRESETS = _HERE / "self-heating.toml", _HERE.parents[2] / "configs/presets/self-heating.toml"
_SENSORS = """\
[sensors.corner]
label = "Upper corner"
topic = "{gateway}/corner"
unit = "%"
range = [0, 4]
max_silence = "{silence}s"
limits.alarm = {{ at = {limit}, action = "Slow the shearer, and call the deputy." }}
limits.cut = {{ at = 1.5, clear_below = {limit}, action = "Cut the power, and withdraw." }}

[sensors.return]
label = "Return airway"
topic = "{gateway}/return"
unit = "%"
range = [0, 4]
max_silence = "{silence}s"
limits.alarm = {{ at = {limit}, action = "Stop cutting, and call the ventilation officer." }}

[sensors.intake]
label = "Intake"
topic = "{gateway}/intake"
unit = "%"
range = [0, 4]
max_silence = "{silence}s"
limits.alarm = {{ at = 0.5, action = "Cut the power, and find where the gas comes from." }}

[sensors.air_speed]
label = "Air speed"
topic = "{gateway}/air_speed"
unit = "m/s"
max_silence = "{silence}s"
low_limits.still = {{ at = 0.5, action = "Withdraw, and check the doors and the fan." }}

[sensors.shearer]
label = "Shearer current"
topic = "{gateway}/shearer"
unit = "A"
max_silence = "{silence}s"
"""
# A forecast with no model learns online.
_FORECASTS = {
    FIRST: """
[forecasts.corner]
model = "corner.firedamp"

[forecasts.return]
sensor = "return"
inputs = ["corner", "intake"]
""",
    SECOND: """
[forecasts.corner]
sensor = "corner"
""",
}


def config(gateway: str, silence_seconds: float) -> str:
    if gateway == GOAF:
        return next(filter(Path.exists, _PRESETS)).read_text("utf-8").replace("gateway =", "#")
    sensors = _SENSORS.format(gateway=gateway, silence=silence_seconds, limit=LIMIT)
    return sensors + _FORECASTS[gateway]

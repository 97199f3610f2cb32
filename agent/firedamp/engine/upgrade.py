"""A sensor's state as releases 0.1.0 and 0.2.0 stored it, brought to today's keys.

It is still plain data here: `{"tuple": [...]}` is a record, and `{"float": ...}` is infinite.
"""

from firedamp.clock.pace import DELAY_SECONDS, DRIFT
from firedamp.state import State


def upgraded(sensor: State) -> State:
    if "order" in sensor:
        return sensor
    clock, last, trouble = sensor["clock"], sensor["last"], sensor["trouble"]
    offset, advice = clock["offset"], sensor.get("_advice", {"tuple": []})["tuple"]
    new = sensor | {
        "doubt": trouble and {"tuple": [trouble, *advice]},
        "silence": {"usual": sensor.get("_arrivals", {}).get("seconds", 0.0)},
        "limits": {name: _limit(limit) for name, limit in sensor["limits"].items()},
        "clock": {},
        "order": {},
        "flatness": {},
    }
    if type(newest := clock["newest"]) is not dict:
        new["order"] = clock | {"_heard": newest - offset}
        # An offset that was only the gateway's date would make a slow clock look like a backlog.
        if clock["_established"] and not clock.get("_assumed"):
            drift = DRIFT * (newest - offset)
            new["clock"] = {"offset": offset, "lowest": offset + drift}
            if clock.get("confirmed", True):
                new["clock"]["highest"] = offset + DELAY_SECONDS - drift
    began = sensor.get("flatness", {}).get("since", sensor.get("_flat_since"))
    if last and type(began) in (int, float):
        new["flatness"] = {"value": last["tuple"][1], "began": began - newest}
    return new


def _limit(limit: State) -> State:
    """0.1.0 kept only a doubt's reason, and kept it after the doubt had ended."""
    doubt = {"tuple": [limit.get("_reason")]} if limit["_level"] == "unknown" else None
    new = {"_doubt": doubt, "exceeded": limit["_level"] == "exceeded"} | limit
    if (peak := limit.get("_peak")) is not None and new["exceeded"]:
        new["furthest"] = {"pairs": [["peak", peak]]}
    if hold := limit.get("hold"):
        new["hold"] = hold | {"quiet_since": hold["_quiet_since"]["tuple"][1]}
    return new

"""From a seed to a scenario: bursts of overlapping troubles, each followed by a healthy spell."""

from dataclasses import replace
from operator import attrgetter
from random import Random

from simulation.gas import QUANTITIES
from simulation.oracle import HOLD_SECONDS, recovery_seconds
from simulation.scenario import (
    FASTEST_DRIFT,
    LONGEST_DELAY_SECONDS,
    BrokerPlan,
    DevicePlan,
    Scenario,
    Trouble,
)
from simulation.timeline import EPOCH
from simulation.uplink import SLOW_UPLOAD_SILENCES

HOUR, YEAR = 3600, 365 * 86400
PERIODS = {2: 1, 5: 2, 10: 5, 30: 6, 60: 6, 240: 2, 300: 2, 600: 4}
"""Seconds between samples, and how often each is drawn. Fast devices cost the most to run."""
KINDS = {
    "dated": 8, "undated": 2, "plain": 2, "sparkplug": 4,
    "dated analyser": 1, "undated analyser": 1,
}  # fmt: skip
UNREADABLE = ("OVER", "Err", "inf", "NaN", None)
CLOCK_ERRORS = (20, -20, -120, 600, -600, HOUR, -HOUR, 8 * HOUR, -8 * HOUR)
WILD_CLOCK_ERRORS = (73 * YEAR, -25 * YEAR)


def draw(seed):
    random = Random(seed)
    period = _weighted(random, PERIODS)
    devices = tuple(draw_device(random, name, period) for name in "ab"[: random.choice((1, 1, 2))])
    broker = draw_broker(random)
    silence = max(each.silence_seconds for each in devices)
    healthy = 2 * max(map(recovery_seconds, devices)) + HOLD_SECONDS + 60  # once after a remedy
    troubles, at = [], random.choice((0, 1, 1, 1, 1)) * silence
    for _ in range(2):
        burst = draw_burst(random, _makers(random, devices), at, silence)
        troubles += burst
        at = max(each.at + each.seconds for each in burst) + healthy
        at += SLOW_UPLOAD_SILENCES * silence * any(d.upload and d.pace < 10 for d in devices)
    troubles.sort(key=attrgetter("at"))
    return Scenario(seed, at, devices, tuple(troubles), broker, draw_date_error(random))


def draw_broker(random):
    return BrokerPlan(
        order=random.choice(("as published", "at random", "newest topic first")),
        gap_seconds=random.choice((0.001, 0.01, 0.1)),
        capacity=random.choice((1000, 1000, 100, 3)),
        drops=random.choice(("newest", "oldest")),
        queues_qos0=random.random() < 0.3,
        on_gateway=random.random() < 0.5,
    )


def draw_date_error(random):
    return random.choice((0, 0, 0, 0, 0, 0, -EPOCH, -600, 8 * HOUR))


def draw_device(random, name, period=None):
    period = period or _weighted(random, PERIODS)
    kind = _weighted(random, KINDS)
    if "analyser" in kind and period < 240:
        kind = "dated"
    quantity = random.choice(("methane", "methane", "co", "oxygen", "air"))
    quantity = "graham" if "analyser" in kind else quantity
    batch = random.choice((1, 1, 1, 2, 6)) if kind == "dated" and period <= 60 else 1
    interval, sparkplug = period * batch, kind == "sparkplug"
    silence = 3 * interval if interval > 240 or "analyser" in kind else None
    delay = 0 if sparkplug else random.choice((0, 0, 0, 5, LONGEST_DELAY_SECONDS))
    if interval <= 10 and random.random() < 0.6:
        silence = 60 + 2 * delay
    elif interval == 240 and delay == LONGEST_DELAY_SECONDS:
        silence = 3 * interval  # a late reading has less of the default 300 s left
    rebirth = sparkplug and random.random() < 0.6
    steady = rebirth and period <= 60 and random.random() < 0.5
    plan = DevicePlan(
        name=name,
        kind=kind,
        quantity=quantity,
        calm=random.choice(QUANTITIES[quantity].calm),
        period=period,
        batch=batch,
        qos=random.choice((1, 1, 1, 0)),
        retain=not sparkplug and random.random() < 0.25,
        skew_seconds=random.choice((0, 0, 0, 0, 0, *CLOCK_ERRORS[:5], 8 * HOUR, -25 * YEAR)),
        drift=random.choice((0, 0, 0, 0, 1e-4, -1e-4, 2e-3, -2e-3, FASTEST_DRIFT, -FASTEST_DRIFT)),
        delay_seconds=delay,
        upload=random.choice((None, "oldest first", "oldest first", "newest first", "behind live")),
        pace=random.choice((1.0, 1.05, 1.1, 1.3, 2, 10, 50, 50, 1000)),
        aliases=sparkplug and random.random() < 0.6,
        steady=steady,
        max_silence=silence,
        max_flat=max(600, 12 * interval) if not sparkplug and random.random() < 0.3 else None,
        ranged=random.random() < 0.3,
        forecast=period <= 30 and random.random() < 0.08,
        rebirth=rebirth,
    )
    # Nothing could tell which of such an upload's gases belong together.
    return replace(plan, upload=None) if kind == "undated analyser" else plan


def _makers(random, devices):
    """The gas is what makes a false `clear` dangerous, so every device gets some."""
    makers = [(of_gas, device) for device in devices]
    for _ in range(random.randint(1, 4)):
        maker = random.choice((of_gas, of_head, of_head, of_clock, of_uplink, of_uplink))
        maker = of_gateway if random.random() < 0.45 else maker
        makers.append((maker, random.choice(devices)))
    return makers


def draw_burst(random, makers, start, silence):
    """Each maker, with its device, gives one trouble."""
    troubles, free_from = [], {}
    for maker, device in makers:
        target, kind, setting = maker(random, device)
        seconds = random.choice((0.02, 0.1, 0.5, 0.9, 1.5, 3, 3, 8)) * silence
        seconds = 0 if kind in ("reload", "set_date", "step", "set_right") else round(seconds + 1)
        at = round(start + random.uniform(0, 2 * silence), 1)
        if target != "gateway":  # one part has one trouble at a time
            at = max(at, free_from.get(target, 0))
            free_from[target] = at + seconds + 1
        troubles.append(Trouble(at, target, kind, seconds, setting))
    return troubles


def of_gas(random, device):
    quantity, kind = device.measures, random.choice(("surge", "surge", "surge", "hover", "swing"))
    thresholds = [limit["at"] for limit in quantity.limits.values()]
    setting = random.choice(thresholds if kind == "hover" else quantity.dangerous)
    return f"{device.name}.gas", kind, setting


def of_head(random, device):
    codes = device.measures.fault_codes or (-127, -999)
    choices = [
        ("send", random.choice(codes)),
        ("send_at_times", random.choice(codes)),
        ("bad_quality", None),
        ("fall_silent", None),
    ]
    if device.kind == "sparkplug":
        choices += [("send", None), ("reboot", None), ("lose_messages", None), ("die", None)]
    else:
        choices += [(kind, random.choice(UNREADABLE)) for kind in ("send", "send_at_times")]
        choices += [("stick", None), ("repeat", None)] * ("analyser" not in device.kind)
    return device.name, *random.choice(choices)


def of_clock(random, device):
    if not device.dated:
        return of_head(random, device)
    errors = CLOCK_ERRORS + WILD_CLOCK_ERRORS
    choices = [("step", random.choice(CLOCK_ERRORS)), ("stray", random.choice(errors))]
    return f"{device.name}.clock", *random.choice([*choices, ("freeze", None), ("set_right", None)])


def of_uplink(random, device):
    return f"{device.name}.uplink", "cut_off", None


def of_gateway(random, device):
    edits = [(device.name, "threshold", random.choice(device.measures.other_thresholds))]
    edits += [(device.name, "spare", True)]
    return random.choice(
        [
            ("gateway", "lose_link", 0),
            ("gateway", "lose_link", 22),  # as when only the keepalive finds it out
            ("broker", "restart", random.choice(("with its sessions", "empty"))),
            ("gateway", "kill", None),
            ("gateway", "stop", None),
            ("gateway", "cut_power", random.choice(("date runs on", "date is lost"))),
            ("gateway", "cut_power", "date stands still"),
            ("gateway", "set_date", random.choice((0, 0, *CLOCK_ERRORS))),
            ("gateway", "reload", random.choice(edits)),
        ]
    )


def _weighted(random, weights):
    return random.choices(list(weights), list(weights.values()))[0]

"""Cut a failing scenario down to what it needs, and tell what happened in it."""

from dataclasses import MISSING, fields, replace
from itertools import groupby

from simulation.scenario import to_json, unusual
from simulation.timeline import EPOCH
from simulation.world import simulate

MAX_LINES = 40


def shrink(outcome):
    """Take away one thing at a time, for as long as the same property still breaks."""
    while True:
        before = outcome
        for simplify in _simplifications(before.scenario):
            if (scenario := simplify(outcome.scenario)) == outcome.scenario or not scenario.devices:
                continue
            trial = simulate(scenario)
            if trial.violation and trial.violation.property is outcome.violation.property:
                outcome = trial
        if outcome is before:
            return outcome


def _simplifications(scenario):
    for device in scenario.devices:
        yield lambda s, name=device.name: _without_device(s, name)
    for trouble in reversed(scenario.troubles):
        yield lambda s, gone=trouble: replace(s, troubles=tuple(t for t in s.troubles if t != gone))
    yield lambda s: replace(s, date_error_seconds=0.0)
    for key, usual in _defaults(scenario.broker):
        yield lambda s, edit={key: usual}: replace(s, broker=replace(s.broker, **edit))
    # The others have to fit each other, and the troubles.
    free = "qos retain skew_seconds drift delay_seconds upload pace aliases max_flat ranged"
    for key, usual in _defaults(scenario.devices[0]):
        if key in (*free.split(), "forecast", "batch"):
            yield lambda s, edit={key: usual}: replace(
                s, devices=tuple(replace(device, **edit) for device in s.devices)
            )


def _defaults(plan):
    return [(each.name, each.default) for each in fields(plan) if each.default is not MISSING]


def _without_device(scenario, name):
    def concerns(trouble):
        edited = trouble.kind == "reload" and trouble.setting[0] == name
        return edited or trouble.target.partition(".")[0] == name

    devices = tuple(device for device in scenario.devices if device.name != name)
    troubles = tuple(trouble for trouble in scenario.troubles if not concerns(trouble))
    return replace(scenario, devices=devices, troubles=troubles)


def describe(outcome, whole=False):
    """Times are true seconds. A run of deliveries is cut to its ends, unless `whole`."""
    scenario, lines = outcome.scenario, []
    for is_delivery, group in groupby(outcome.notes, lambda note: note[1] == "delivery"):
        notes = list(group)
        if is_delivery and len(notes) > 4 and not whole:
            notes[1:-2] = [(notes[1][0], "", f"... {len(notes) - 3} more ...")]
        lines += [f"{time:10.2f}  {who:9} {_text(who, what, time)}" for time, who, what in notes]
    if len(lines) > MAX_LINES and not whole:
        lines[:-MAX_LINES] = [f"{'':10}  ... {len(lines) - MAX_LINES} earlier lines ..."]
    head = [f"seed {scenario.seed}, simulated: {outcome.violation or 'every property holds'}"]
    head += [f"  device: {_fields(device)}" for device in scenario.devices]
    head += [f"  broker: {text}" for text in [_fields(scenario.broker)] if text]
    if scenario.date_error_seconds:
        head.append(f"  the gateway's date is off by {scenario.date_error_seconds:+.0f} s")
    head += [f"  trouble: {' '.join(map(str, trouble))}" for trouble in scenario.troubles]
    lines.append(f"{outcome.seconds:10.2f}  the end")
    if outcome.violation:
        lines.append(f"For past_failures.jsonl: {to_json(scenario, case='what went wrong')}")
    return "\n".join([*head, *lines])


def _fields(plan):
    return ", ".join(f"{key}={value!r}" for key, value in unusual(plan).items())


def _text(who, what, time):
    if who == "alarm":
        details = ", ".join(str(each) for each in (what.value, what.reason) if each is not None)
        return f"{what.sensor}/{what.limit} is {what.state.upper()} ({details})"
    if who != "delivery":
        return what
    message = what.message
    facts = [flag for flag in ("retain", "dup") if getattr(what, flag)]
    if message.samples:
        sample = message.samples[-1]
        facts.append(f"{time - sample.taken:.0f} s old")
        if sample.stamp is not None and abs(error := sample.stamp - EPOCH - sample.taken) > 1:
            facts.append(f"clock {error:+.0f} s")
    payload = message.text or message.payload.decode()
    payload = payload if len(payload) < 80 else f"...{payload[-77:]}"
    return f"{message.topic} {payload}" + f"  [{', '.join(facts)}]" * bool(facts)

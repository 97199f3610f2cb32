"""A review for people and for programs: its verdict, its tables and its JSON."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from math import isfinite
from typing import Any, TextIO

from firedamp.text import counted, printable
from firedamp.units import format_time, zone_label
from firedamp_trainer.backtesting.timeline import DAY_SECONDS
from firedamp_trainer.backtesting.tradeoff import MOST_UNDER_WARNING, most_false
from firedamp_trainer.backtesting.warnings import ENOUGH_CROSSINGS
from firedamp_trainer.reports.page import wall_clock
from firedamp_trainer.reports.tables import aligned
from firedamp_trainer.reports.verdict import CLEARLY_EARLIER, LEAST_CAUGHT, Verdict, days_to_judge
from firedamp_trainer.reports.wording import days, duration
from firedamp_trainer.review.findings import Exceedance, FaceReview, Gap, LimitReview, Review
from firedamp_trainer.review.record import Period

MOST_UNKNOWN = 0.05
"""A sensor that is blind for more of the time may have missed what nobody else counted either."""
_LIMIT_KEYS = (
    "gateway", "sensor", "limit", "false_a_week", "horizon_seconds", "unknown_share",
    "unknown_seconds", "unheard_seconds", "no_forecast_seconds", "crossings", "exceedances",
)  # fmt: skip


def judge(review: Review) -> Verdict:
    """Over all limits that have a forecast. One that is blind or cries wolf spoils the whole."""
    trials = "".join(f"{name} was a trial, not a live face. " for name in review.trials)
    if not (limits := [each for each in review.limits if each.has_forecast]):
        return Verdict(
            False, trials + "No limit has a forecast, so there were no warnings to judge."
        )
    crossings = sum(each.crossings for each in limits)
    caught = sum(each.published.caught for each in limits)
    false = sum(each.published.false_warnings for each in limits)
    ours = sum(each.crossings * (each.published.mean_lead_seconds or 0) for each in limits)
    theirs = sum(each.crossings * (each.naive.mean_lead_seconds or 0) for each in limits)
    facts = f"Crossings caught: {caught} of {crossings}. False warnings: {false}."
    if any(each.incomplete for face in review.faces for each in face.outages):
        facts += " The record has gaps."
    faults = [fault for each in limits if (fault := _fault(each, review))]
    lacking = min(days_to_judge(e.false_a_week) - e.known_seconds / DAY_SECONDS for e in limits)

    if crossings >= ENOUGH_CROSSINGS and caught < LEAST_CAUGHT * crossings:
        text = "have not earned trust: they missed most crossings"
    elif faults:
        more = f", and {len(faults) - 1} more like it" if len(faults) > 1 else ""
        text = f"have not earned trust: {faults[0]}{more}"
    elif review.unstored_share > MOST_UNKNOWN:
        share = f"{review.unstored_share:.0%}"
        text = f"cannot be judged: the store has nothing of {share} of that period"
    elif crossings < ENOUGH_CROSSINGS:
        text = f"cannot be judged yet: it takes {ENOUGH_CROSSINGS} crossings to tell"
    elif lacking > 0:
        text = f"cannot be judged yet: it takes {days(lacking)} more to count false ones"
    else:
        mine, margin = duration(ours / crossings), duration(theirs / crossings)
        leads = f"they came a mean of {mine} ahead, against a plain margin's {margin}"
        if ours > CLEARLY_EARLIER * theirs:
            return Verdict(True, f"{trials}The warnings have earned trust: {leads}. {facts}")
        text = f"have not earned trust: {leads}"
    return Verdict(False, f"{trials}The warnings {text}. {facts}")


def _fault(limit: LimitReview, review: Review) -> str | None:
    counts, name = limit.published, _name(limit, review)
    budget, known_days = limit.false_a_week, limit.known_seconds / DAY_SECONDS
    if limit.unknown_share > MOST_UNKNOWN:
        return f"{name} was unknown for {limit.unknown_share:.0%} of the time"
    unheard = limit.unheard_seconds / (limit.known_seconds or 1) * (1 - limit.unknown_share)
    if limit.unknown_share + unheard > MOST_UNKNOWN:
        return f"{name} stood exceeded with no readings for {unheard:.0%} of the time"
    if counts.false_warnings > most_false(budget, known_days):
        false = f"{counts.false_warnings} false ones in {days(known_days)}"
        return f"{name} had {false}, for a budget of {budget:g} a week"
    if counts.time_under_warning > MOST_UNDER_WARNING and known_days > 1:
        return f"{name} was under warning for {counts.time_under_warning:.0%} of the time"
    return None


def _name(limit: LimitReview, review: Review) -> str:
    name = f"{limit.label}, {limit.limit}"
    return f"{limit.gateway}: {name}" if len(review.faces) > 1 else name


def amount(value: float, unit: str | None) -> str:
    return f"{value:.5g} {unit or ''}".rstrip()


def limit_rows(limits: Sequence[LimitReview]) -> list[list[str]]:
    """With a heading. The margin's figures are in brackets."""
    rows = [["limit", "crossings", "caught", "median lead", "false", "unknown", "no forecast"]]
    for each in limits:
        ours, theirs = each.published, each.naive
        warnings = [
            f"{ours.caught} ({theirs.caught})",
            f"{duration(ours.median_lead_seconds)} ({duration(theirs.median_lead_seconds)})",
            f"{ours.false_warnings} ({theirs.false_warnings})",
        ]
        rows.append(
            [
                f"{each.label}, {each.limit} ({amount(each.threshold, each.unit)})",
                str(each.crossings),
                *(warnings if each.has_forecast else ["-"] * 3),
                f"{each.unknown_share:.1%}",
                duration(each.no_forecast_seconds),
            ]
        )
    return rows


def lists(review: Review, timezone: str | None) -> dict[str, list[str]]:
    """Each under a heading that counts it. Sensors that were blind together share a line."""

    def when(period: Period) -> str:
        start = wall_clock(period.start, timezone)
        if not isfinite(period.end):
            return f"{start}, and still standing when the record ends"
        return f"{start} to {wall_clock(period.end, timezone)} ({duration(period.seconds)})"

    together = defaultdict(list)
    for gap in review.gaps:
        together[when(gap.period), gap.gateway, gap.reason, gap.detail or ""].append(gap.label)
    false = sorted((t, _name(each, review)) for each in review.limits for t in each.false_warnings)
    found = {
        "exceedance": [
            f"{when(each.period)}: {_story(each, review, timezone)}" for each in review.exceedances
        ],
        "blind spell": [
            f"{period}: {_some(labels)} at {gateway}: {reason}. {detail}".rstrip()
            for (period, gateway, reason, detail), labels in together.items()
        ],
        "false warning": [f"{wall_clock(time, timezone)}: {name}." for time, name in false],
    }
    return {counted(len(items), what): items for what, items in found.items()}


def _some(labels: Sequence[str]) -> str:
    return "; ".join(labels[:4]) + f" and {len(labels) - 4} more" * (len(labels) > 4)


def _story(found: Exceedance, review: Review, timezone: str | None) -> str:
    unit = found.unit
    sentences = [
        f"{found.label} at {found.gateway}, {found.limit} ({amount(found.threshold, unit)})",
        found.peak is not None
        and f"{'Peak' if found.sign > 0 else 'Lowest'} {amount(found.peak, unit)}",
        found.out_of_range is not None
        and f"It read {amount(found.out_of_range, unit)}, out of range, which may be a fault code",
        f"Warned {duration(found.lead_seconds)} ahead" if found.lead_seconds else "No warning",
        found.told and f"Published only at {wall_clock(found.told, timezone)}",
        found.held and "The alarm changed too often, and was held at its worst",
        found.incomplete and "It meets a gap in the record",
        *(
            f"Acknowledged as {each['kind']} by {each['name']} at "
            f"{wall_clock(each['time'], timezone)}{each['note'] and ': '}{each['note']}"
            for each in found.answers
        ),
        review.at_surface and not _answer(found, "exceeded") and "Nobody acknowledged it",
    ]
    return ". ".join(each for each in sentences if each) + "."


def lines(review: Review, timezone: str | None) -> list[str]:
    start, end = (wall_clock(time, timezone) for time in review.period)
    text = [f"From {start} to {end}, {zone_label(timezone)}."]
    for heading, items in lists(review, timezone).items():
        text += ["", heading + ":" * bool(items), *(f"  {printable(item)}" for item in items)]
    text += ["", judge(review).text, "A plain margin's figures are in brackets."]
    for face in review.faces:
        text += [
            "",
            f"{face.gateway}:",
            aligned(limit_rows(face.limits)),
            *map(printable, notes(face, timezone)),
        ]
    return text


def notes(face: FaceReview, timezone: str | None) -> Iterator[str]:
    """What the figures of a face leave out, or have corrected."""
    spells = defaultdict(list)
    for period, why, incomplete in face.outages:
        spells[why + ", so the record is incomplete" * incomplete].append(period.seconds)
    for why, lengths in spells.items():
        yield f"{duration(sum(lengths))} in {counted(len(lengths), 'spell')}: {why}."
    for clock, seconds in face.corrections.items():
        if seconds:
            error = f"{duration(abs(seconds))} {'behind' if seconds > 0 else 'ahead'}"
            yield f"{clock} was up to {error}. Its times are corrected here."
    for limit in face.limits:
        if times := ", ".join(wall_clock(each.start, timezone) for each in limit.calibrations):
            yield f"{limit.label}, {limit.limit}: calibration gas, not counted, at {times}."


def write_json(review: Review, file: TextIO) -> None:
    """Times are in UTC. The long lists are spelled out only as they are written."""
    verdict = judge(review)
    outages = [
        {"gateway": face.gateway, **_span(period), "why": why, "incomplete": incomplete}
        for face in review.faces
        for period, why, incomplete in face.outages
    ]
    figures = {
        **_span(review.period),
        "exceedances": review.exceedances,
        "gaps": review.gaps,
        "trials": review.trials,
        "trusted": verdict.good,
        "verdict": verdict.text,
        "incomplete": any(each["incomplete"] for each in outages),
        "limits": review.limits,
        "outages": outages,
    }
    json.dump(figures, file, default=lambda each: _AS_JSON[type(each)](each))
    print(file=file)


def _gap(gap: Gap) -> dict[str, Any]:
    start, end = map(format_time, gap.period)
    return _named(gap, "gateway", "sensor", "reason", "detail") | {"from": start, "until": end}


def _limit_figures(limit: LimitReview) -> dict[str, Any]:
    return {
        **_named(limit, *_LIMIT_KEYS),
        **asdict(limit.published),
        "threshold": _finite(limit.threshold),
        "naive": asdict(limit.naive) | {"level": limit.naive_level},
        "false_warnings_at": list(map(format_time, limit.false_warnings)),
        "calibrations": list(map(_span, limit.calibrations)),
    }


def _exceedance(each: Exceedance) -> dict[str, Any]:
    return {
        **_named(each, "gateway", "sensor", "peak", "out_of_range", "lead_seconds", "incomplete"),
        "limit": each.limit,
        **_span(each.period),
        "threshold": _finite(each.threshold),
        "told": each.told and format_time(each.told),
        "acknowledged": _answer(each, "exceeded"),
        "warning_acknowledged": _answer(each, "warning"),
        "held": each.held,
    }


_AS_JSON: dict[type, Any] = {Gap: _gap, LimitReview: _limit_figures, Exceedance: _exceedance}


def _named(thing: object, *names: str) -> dict[str, Any]:
    return {name: getattr(thing, name) for name in names}


def _answer(found: Exceedance, kind: str) -> dict[str, str] | None:
    """The first that was given while it was of this kind."""
    for each in found.answers:
        if each["kind"] == kind:
            return {"time": format_time(each["time"]), "name": each["name"], "note": each["note"]}
    return None


def _finite(value: float) -> float | None:
    return value if isfinite(value) else None


def _span(period: Period) -> dict[str, str | None]:
    return {key: format_time(t) if isfinite(t) else None for key, t in period._asdict().items()}

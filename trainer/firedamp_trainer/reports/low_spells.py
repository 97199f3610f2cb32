"""The report of `inspect`: its notes, and a plot of each spell in which a head read low."""

from firedamp_trainer.history import Note
from firedamp_trainer.history.quality.low_spells import LowSpell
from firedamp_trainer.reports import canvas
from firedamp_trainer.reports.page import render

MOST_PLOTS = 20


def inspection_report(notes: list[Note], spells: list[LowSpell], timezone: str | None) -> str:
    longest = sorted(spells, key=lambda each: each.start - each.end)[:MOST_PLOTS]
    return render(
        "inspection.html", timezone, title="Inspection", notes=notes, spells=longest, plot=_plot
    )


def _plot(spell: LowSpell, timezone: str | None, narrow: bool = False) -> str:
    axes = canvas.dated_axes(canvas.HALF if narrow else canvas.WIDE, timezone)
    times, measured, implied = spell.around.T
    days = canvas.as_days(times)
    axes.plot(days, implied, color=canvas.MODEL, lw=0.8, label="implied")
    axes.plot(days, measured, color=canvas.INK, lw=0.8, label="measured")
    span = days[times.searchsorted([spell.start, spell.end])]
    axes.axvspan(*span, color=canvas.WARNING, alpha=0.2, lw=0, label="spell")
    return canvas.as_svg(axes, legend=True)

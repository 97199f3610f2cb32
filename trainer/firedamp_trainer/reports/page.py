"""Fill a template that extends `page.html`, with its times in the mine's zone."""

from datetime import datetime
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from jinja2 import Environment, PackageLoader, StrictUndefined
from tabulate import tabulate

from firedamp import __version__
from firedamp.units import zone_label
from firedamp_trainer.reports import wording


def render(template: str, timezone: str | None, **content: Any) -> str:
    from firedamp_trainer.reports import canvas, plots  # matplotlib takes seconds to import

    pages = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["time"] = partial(wall_clock, timezone=timezone)
    return pages.get_template(template).render(
        content,
        version=__version__,
        timezone=timezone,
        zone_label=zone_label(timezone),
        canvas=canvas,
        plots=plots,
        words=wording,
        tabulate=tabulate,
    )


def wall_clock(seconds: float, timezone: str | None) -> str:
    """The page names its zone once, so only the hour that comes twice needs an offset.

    >>> wall_clock(1792886400, "Europe/Warsaw"), wall_clock(1792893600, "Europe/Warsaw")
    ('2026-10-25 02:00:00+02:00', '2026-10-25 03:00:00')
    """
    moment = datetime.fromtimestamp(round(seconds), ZoneInfo(timezone or "UTC"))
    twice = moment.replace(fold=0).utcoffset() != moment.replace(fold=1).utcoffset()
    return str(moment if twice else moment.replace(tzinfo=None))

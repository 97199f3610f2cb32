"""What all plots share: colours, sizes, axes, and the export as SVG."""

import base64
import io
from zoneinfo import ZoneInfo

from matplotlib import dates, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from firedamp.units import Floats, zone_label

INK, MODEL, BASELINE, LIMIT, WARNING = "#1d232a", "#0b6bcb", "#8a939d", "#c62828", "#e08a00"
WIDE, HALF, THIRD = (10.0, 2.9), (4.3, 2.9), (3.3, 2.0)
"""In inches. A phone is as wide as `HALF`, so a `WIDE` plot is drawn again for it."""
Size = tuple[float, float]


def new_axes(size: Size) -> Axes:
    axes = Figure(size, layout="constrained").add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e6e9ec")
    axes.set_axisbelow(True)
    return axes


def as_days(seconds: Floats) -> Floats:
    days: Floats = seconds / 86400 + dates.datestr2num("1970-01-01")
    return days


def dated_axes(size: Size, timezone: str | None) -> Axes:
    """Sets the date axis first. Setting it after drawing drops bands and bars from the range."""
    axes, zone = new_axes(size), ZoneInfo(timezone or "UTC")
    axes.set_xlabel(zone_label(timezone), loc="left", color=BASELINE, size="small", labelpad=3)
    axes.xaxis_date(zone)
    # Where the most is under 7, some spans have no round interval that gives three ticks.
    most = int(size[0]) + 3
    ticks = dates.AutoDateLocator(zone, minticks=2 if most < 7 else 3, maxticks=most)
    ticks.maxticks[dates.DAILY] -= 1  # a day's label is the widest
    axes.xaxis.set_major_locator(ticks)
    labels = dates.ConciseDateFormatter(ticks, zone)
    # A bare day's number, above the last tick's month, would read as a day of that month.
    labels.formats[2] = labels.zero_formats[2] = labels.zero_formats[3] = "%b %d"
    labels.offset_formats[2] = "%Y"
    axes.xaxis.set_major_formatter(labels)
    return axes


def as_svg(axes: Axes, legend: bool = False) -> str:
    """As a data URL, so that the page needs no other file."""
    if legend:
        spacing = {"borderpad": 0, "columnspacing": 1, "handlelength": 1.3, "handletextpad": 0.4}
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False, **spacing)
    picture = io.BytesIO()
    figure = axes.get_figure(root=True)
    assert figure is not None
    with rc_context({"svg.hashsalt": "firedamp"}):
        figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()

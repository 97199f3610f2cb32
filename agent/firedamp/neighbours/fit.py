"""A fading straight-line fit of a head's readings to those of one neighbour."""

from typing import NamedTuple


class Fit(NamedTuple):
    """Weighted means and covariances, where `x` is the neighbour and `y` is the head.

    >>> fit = Fit()
    >>> for x, y in (0.1, 0.3), (0.2, 0.5), (0.4, 0.9):
    ...     fit = fit.after(x, y, weight=1, keep=0.9)
    >>> round(fit.implied(0.5), 9), round(fit.correlation, 9), round(fit.scatter, 6)
    (1.1, 1.0, 0.0)
    """

    lessons: int = 0
    weight: float = 0
    x: float = 0
    y: float = 0
    xx: float = 0
    xy: float = 0
    yy: float = 0
    slope: float = 0
    correlation: float = 0
    scatter: float = 0
    """The standard deviation of the head about the line."""

    def implied(self, x: float) -> float:
        return self.y + self.slope * (x - self.x)

    def after(self, x: float, y: float, weight: float, keep: float) -> "Fit":
        """With one more pair of readings. The earlier ones `keep` that share of their weight."""
        total = keep * self.weight + weight
        share, dx, dy = weight / total, x - self.x, y - self.y
        xx = (1 - share) * (self.xx + share * dx * dx)
        xy = (1 - share) * (self.xy + share * dx * dy)
        yy = (1 - share) * (self.yy + share * dy * dy)
        slope = xy / (xx or 1)
        line = slope, xy / (xx * yy or 1) ** 0.5, abs(yy - slope * xy) ** 0.5
        return Fit(
            self.lessons + 1, total, self.x + share * dx, self.y + share * dy, xx, xy, yy, *line
        )

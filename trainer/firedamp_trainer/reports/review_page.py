"""A review as one HTML file, with a plot of each exceedance."""

from pathlib import Path

from firedamp_trainer.reports import review as words
from firedamp_trainer.reports.page import render
from firedamp_trainer.review.findings import Review


def write_review(path: Path, review: Review, timezone: str | None) -> None:
    name = "the mine" if len(review.faces) > 1 else review.faces[0].gateway
    page = render("review.html", timezone, title=f"Review of {name}", review=review, say=words)
    path.write_text(page, encoding="utf-8")

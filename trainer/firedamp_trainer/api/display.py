"""How the API shows its work: progress only when asked, and a report in a notebook."""

import io
from contextlib import AbstractContextManager, nullcontext, redirect_stderr
from html import escape


def progress(verbose: bool) -> AbstractContextManager[object]:
    """The trainer writes its notes and progress bars to stderr."""
    return nullcontext() if verbose else redirect_stderr(io.StringIO())


def framed(page: str | None) -> str | None:
    """A report has styles of its own, which must not reach the notebook around it."""
    style = "width: 100%; height: 48em; border: 0"
    return page and f'<iframe sandbox srcdoc="{escape(page)}" style="{style}"></iframe>'

"""The machine's own Chromium, headless."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from rig.needs import tool

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    program = tool("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def tab(browser):
    """A page of its own. Anything in its console fails the test, but for a request that failed."""
    with browser.new_context() as context:
        page, complaints = context.new_page(), []
        page.on("pageerror", complaints.append)
        page.on("console", lambda said: _expected(said.text) or complaints.append(said.text))
        yield page
        assert complaints == []


def _expected(text):
    return ("Failed to load resource" in text and "404" not in text) or "AudioContext" in text


def card(page, name):
    return page.locator(".card").filter(has=page.get_by_role("heading", name=name, exact=True))


SERIES = ("low", "high", "lower", "upper", "mean", "imputed", "stray")


def drawn(card, until="true"):
    """The values of each of a chart's series, once `until` is true of `chart`. None is a gap."""
    plot = card.locator(".plot").first
    plot.scroll_into_view_if_needed()
    ready = f"(plot) => (({{chart}}) => chart?.past && {until})(plot)"
    card.page.wait_for_function(ready, arg=plot.element_handle())
    columns = plot.evaluate(
        "(plot) => plot.chart.data.map((all) => all.filter((v) => v !== undefined))"
    )
    return dict(zip(SERIES, columns[1:], strict=True))


def headline(page):
    return page.get_by_role("status")

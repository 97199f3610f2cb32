import pytest

from rig.browser import chromium, tab


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    with tab(browser) as opened:
        yield opened

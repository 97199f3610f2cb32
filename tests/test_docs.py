"""The manual's links lead somewhere, and its reference is whole."""

import re

from firedamp.config.settings import Settings
from rig.needs import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
FOLDERS = ("agent", "benchmarks", "configs", "deploy", "docs/schemas", "examples", "trainer")
SUFFIXES = {".py", ".toml", ".yml", ".yaml", ".conf", ".sh", ".json", ".html", ".js"}


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_and_anchor_resolves():
    links = [
        (link, page)
        for page in PAGES
        for link in re.findall(r"\]\((?!https?:)(.+?)\)", prose(page))
    ]
    assert len(links) > len(PAGES)
    assert [f"{page.name}: {link}" for link, page in links if not resolves(link, page)] == []


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(([^#)]+\.md)", prose(ROOT / "README.md")))
    assert linked == {page.relative_to(ROOT).as_posix() for page in PAGES} - {"README.md"}


def test_source_and_configs_point_at_pages_that_exist():
    files = [f for name in FOLDERS for f in (ROOT / name).rglob("*") if f.suffix in SUFFIXES]
    pointers = {
        pointer
        for file in [*files, ROOT / "Makefile"]
        for pointer in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", file.read_text(encoding="utf-8"))
    }
    assert pointers
    assert [each for each in pointers if not resolves(each, ROOT / "README.md")] == []


def test_the_reference_names_every_config_key():
    schema = Settings.model_json_schema()
    sections = [schema, *schema["$defs"].values()]
    keys = {key for section in sections for key in section.get("properties", ())}
    manual = prose(ROOT / "docs/config.md") + prose(ROOT / "docs/payloads.md")
    quoted = " ".join(re.findall(r"`[^`]+`", manual))
    assert {"gateway", "shed_after", "clear_below", "word_order"} <= keys
    assert keys - set(re.findall(r"\w+", quoted)) == set()

"""The docs' generated tables and their links."""

import re

import pytest

from gcart_jax.config.keys import COMPONENT_REGISTRIES, TASKS, get_config_fields
from reproduce import docs
from tests.helpers.paths import REPOSITORY_ROOT

PAGES = [*REPOSITORY_ROOT.glob("*.md"), *REPOSITORY_ROOT.glob("*/*.md")]
PAGES = sorted(path for path in PAGES if not path.parent.name.startswith("."))


def list_anchors(path):
    titles = re.findall(r"^#+ (.+)$", path.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_generated_tables_are_current():
    pages = docs.render_pages().items()
    stale_pages = [path.name for path, text in pages if text != path.read_text("utf-8")]
    assert stale_pages == [], "Run `make tables`."


def test_config_reference_lists_every_key():
    text = (REPOSITORY_ROOT / "docs" / "configuration.md").read_text("utf-8")
    sections = [(task, "") for task in TASKS.values()]
    for name, registry in COMPONENT_REGISTRIES.items():
        sections += [(registry[kind], f"{name}.") for kind in registry.built_in_names]
    keys = {
        key for section, prefix in sections for key in get_config_fields(section, prefix=prefix)
    }
    assert {key for key in keys if f"| `{key}` |" not in text} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda path: str(path.relative_to(REPOSITORY_ROOT)))
def test_links_resolve(page):
    broken_links = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text("utf-8")):
        relative_path, _, anchor = link.partition("#")
        target = page.parent / relative_path if relative_path else page
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            broken_links.append(link)
    assert broken_links == []


@pytest.mark.parametrize("page", PAGES, ids=lambda path: str(path.relative_to(REPOSITORY_ROOT)))
def test_named_source_files_exist(page):
    paths = re.findall(r"`(\w+/[\w/]+\.py)`", page.read_text("utf-8"))
    roots = (REPOSITORY_ROOT, REPOSITORY_ROOT / "gcart_jax", page.parent)
    assert [path for path in paths if not any((root / path).exists() for root in roots)] == []

"""The manual's links, and the files and names that it mentions, exist."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FOLDERS = "benchmarks|chart|clients|crds|docs|e2e|examples|manifests|monitoring|plugins|scheduler|tests"

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def links(page):
    """Yields the text, the file and the anchor of each link within the repository."""
    for text, target in re.findall(r"\[([^\]]*)\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield text, (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """Returns the anchors that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_to_files_and_headings(page):
    broken = [
        f"{file}#{anchor}"
        for _, file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


@each_page
def test_a_name_that_links_to_a_module_is_defined_there(page):
    undefined = [
        f"{name} in {file}"
        for text, file, _ in links(page)
        if file.suffix == ".py" and re.fullmatch(r"`[\w.]+`", text)
        for name in text.strip("`").split(".")
        if not re.search(rf"\b(class|def) {name}\b", file.read_text())
    ]
    assert undefined == []


@each_page
def test_paths_and_benchmarks_exist(page):
    text = page.read_text()
    paths = re.findall(rf"(?<![\w/.-])((?:{FOLDERS})/[\w/.-]*[\w/])", text)
    paths += [f"benchmarks/{name}.py" for name in re.findall(r"-m benchmarks\.(\w+)", text)]
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) - {file for _, file, _ in links(PAGES[0])} == set()

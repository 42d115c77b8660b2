"""Runs each page's snippets in order, in an empty folder, on an installed wheel.

A block with a title is saved under that name. `bash` and `python` blocks are run; `sh` blocks need
a clone, Docker, Ray or other hosts, and the process and container tests cover their commands.
"""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from support import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
BLOCK = re.compile(r'^ *```(\w+)(?: title="(.+?)")?\n(.*?)^ *```', re.M | re.S)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder]
    subprocess.run([*pip, CHECKOUT], check=True)
    return folder


def program_for(page):
    """One script, so that a page's Python blocks share their names."""
    lines = ["import pathlib, subprocess"]
    for language, title, indented in BLOCK.findall(page.read_text()):
        code = textwrap.dedent(indented)
        if title:
            lines.append(f"pathlib.Path({title!r}).parent.mkdir(parents=True, exist_ok=True)")
            lines.append(f"pathlib.Path({title!r}).write_text({code!r})")
        elif language == "bash":
            lines.append(f"subprocess.run(['bash', '-ec', {code!r}], check=True)")
        elif language == "python":
            lines.append(code)
    return "\n".join(lines)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search("```(bash|python)", page.read_text())],
    ids=lambda page: page.stem,
)
def test_the_snippets_run(page, site, monkeypatch):
    folders = [site / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
    monkeypatch.setenv("PYTHONPATH", str(site))
    is_the_wheel = f"import qsd_flower; assert qsd_flower.__file__.startswith({str(site)!r})"
    subprocess.run([sys.executable, "-c", f"{program_for(page)}\n{is_the_wheel}"], check=True)
    assert list(Path().iterdir())


def anchors(page):
    headings = re.findall("^#+ (.*)", BLOCK.sub("", page.read_text()), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [*PAGES, CHECKOUT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchors(target).count(anchor) == 1, f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name})" not in readme] == []


def test_pages_that_the_code_names_exist():
    for folder in ("qsd_flower", "conf", "examples", "benchmarks", "scripts", "docker"):
        for file in (CHECKOUT / folder).rglob("*"):
            if file.is_file() and file.suffix != ".pyc":
                for name in re.findall(r"docs/[\w-]+\.md", file.read_text(errors="ignore")):
                    assert (CHECKOUT / name).exists(), file

"""Runs each page's snippets in order, in a scratch folder.

A block with a title is saved under that name. `bash` and `python` blocks are run; `sh` blocks need
Docker, Ray or other hosts, and the process and container tests cover their commands.
"""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from support import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
BLOCK = re.compile(r'^ *```(\w+)(?: title="(.+?)")?\n(.*?)^ *```', re.M | re.S)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search("```(bash|python)", page.read_text())],
    ids=lambda page: page.stem,
)
def test_the_snippets_run(page, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    shutil.copytree(CHECKOUT / "examples", "examples")
    namespace = {}
    for language, title, indented in BLOCK.findall(page.read_text()):
        code = textwrap.dedent(indented)
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(code)
        elif language == "bash":
            subprocess.run(["bash", "-ec", code], check=True)
        elif language == "python":
            exec(code, namespace)
    assert len(list(Path().iterdir())) > 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / target).exists()
        if anchor:
            headings = re.findall("^#+ (.*)", (page.parent / target).read_text(), re.M)
            assert anchor in [re.sub(r"[^\w ]", "", h).lower().replace(" ", "-") for h in headings]

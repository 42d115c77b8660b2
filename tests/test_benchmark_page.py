"""The benchmark rewrites its own part of the page, and nothing else."""

import runpy
from pathlib import Path

import pytest

with_section = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks/page.py"))["with_section"]


def test_only_the_named_section_is_replaced():
    page = "top\n<!-- a -->\nold\n<!-- /a -->\nreason\n<!-- b -->\nkept\n<!-- /b -->\n"
    assert with_section(page, "a", "new") == page.replace("old", "\nnew\n")


def test_a_missing_marker_is_named():
    with pytest.raises(SystemExit, match="<!-- /a -->"):
        with_section("<!-- a -->\nprose", "a", "new")

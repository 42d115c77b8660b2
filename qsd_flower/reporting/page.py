"""A self-contained HTML page of sections, in which all text is escaped."""

import base64
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import jinja2

from qsd_flower.reporting.describe import number
from qsd_flower.store.ownership import publish, published

PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>{{ title }}</title>
<meta name="generator" content="qsd-flower">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 70em; margin: 2em auto; padding: 0 1em; }
h2 { margin-top: 1.8em; font-size: 1.2em; }
img { max-width: 100%; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .2em .8em; text-align: left; border-bottom: 1px solid #ddd; }
pre { background: #f5f5f5; padding: 1em; white-space: pre-wrap; max-height: 40em; overflow: auto; }
</style></head><body><h1>{{ title }}</h1>
{{ body | safe }}</body></html>
"""
SECTIONS = """{% for section in sections %}<h{{ level }}>{{ section.title }}</h{{ level }}>
{% if section.text %}<p>{{ section.text }}</p>{% endif %}
{% if section.image %}<img alt="{{ section.title }}" width="{{ section.width }}"
  src="data:image/png;base64,{{ section.image_base64 }}">{% endif %}
{% if section.table %}<table>
{% for row in section.table %}{% set tag = "th" if loop.first else "td" %}
<tr>{% for cell in row %}<{{ tag }}>{{ number(cell) }}</{{ tag }}>{% endfor %}</tr>{% endfor %}
</table>{% endif %}
{% if section.code %}<pre>{{ section.code }}</pre>{% endif %}
{% endfor %}"""


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    image: Path | None = None
    table: list[Any] | None = None
    code: str = ""

    @cached_property
    def png(self) -> bytes:
        """Our own figure, even if a user's file has its name."""
        return published(self.image).read_bytes() if self.image else b""

    @property
    def image_base64(self) -> str:
        return base64.b64encode(self.png).decode()

    @property
    def width(self) -> int:
        """Two thirds of the PNG's own width, which its header holds."""
        return int.from_bytes(self.png[16:20]) * 2 // 3


def write_page(path: Path, title: str, sections: list[Section]) -> Path:
    body = _render(SECTIONS, sections=sections, level=2)
    return publish(path, _render(PAGE, title=title, body=body).encode())


def fragment(sections: list[Section]) -> str:
    """For a notebook's cell, where the classes keep a label's dollars from being typeset."""
    body = _render(SECTIONS, sections=sections, level=4)
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _render(template: str, **values: Any) -> str:
    return jinja2.Environment(autoescape=True).from_string(template).render(number=number, **values)

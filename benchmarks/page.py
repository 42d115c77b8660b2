"""The tables of docs/performance.md, each between `<!-- name -->` and `<!-- /name -->`."""

from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs/performance.md"


def with_section(page: str, name: str, text: str) -> str:
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    before, _, rest = page.partition(opening)
    if closing not in rest:
        raise SystemExit(f"error: {PAGE.name} needs the lines {opening} and {closing}")
    return f"{before}{opening}\n\n{text}\n\n{rest[rest.index(closing) :]}"


def write_section(name: str, text: str) -> None:
    PAGE.write_text(with_section(PAGE.read_text("utf-8"), name, text), "utf-8")

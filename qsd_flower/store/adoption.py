"""Version 1 kept no manifest, so its page, plots and table are recognised by their content."""

import base64
import re
from pathlib import Path

from qsd_flower.store.ownership import adopt, read_manifest

HEAD = re.compile(
    rb'<!doctype html>\s<html lang="en"><head><meta charset="utf-8">'
    rb"<title>qsd-flower: (Run|Sweep|Fit|Reproduction)</title>\s<meta name=\"viewport\""
)
# All that version 1 put after the head. Anything else is the user's addition.
BODY = re.compile(
    rb"[^<]*<meta [^<]*<style>[^<]*</style></head><body><h1>qsd-flower: \w+</h1>\s*"
    rb"(?:<h2>[^<]*</h2>\s*(?:<p>[^<]*</p>\s*)?(?:<img [^<>]*>\s*)?"
    rb"(?:<table>(?:\s*<tr>(?:<t[hd]>[^<]*</t[hd]>)*</tr>)*\s*</table>\s*)?"
    rb"(?:<pre>[^<]*</pre>\s*)?)*</body></html>"
)
RESULTS_HEADER = re.compile(r"(.*,)?angular_distance_mean,.*,shot_noise_bound,shots,job")
POINTS_PER_PIXEL = 72 / 150


def adopt_report(folder: Path) -> None:
    """The page, the PNGs that it embeds, and their PDF twins."""
    page = _read(folder / "report.html")
    if not (head := HEAD.match(page)):
        return
    embedded = set(re.findall(rb'src="data:image/png;base64,([^"]*)"', page))
    for path in [*folder.glob("*.png"), *folder.glob("plots/*.png")]:
        if base64.b64encode(png := _read(path)) in embedded:
            adopt(path)
            if _is_twin(_read(path.with_suffix(".pdf")), png):
                adopt(path.with_suffix(".pdf"))
    if BODY.fullmatch(page, head.end()):
        adopt(folder / "report.html")


def adopt_results(path: Path) -> None:
    """A sweep's table, if each row still holds the figures of its job's summary."""
    if path.name in read_manifest(path.parent):
        return
    header, *rows = _read(path).decode(errors="replace").removesuffix("\n").split("\n")
    if RESULTS_HEADER.fullmatch(header) and all(_is_result(path.parent, row) for row in rows):
        adopt(path)


def _is_result(sweep: Path, row: str) -> bool:
    if len(cells := row.split(",")) < 15 or not re.fullmatch("[0-9a-f]{16}", cells[-1]):
        return False
    *statistics, _excess_error, bound, shots, job = cells[-15:]
    summary = _read(sweep / "jobs" / job / "summary.json").decode(errors="replace")
    return {*statistics, bound, shots} <= {"", *re.split(r"[\s,]+", summary)}


def _is_twin(pdf: bytes, png: bytes) -> bool:
    """One page by Matplotlib, of the PNG's size, that no viewer has added to."""
    box = re.search(rb"/MediaBox \[ 0 0 ([\d.]+)\s+([\d.]+)\s+\]", pdf)
    if not box or b"/Producer (Matplotlib" not in pdf:
        return False
    pixels = int.from_bytes(png[16:20]), int.from_bytes(png[20:24])
    return pdf.partition(b"%%EOF")[2] == b"\n" and all(
        abs(float(points) - side * POINTS_PER_PIXEL) < 1
        for points, side in zip(box.groups(), pixels, strict=True)
    )


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() and not path.is_symlink() else b""

from pathlib import Path

import numpy as np
import pytest
from openpyxl import Workbook

from qsd_flower import InputError
from qsd_flower.inference.readers.labs import load_counts

CLEAN = "label,basis,outcome,count\nNA,XZ,01,2\nNA,ZY,00,1\n0,XZ,10,1\nψ₁,YY,11,3\n"
BATCH = "label,basis,outcome,count\nA,Z,0,5200\nA,Z,1,4800\nA,X,0,3000\nA,X,1,7000\n"
TWO_BATCHES = BATCH + "A,Z,0,51\nA,Z,1,49\nA,X,0,33\nA,X,1,67\n"


def read(text):
    Path("lab.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_counts(Path("lab.csv"))


def noted(*notes):
    lines = zip(CLEAN.splitlines(), ["note", *notes], strict=True)
    return "".join(f"{line},{note}\n" for line, note in lines)


def workbook(*sheets):
    book = Workbook()
    for index, rows in enumerate(sheets):
        page = book.create_sheet(f"day {index}")
        for row in rows:
            page.append(row)
    book.save("lab.xlsx")
    return "lab.xlsx"


def test_rows_land_in_qiskits_order():
    counts = read(CLEAN)
    assert counts.labels == ("0", "NA", "ψ₁")
    assert (counts.table[1, 2 * 4 + 1], counts.table[1, 7 * 4], counts.table.sum()) == (2, 1, 7)
    same = {
        "NA": {"XZ": {"0 1": 2}, "ZY": {"00": 1}},
        (0, "XZ"): {"10": 1},
        "ψ₁": {"YY": {"11": 3}},
    }
    np.testing.assert_array_equal(load_counts(same).table, counts.table)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("label,basis", "Label,BASIS").replace("XZ", "xz"),
        'Run 7, "cold\n\nsep=,\n' + CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace(",01,", ",1,").replace(",00,", ",0,"),
        CLEAN.replace(",01,", ",0 1,").replace(",00,", ',"=""00""",').replace(",3", ",3.0"),
        CLEAN.replace("NA,XZ,01,2", "NA,XZ,01,1\nlabel,basis,outcome,count\nNA,XZ,01,1\nx,XX,00,0"),
        'count,note,outcome,label,basis\n2,"a, b",01,NA,XZ\n1,,00,"NA",ZY\n'
        "1,,10,0,XZ\n3,,11,ψ₁,YY\n",
        CLEAN.replace("count", "shots"),
        CLEAN.replace("count", "N"),
        CLEAN.replace("count", "count,shots").replace(",2\n", ",2,1000\n"),
        "Cooldown 4\r" + CLEAN,
        "x^2 scan\n" + CLEAN,
        "# " + CLEAN,
        f"```\n{CLEAN}```\n",
        CLEAN.replace(",10,", ",1E+01,").replace(",11,", ",1.10E+01,"),
        noted("", "", "", "") + ",,,,checked\n",
        CLEAN.replace("0,XZ", "# second batch, cold\n\ufefflabel,basis,outcome,count\n0,XZ"),
        CLEAN + "#NA,XZ,01,500\nTotal,,,7\nNA,XZ,sum,2\nExported on Monday\n",
        CLEAN.replace("NA,ZY", "N\u200bA\xa0,ZY"),
        CLEAN.replace(",01,", ",0x1,").replace(",10,", ",0x2,").replace(",11,", ",0b11,"),
        noted("cold", '"', '"', "cold"),
        'note,count,outcome,label,basis\n",2,01,NA,XZ\n,1,00,NA,ZY\n",1,10,0,XZ\n,3,11,ψ₁,YY',
        noted('5" lens', "", '"', '3" lens'),
        noted('"two\nlines, and\na third"', '"a ""b"""', "", '"unclosed'),
        'note,label,basis,outcome,count\n"a\nb",NA,XZ,01,2\n,NA,ZY,00,1\n,0,XZ,10,1\n,ψ₁,YY,11,3',
        noted("1", "2", "3", "4").replace("note", "seconds"),
        "label,basis,outcome\n" + "NA,XZ,01\n" * 2 + "NA,ZY,00\n0,XZ,10\n" + "ψ₁,YY,11\n" * 3,
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(text):
    messy, clean = read(text), read(CLEAN)
    assert messy.labels == clean.labels
    np.testing.assert_array_equal(messy.table, clean.table)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("A,XZ,01,-1", "0 or more"),
        ("A,XZ,01,", "0 or more"),
        ("A,XZ,01,1.000", "thousands separator"),
        ("A,XZ,01,1,000", "more cells than the header"),
        ("A,XZ,01,1e30", "at most"),
        ("A,XQ,01,1", "made of X, Y and Z, got 'XQ'"),
        ("A,XZZ,011,1", "3 qubits, earlier rows 2"),
        ("A,XZ,011,1", "length 2"),
        ("A,XZ,3,1", "length 2"),
        (",XZ,01,1", "label is empty"),
        ('",XZ,01,1', "ditto mark"),
        ("A,XZ,0x4,1", "length 2"),
        ("#A,XZ,01,1", "a label or a comment"),
        ("A; XZ; 01; 1", "fewer cells"),
        ("NA", "fewer cells"),
        ("basis,label,outcome,count", "header differs"),
    ],
)
def test_a_bad_row_is_refused_with_its_file_and_line(row, message):
    with pytest.raises(InputError, match=f"lab.csv, line 8: .*{message}"):
        read(f"title\n{CLEAN}\n{row}\n{row}\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        ("label,basis,outcome,count\n", "no shots"),
        (CLEAN.replace("count", ""), r"column 4 \(unnamed\) looks like totals"),
        (TWO_BATCHES.replace("count", "value"), r"column 4 \(value\) looks like totals"),
        (CLEAN.replace("count", "hits") + "NA,XZ,01,5\n", r"\(hits\) looks like totals"),
        ("label,basis,outcome,p,shots\nA,Z,0,.9,100\nA,Z,1,.1,100\n", "basis's number of shots"),
        ("n,label,basis,outcome\n" + "".join(f"{n},A,Z,0\n" for n in range(9)), "running number"),
        ("A,XZ,01,1\n" + CLEAN, "line 1: .* above the header"),
        (CLEAN + "N\u200dA,XZ,01,1\n", "differ only in case, spacing"),
        (CLEAN + "ＮＡ.,XZ,01,1\n", "differ only in case, spacing"),
        (
            "label,basis,outcome\n" + "".join(f"{k},Z,0\n{k},Z,1\n" for k in "abcd"),
            "count is missing",
        ),
        (CLEAN.replace("count", "count,counts"), "two columns hold the count"),
        (BATCH * 2, "line 7: the table starts again"),
        ("label,projector\nA,H\n", "needs a column named count"),
        ("label,projector,count\nA,Q,1\n", "line 2: a projector is made of H, V"),
        ("label,projector,count,seconds\nA,H,1,0\n", "line 2: an exposure is a number above 0"),
        ("label,projector,count,time\nA,H,1,2\n", "name it seconds"),
        (CLEAN + "x" * 70_000, "line 6: longer than"),
        (CLEAN + "na,XZ,01,1\n", "differ only in case"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_an_unusable_file_gets_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_lines_that_are_left_out_are_named(caplog):
    read(CLEAN + "# a comment\n#NA,XZ,01,500\nTotal,,,7\n")
    assert caplog.messages == ["lab.csv: left out as a note, a total or a commented row: line 7, 8"]


def test_labels_may_all_begin_with_a_hash():
    assert read("label,basis,outcome,count\n#1,Z,0,4\n#2,Z,1,5\n").labels == ("#1", "#2")


@pytest.mark.parametrize("quote", ["", '"'])
def test_a_large_file_of_single_shots_is_counted_exactly(rng, monkeypatch, quote):
    monkeypatch.setattr("qsd_flower.inference.readers.sheets.BLOCK", 4000)
    monkeypatch.setattr("qsd_flower.inference.readers.sheets.LARGE_BLOCK", 1000)
    outcomes = (rng.random(3000) < 0.2).astype(int)
    lines = [f"{quote}x^A{quote},Z,{bit},{shot}" for shot, bit in enumerate(outcomes)]
    for place in (1000, 1001):
        lines[place] = lines[place].rpartition(",")[0] + ',"'
    lines[2000:2000] = ["#x^A,Z,0,0", ""]
    text = "\r\n".join(["label,basis,outcome,shot", *lines])
    assert read(text).table.tolist() == [[0, 0, 0, 0, *np.bincount(outcomes)]]
    with pytest.raises(InputError, match=r"line 3004: .* got 'Q'"):
        read(text + "\r\nA,Q,0,1" * 500)


def test_a_projector_table_keeps_what_was_not_measured_apart_from_zero():
    counts = read("label,projector,count\nA,HD,7\nA,VR,0\nA,HD,2\n")
    assert (counts.design.names, counts.design.exposure.tolist()) == (("HD", "VR"), [[1, 0.5]])
    assert counts.table.tolist() == [[9, 0]]


def test_outcomes_with_unequal_exposures_are_projectors():
    counts = read("label,basis,outcome,count,Exposure (s)\nA,X,0,9,1\nA,X,1,0,4\nA,Y,1,5,2\n")
    assert counts.design.names == ("A", "D", "L")
    assert counts.design.exposure.tolist() == [[1, 0.25, 0.5]]


def test_a_workbook_reads_like_its_csv():
    rows = [["Run 7"], [], ["label", "basis", "outcome", "count"], ["NA", "XZ", 1, 2], []]
    rows += [["NA", "ZY", "00", 1], [0, "XZ", 10, 1.0], ["ψ₁", "YY", 11, 3]]
    counts, clean = load_counts(workbook([["notes"]], rows)), read(CLEAN)
    assert (counts.labels, counts.table.tolist()) == (clean.labels, clean.table.tolist())
    with pytest.raises(InputError, match="day 0, day 1 all hold counts"):
        load_counts(workbook(rows, rows))
    with pytest.raises(InputError, match="line 9: a count is a number"):
        load_counts(workbook([*rows, ["NA", "XZ", 1, -2]]))


@pytest.mark.parametrize("name", ["lab.h5", "lab.mat", "lab.xlsx", "lab.dat"])
def test_another_format_is_told_the_format_and_columns_wanted(name):
    Path(name).write_bytes(b"\x89HDF\r\n\x1a\n\x00\x00")
    with pytest.raises(InputError, match=r"CSV or as \.xlsx, with the columns label, basis"):
        load_counts(name)

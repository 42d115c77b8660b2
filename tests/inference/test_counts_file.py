from pathlib import Path

import numpy as np
import pytest

from qsd_flower import InputError
from qsd_flower.inference.counts import counts_from_qiskit
from qsd_flower.inference.counts_file import read_counts

CLEAN = "label,basis,outcome,count\nNA,XZ,01,2\nNA,ZY,00,1\n0,XZ,10,1\nψ₁,YY,11,3\n"


def read(text):
    Path("lab.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_counts(Path("lab.csv"))


def test_rows_land_in_qiskits_order():
    counts = read(CLEAN)
    assert counts.labels == ("0", "NA", "ψ₁")
    assert (counts.table[1, 2, 1], counts.table[1, 7, 0], counts.table.sum()) == (2, 1, 7)
    same = {
        "NA": {"XZ": {"0 1": 2}, "ZY": {"00": 1}},
        (0, "XZ"): {"10": 1},
        "ψ₁": {"YY": {"11": 3}},
    }
    np.testing.assert_array_equal(counts_from_qiskit(same).table, counts.table)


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
        ("A,XZ,01,-1", "whole number"),
        ("A,XZ,01,2.5", "whole number"),
        ("A,XZ,01,", "whole number"),
        ("A,XZ,01,1.000", "thousands separator"),
        ("A,XZ,01,1,000", "more cells than the header"),
        ("A,XZ,01,1e30", "at most"),
        ("A,XQ,01,1", "made of X, Y and Z, got 'XQ'"),
        ("A,XZZ,011,1", "3 qubits, earlier rows 2"),
        ("A,XZ,011,1", "2 bits"),
        ("A,XZ,3,1", "2 bits"),
        (",XZ,01,1", "label is empty"),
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
        (CLEAN.replace("count", "n"), "name their column count"),
        (CLEAN + "na,XZ,01,1\n", "differ only in case"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_an_unusable_file_gets_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        read(text)

from pathlib import Path

import pytest

from qsd_flower.store.ownership import MANIFEST, publish, published

PLOT, SPARE = Path("plot.png"), Path("plot.qsd-flower.png")


def test_our_own_file_is_replaced_in_silence(caplog):
    assert [publish(PLOT, content) for content in (b"1", b"2", b"3")] == [PLOT] * 3
    assert (PLOT.read_bytes(), published(PLOT), caplog.text) == (b"3", PLOT, "")


def test_an_edited_file_stays_under_any_of_our_names(caplog):
    publish(PLOT, b"1").write_bytes(b"edited")
    assert publish(PLOT, b"2") == publish(PLOT, b"3") == published(PLOT) == SPARE
    assert "plot.png is yours" in caplog.text
    SPARE.write_bytes(b"edited too")
    assert publish(PLOT, b"4") == published(PLOT) == Path("plot.qsd-flower-2.png")
    assert (PLOT.read_bytes(), SPARE.read_bytes()) == (b"edited", b"edited too")


def test_a_name_that_was_freed_is_used_again():
    PLOT.write_bytes(b"mine")
    publish(PLOT, b"1")
    PLOT.unlink()
    assert publish(PLOT, b"2") == published(PLOT) == PLOT


@pytest.mark.parametrize("make", [Path.mkdir, lambda path: path.symlink_to("nowhere")])
def test_a_folder_or_a_link_is_the_users(make):
    make(PLOT)
    assert publish(PLOT, b"1") == SPARE
    assert PLOT.is_dir() or PLOT.is_symlink()


@pytest.mark.parametrize("text", ["", "[1]", '{"plot.png": 3}'])
def test_a_damaged_manifest_costs_no_file(text):
    publish(PLOT, b"1")
    Path(MANIFEST).write_text(text)
    assert (publish(PLOT, b"2"), PLOT.read_bytes()) == (SPARE, b"1")


def test_a_write_that_fails_leaves_the_old_file_ours(monkeypatch):
    publish(PLOT, b"1")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            publish(PLOT, b"2")
    assert publish(PLOT, b"3") == PLOT

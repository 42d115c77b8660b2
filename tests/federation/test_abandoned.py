import os

from qsd_flower.federation import abandoned


def test_only_old_replaceable_checkpoints_that_are_not_in_use_go(tmp_path):
    (tmp_path / "unmarked").mkdir()
    with abandoned.in_use(tmp_path / "real"):
        abandoned.keep(tmp_path / "real")
    with abandoned.in_use(tmp_path / "real"), abandoned.in_use(tmp_path / "unmarked"):
        pass
    with abandoned.in_use(tmp_path / "running"):
        for folder in tmp_path.iterdir():
            os.utime(folder, (0, 0))
        for number in range(1, 10):
            with abandoned.in_use(tmp_path / str(number)):
                os.utime(tmp_path / str(number), (number, number))
    left = {folder.name for folder in tmp_path.iterdir()}
    assert left == {"unmarked", "real", "running", *"456789"}

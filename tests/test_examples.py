from pathlib import Path

from qsd_flower.examples import main


def test_a_file_of_the_users_is_kept(capsys):
    Path("cal.csv").write_text("mine")
    main()
    assert Path("cal.csv").read_text() == "mine"
    assert capsys.readouterr().out == "cal.csv exists, and stays as it is\n"
    assert Path("north.csv").read_text().startswith("label,basis,outcome,count\nleft,XX,")

import base64
from pathlib import Path

import pytest
from support import CHECKOUT

import qsd_flower

SMALL = ["device=numpy", "samples=10", "clients=3", "repeats=4"]
FIT = ["fit", CHECKOUT / "tests/fixtures/version_1/counts.csv", "--out", "out"]
SWEEP = ["run", "-m", *SMALL, "sigma=0,1", "out=out"]
REPRODUCE = ["reproduce", "fig2a", "repeats=4", "--out", "out"]


def plant(*names):
    for path in (Path("out", name) for name in names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    return lambda: all(Path("out", name).read_text() == "mine" for name in names)


def embeds(page, png):
    return base64.b64encode(Path("out", png).read_bytes()) in Path("out", page).read_bytes()


@pytest.mark.parametrize(
    ("command", "plot", "others"),
    [
        (FIT, "plots/states", ["report.html"]),
        (SWEEP, "plots/bloch", ["plots/convergence.pdf"]),
        (REPRODUCE, "fig2a", ["fig2a.pdf", "report.html", "comparison.csv", "fig2a/.lock"]),
    ],
)
def test_a_users_files_survive_and_the_page_shows_ours(cli, command, plot, others):
    survive = plant(f"{plot}.png", ".lock", *others)
    status, _, error = cli(*command)
    assert (status, survive()) == (0, True)
    assert f"out/{plot}.png is yours" in error
    before = set(Path("out").rglob("*"))
    page = Path(cli("report", "out")[1].strip()).name
    assert page == ("report.qsd-flower.html" if "report.html" in others else "report.html")
    assert embeds(page, f"{plot}.qsd-flower.png")
    assert (set(Path("out").rglob("*")), survive()) == (before, True)


@pytest.mark.parametrize(("command", "table"), [(SWEEP, "results"), (REPRODUCE, "comparison")])
def test_what_the_user_edited_survives_a_second_run(cli, command, table):
    cli(*command)
    files = [path for path in Path("out").rglob("*") if path.suffix in (".png", ".pdf", ".html")]
    first = Path(f"out/{table}.csv").read_bytes()
    edited = {path: path.read_bytes() + b"note\n" for path in [*files, Path(f"out/{table}.csv")]}
    for path, content in edited.items():
        path.write_bytes(content)
    status, out, _ = cli(*command)
    assert (status, "out/report.qsd-flower.html" in out) == (0, True)
    assert {path: path.read_bytes() for path in edited} == edited
    assert Path(f"out/{table}.qsd-flower.csv").read_bytes() == first


def test_a_sweep_returns_its_own_table_beside_an_edited_one():
    qsd_flower.sweep(*SMALL, "sigma=0,1", out="out")
    survive = plant("results.csv")
    assert qsd_flower.sweep(*SMALL, "sigma=2,3", out="out").results.sigma.tolist() == [0, 1, 2, 3]
    assert survive()
    assert not list(Path("out").rglob("*.qsd-flower.p*"))


def test_a_run_keeps_a_plot_that_appears_meanwhile_and_hides_only_its_receipt():
    qsd_flower.run(*SMALL, out="out", on_round=lambda _: plant("convergence.png"))
    assert Path("out/convergence.png").read_text() == "mine"
    assert Path("out/convergence.qsd-flower.png").read_bytes().startswith(b"\x89PNG")
    assert [path.name for path in Path("out").glob(".*")] == [".qsd-flower.receipt"]


def test_a_report_of_a_run_spares_a_page_and_a_file_named_plots(run):
    survive = plant("report.html", "plots", ".lock")
    page = qsd_flower.report(run(*SMALL, out="out"))
    assert embeds(page.name, "plots.qsd-flower/convergence.png")
    assert survive()


def test_solve_keeps_a_lock_file_and_a_link():
    survive = plant(".lock")
    Path("out/measurement.qasm").symlink_to("elsewhere")
    with pytest.raises(qsd_flower.InputError, match="already holds"):
        qsd_flower.solve("trine", out="out")
    assert survive()
    assert Path("out/measurement.qasm").is_symlink()


@pytest.mark.parametrize("text", ["mine", "{}", '{"format_version": 1}'])
def test_reproduce_refuses_an_index_that_is_not_its_own(cli, text):
    Path("out").mkdir()
    Path("out/reproduction.json").write_text(text)
    status, _, error = cli(*REPRODUCE)
    assert (status, "reproduction.json" in error) == (2, True)
    assert [path.read_text() for path in Path("out").iterdir()] == [text]

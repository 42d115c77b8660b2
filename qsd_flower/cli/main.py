"""The command line's grammar. Nothing heavy is imported until a command runs."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from qsd_flower import __version__
from qsd_flower.cli import garbage
from qsd_flower.cli.exits import Parser, reported_errors

SETTINGS_HELP = """\
common settings (--show prints them all):
  method=fedavg         local, balanced, tomography, fedprox, scaffold, fedadam, central;
                        method.lr, method.gradient, method.shots
  problem=zero_plus     trine, bell_pair, bb84, bell, tetrahedron, two_states, bpsk, psk;
                        problem.file=PATH
  objective=min_error   minimax, error_limit, neyman_pearson, max_confidence, exclusion, costs
  device=aer            numpy, backend, files
  runtime=inprocess     simulation, deployment
  clients=10 samples=100 sync_every=5 sigma=4 noise.p=0 repeats=50 seed=0 out=DIR

examples:
  qsd-flower run method=tomography noise.p=0.5
  qsd-flower run -m sigma=0,1,2,4 method=local,fedavg device=numpy hydra/launcher=joblib
"""
PRIORS_HELP = "LABEL=PRIOR,..., equal or observed"


def build_parser() -> argparse.ArgumentParser:
    parser = Parser(prog="qsd-flower", description="Federated quantum state discrimination.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str, epilog: str = "") -> argparse.ArgumentParser:
        return commands.add_parser(
            name,
            help=text,
            description=text,
            epilog=epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    run = command("run", "train a measurement in a federation, or sweep", SETTINGS_HELP)
    run.add_argument("words", nargs="*", metavar="key=value")
    run.add_argument("-m", "--multirun", action="store_true", help="sweep over key=a,b,c")
    run.add_argument("--config", type=Path, metavar="FILE", help="start from a run's config.yaml")
    run.add_argument("--config-dir", type=Path, metavar="DIR", help="add your own config files")
    run.add_argument("--show", action="store_true", help="print the settings and stop")
    run.add_argument("--cfg", choices=["job"], help="Hydra's name for --show")

    reproduce = command("reproduce", "redo published figures and further studies")
    studies = (
        "paper (default), extended, larger, budget, methods, baselines, faults, privacy; "
        "and any key=value"
    )
    reproduce.add_argument("words", nargs="*", metavar="STUDY", help=studies)
    reproduce.add_argument("--out", type=Path, metavar="DIR")

    report = command("report", "draw report.html from stored results")
    report.add_argument("folder", type=Path, metavar="DIR")

    solve = command("solve", "find the optimal measurement, with a proof")
    solve.add_argument("ensemble", metavar="ENSEMBLE", help="a file, or a built-in problem")
    _add_objective(solve, "; problem.copies=N")
    solve.add_argument("--json", action="store_true", help="print the measurement as JSON")
    solve.add_argument("--out", type=Path, metavar="DIR", help="write it, with its circuit")

    fit = command("fit", "fit a measurement to labs' counts")
    fit.add_argument(
        "words", nargs="*", metavar="LAB.csv", help="also objective=…, seed=… and runtime=…"
    )
    fit.add_argument("--out", type=Path, metavar="DIR")
    fit.add_argument("--priors", help=f"{PRIORS_HELP}; equal by default")
    _add_apparatus(fit)
    fit.add_argument("--config-dir", type=Path, metavar="DIR", help="add your own objectives")

    score = command("score", "score a stored measurement on new counts")
    score.add_argument(
        "measurement", type=Path, metavar="MEASUREMENT", help="the file or its folder"
    )
    score.add_argument("words", nargs="+", metavar="LAB.csv", help="also objective=…")
    score.add_argument("--priors", help=f"{PRIORS_HELP}; the fit's by default")
    _add_apparatus(score)
    score.add_argument("--config-dir", type=Path, metavar="DIR", help="add your own objectives")
    score.add_argument("--json", action="store_true")

    compile_ = command("compile", "find a stored measurement's best circuit, for a backend too")
    compile_.add_argument("folder", type=Path, metavar="DIR", help="a solve, fit or run")
    _add_objective(compile_, "; the stored one by default")
    compile_.add_argument("--backend", metavar="NAME", help="an IBM snapshot, such as fake_manila")
    compile_.add_argument("--max-cx", type=int, metavar="N", help="the most two-qubit gates")
    compile_.add_argument("--loss", type=float, metavar="X", help="value to give up (0.001)")
    compile_.add_argument("--out", type=Path, metavar="DIR")

    classify = command("classify", "turn a circuit's outcomes into labels, as CSV")
    classify.add_argument(
        "measurement", type=Path, metavar="MEASUREMENT", help="the file or its folder"
    )
    classify.add_argument("shots", type=Path, metavar="SHOTS.csv", help="with a column outcome")

    _add_deploy(command("deploy", "set up and serve a real federation"))
    return parser


def _add_objective(command: argparse.ArgumentParser, more: str) -> None:
    text = f"objective=NAME, objective.limit=X{more}"
    command.add_argument("words", nargs="*", default=[], metavar="key=value", help=text)
    command.add_argument("--config-dir", type=Path, metavar="DIR", help="add your own objectives")


def _add_apparatus(command: argparse.ArgumentParser) -> None:
    each = "once for all labs, or once for each in their order, with - for none"
    for name, text in [
        ("--setup", "the apparatus's bases, projectors, wave plates and readout"),
        ("--calibration", "readout counts, with the columns prepared, outcome and count"),
    ]:
        command.add_argument(name, action="append", metavar="FILE", help=f"{text}; {each}")


def _add_deploy(deploy: argparse.ArgumentParser) -> None:
    steps = deploy.add_subparsers(dest="step", required=True, metavar="STEP")
    init = steps.add_parser("init", help="write certificates, keys, lab bundles and Compose files")
    init.add_argument("folder", type=Path, metavar="DIR")
    init.add_argument("--labs", type=int, default=10, help="labs in all (default 10)")
    init.add_argument("--remote", type=int, default=0, help="how many of them run on other hosts")
    init.add_argument("--host", help="the name by which remote labs reach this machine")
    init.add_argument("--port", type=int, default=8443, help="the port published for them")
    init.add_argument("--image", default="qsd-flower", help="the container image")
    server = steps.add_parser("server", help="run the SuperLink, on loopback")
    server.add_argument("folder", type=Path, metavar="DIR/server")
    server.add_argument("--port", type=int, default=8000)
    lab = steps.add_parser("lab", help="run a lab's SuperNode from its bundle")
    lab.add_argument("folder", type=Path, metavar="BUNDLE")
    lab.add_argument("--server", metavar="HOST:PORT", help="in place of the bundle's server.txt")
    key = steps.add_parser("fingerprint", help="print what other labs pin this one by, in peers")
    key.add_argument("folder", type=Path, metavar="BUNDLE")


def main(argv: Sequence[str] | None = None) -> None:
    garbage.skip_on_exit()
    parser = build_parser()
    arguments, rest = parser.parse_known_args(argv)
    # Settings may stand on either side of an option.
    if rest and ("words" not in arguments or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    arguments.words = [*getattr(arguments, "words", []), *rest]
    arguments.owns_process = argv is None
    if arguments.owns_process and arguments.command in ("run", "fit"):
        garbage.postpone()
    with reported_errors():
        from qsd_flower.cli import commands

        sys.exit(getattr(commands, arguments.command)(arguments))

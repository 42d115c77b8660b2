"""What each command does. Each returns its exit status, and imports only what it needs."""

import json
import os
import shlex
from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import qsd_flower
from qsd_flower.cli import garbage
from qsd_flower.cli.progress import progress
from qsd_flower.errors import InputError

if TYPE_CHECKING:
    from qsd_flower.config.composition import Composer
    from qsd_flower.config.overrides import Values
    from qsd_flower.config.settings import RunSettings

LONG_SEARCH = 2.0  # seconds


def run(arguments: Namespace) -> int:
    from qsd_flower.config.composition import Composer
    from qsd_flower.config.grid import asks_for_sweep, jobs_of, sweep_settings
    from qsd_flower.config.overrides import gather, is_hydra_key
    from qsd_flower.config.settings import resolve

    values = gather([*_standing_settings(), *arguments.words], {}, config=arguments.config)
    composer = Composer.of(arguments.config_dir)
    is_sweep = arguments.multirun or asks_for_sweep(values, composer)
    if arguments.show or arguments.cfg:
        jobs = jobs_of(sweep_settings(values, composer), composer) if is_sweep else [values]
        jobs = [{key: job[key] for key in job if not is_hydra_key(key)} for job in jobs]
        print(*(resolve(job, composer).to_yaml() for job in jobs), sep="---\n", end="")
        return 0
    if is_sweep:
        return _sweep(values, composer)
    settings = resolve(values, composer)
    with _painter(arguments):
        return run_and_describe(settings)


def run_and_describe(settings: "RunSettings") -> int:
    from qsd_flower.api.run import run_with
    from qsd_flower.reporting.describe import describe_round, describe_run

    rounds = settings.job.task.rounds
    with progress() as show:

        def on_round(row: dict[str, Any]) -> None:
            garbage.resume()
            show(row["round"], rounds, describe_round(row))

        show(0, rounds, "starting")
        result = run_with(settings, on_round)
    print(describe_run(result))
    return 0


def _sweep(values: "Values", composer: "Composer") -> int:
    from qsd_flower.api.sweep import sweep_with
    from qsd_flower.reporting.describe import describe_sweep
    from qsd_flower.reporting.sweep_text import describe_comparison

    garbage.resume()
    with progress() as show:
        result = sweep_with(
            values, composer, lambda done, total: show(done, total, f"job {done} of {total}")
        )
    print(describe_sweep(result))
    if comparison := describe_comparison(result.out):
        print(f"\n{comparison}")
    return int(bool(result.failures))


def reproduce(arguments: Namespace) -> int:
    from qsd_flower.reporting.describe import describe_reproduction

    with progress() as show:
        result = qsd_flower.reproduce(*arguments.words, out=arguments.out, on_experiment=show)
    print(describe_reproduction(result))
    return 0


def report(arguments: Namespace) -> int:
    print(qsd_flower.report(arguments.folder))
    return 0


def solve(arguments: Namespace) -> int:
    from qsd_flower.reporting.describe import circuit_rows, columns
    from qsd_flower.reporting.solve_text import solution_rows

    options = {key: getattr(arguments, key) for key in ("config_dir", "out")}
    with progress(after=LONG_SEARCH) as show:
        solution = qsd_flower.solve(
            arguments.ensemble, None, *arguments.words, progress=show, **options
        )
    built = solution.measurement.built
    circuit = built.figures.headline() if built and built.figures else None
    if arguments.json:
        exported = {"circuit": circuit} if circuit else {}
        print(json.dumps(solution.figures() | solution.measurement.to_document() | exported))
        return 0
    rows = [*solution_rows(solution), *circuit_rows(circuit)]
    print(columns(rows + ([("Files", arguments.out)] if arguments.out else [])))
    if solution.note:
        print(solution.note)
    return 0


def compile(arguments: Namespace) -> int:
    from qsd_flower.reporting.describe import circuit_rows, columns

    options = {key: getattr(arguments, key) for key in ("backend", "max_cx", "loss", "config_dir")}
    with progress(after=LONG_SEARCH) as show:
        result = qsd_flower.compile(
            arguments.folder, *arguments.words, out=arguments.out or "", progress=show, **options
        )
    optimum = ("Optimum", f"{result.optimum:.4f}, on {result.basis}")
    print(columns([optimum, *circuit_rows(result.figures.headline()), ("Files", result.out)]))
    return 0


def classify(arguments: Namespace) -> int:
    from qsd_flower.api.classify import classified_rows
    from qsd_flower.files import encode_table

    print(encode_table(classified_rows(arguments.measurement, arguments.shots)).decode(), end="")
    return 0


def fit(arguments: Namespace) -> int:
    from qsd_flower.reporting.describe import columns
    from qsd_flower.reporting.fit_text import fit_rows, lab_rows

    files, settings = _files_and_settings(arguments.words)
    priors = _priors(arguments.priors)
    with _painter(arguments), progress(after=LONG_SEARCH) as show:
        result = qsd_flower.fit(
            *files,
            priors=priors,
            out=arguments.out,
            overrides=[*_standing_settings(), *settings],
            config_dir=arguments.config_dir,
            progress=show,
            **_apparatus(arguments),
        )
    print(columns([*fit_rows(result.summary), ("Files", result.out)]))
    if result.summary["labs"]:
        print(f"\n{columns(lab_rows(result.summary))}")
    return 0


def score(arguments: Namespace) -> int:
    from qsd_flower.reporting.describe import columns
    from qsd_flower.reporting.fit_text import score_rows

    priors = _priors(arguments.priors)
    files, settings = _files_and_settings(arguments.words)
    result = qsd_flower.score(
        arguments.measurement,
        *files,
        priors=priors,
        overrides=settings,
        config_dir=arguments.config_dir,
        **_apparatus(arguments),
    )
    print(json.dumps(result.summary) if arguments.json else columns(score_rows(result.summary)))
    return 0


def deploy(arguments: Namespace) -> int:
    if arguments.step == "init":
        from qsd_flower.deploy.layout import write_federation

        options = {
            key: getattr(arguments, key) for key in ("labs", "remote", "host", "port", "image")
        }
        write_federation(arguments.folder, **options)
        print(f"Wrote a federation of {arguments.labs} labs to {arguments.folder}")
    elif arguments.step == "fingerprint":
        from qsd_flower.federation.policy_file import read_policy
        from qsd_flower.privacy.identity import lasting_fingerprint

        policy = read_policy(arguments.folder / "node.toml")
        print(lasting_fingerprint(arguments.folder / policy.mask_key))
    elif arguments.step == "server":
        from qsd_flower.deploy import superlink

        superlink.serve(arguments.folder, arguments.port)
    else:
        from qsd_flower.deploy import supernode

        supernode.serve(arguments.folder, arguments.server)
    return 0


def _painter(arguments: Namespace) -> AbstractContextManager[None]:
    from qsd_flower.reporting.painter import has_spare_core, second_process

    return second_process() if arguments.owns_process and has_spare_core() else nullcontext()


def _standing_settings() -> list[str]:
    """Settings for every command in this environment; the operator's container uses them."""
    return shlex.split(os.environ.get("QSD_FLOWER_SETTINGS", ""))


def _files_and_settings(words: list[str]) -> tuple[list[str], list[str]]:
    files = [word for word in words if "=" not in word or Path(word).exists()]
    return files, [word for word in words if word not in files]


def _apparatus(arguments: Namespace) -> dict[str, Any]:
    """`--setup` and `--calibration`, each as one file or as a list with one for each lab."""
    options = {}
    for key in ("setup", "calibration"):
        files = [None if word == "-" else word for word in getattr(arguments, key) or ["-"]]
        options[key] = files if len(files) > 1 else files[0]
    return options


def _priors(text: str | None) -> dict[str, str] | str | None:
    if text is None or text in ("equal", "observed"):
        return text
    pairs = [pair.rpartition("=") for pair in text.split(",")]
    if not all(label for label, _, _ in pairs):
        raise InputError(f"--priors: expected LABEL=PRIOR,..., equal or observed, got {text!r}")
    return {label.strip(): prior for label, _, prior in pairs}

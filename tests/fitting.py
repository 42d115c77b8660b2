"""A fit of `Counts` in this process, without its files and circuit."""

from types import SimpleNamespace

from qsd_flower.inference.own_files import assess_counts


def fit_counts(rng, labs, priors=None):
    """The fields of the common result, and the table of `labs`."""
    names = [f"lab-{lab}" for lab in range(len(labs))]
    common, results = assess_counts(labs, priors, names, int(rng.integers(1 << 30)))
    return SimpleNamespace(
        **vars(common),
        confusion=common.confusion,
        labs=[own.row for own in results],
        personal=[own.personal for own in results],
    )

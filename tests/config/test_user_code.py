import subprocess
import sys
from pathlib import Path

import pytest

from qsd_flower.config.user_code import fingerprint

SOURCE = '''
import functools
import numpy as np
from qsd_flower.learning.methods.fedavg import AngleAveraging

SCALE = 0.5
TABLE = {"weights": np.array([1.0, 2.0])}
UNUSED = 1

@functools.cache
def helper(x, power=2):
    return x**power if x in {"a", "b", "c"} else helper(x)

class Base(AngleAveraging):
    def caveats(self, task):
        return ["base"]

class Mine(Base):
    """A method."""

    @property
    def gain(self):
        """Its gain."""
        return SCALE * 3  # a comment

    def learned(self, task, state):
        return [np.sin(helper(one)) for one in TABLE["weights"]], super().learned(task, state)
'''


def of(source, module="notebook"):
    namespace = {"__name__": module}
    exec(source, namespace)
    return fingerprint(namespace["Mine"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("* 3", "* 4"),
        ("SCALE = 0.5", "SCALE = 0.6"),
        ("2.0]", "2.5]"),
        ("x**power", "x*power"),
        ("power=2", "power=3"),
        ('["base"]', '["other"]'),
        ("np.sin", "np.cos"),
    ],
)
def test_an_edit_to_code_that_runs_counts(old, new):
    assert of(SOURCE.replace(old, new)) != of(SOURCE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a comment", "another"),
        ("A method.", "Mine."),
        ("Its gain.", "The gain."),
        ("UNUSED = 1", "UNUSED = 2\n\n"),
    ],
)
def test_other_edits_and_the_modules_name_do_not(old, new):
    assert of(SOURCE.replace(old, new), "moved") == of(SOURCE)


def test_a_helper_module_counts_and_processes_agree():
    source = SOURCE.replace("SCALE * 3", "helpers.scale()") + "import helpers\n"
    Path("parts.py").write_text(source)
    code = f"import parts, {fingerprint.__module__} as code; print(code.fingerprint(parts.Mine))"
    prints = []
    for value in (1, 1, 22):
        Path("helpers.py").write_text(f"def scale():\n    return {value}\n")
        prints.append(subprocess.check_output([sys.executable, "-c", code]))
    assert prints[0] == prints[1] != prints[2]

"""Builds the project's image with no registry: a debootstrap base, and a folder of wheels.

Run it with Python 3.11, the base's version, so that the wheels fit.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
BASE = "qsd-flower-test-base:bookworm"
IMAGE = "qsd-flower-test"


def call(*command):
    subprocess.run(list(map(str, command)), check=True)


def build_base():
    if subprocess.run(["docker", "image", "inspect", BASE], capture_output=True).returncode == 0:
        return
    with tempfile.TemporaryDirectory() as scratch:
        root, archive = Path(scratch, "root"), Path(scratch, "root.tar")
        call("debootstrap", "--variant=minbase", "--include=python3-venv,nginx", "bookworm", root)
        call("tar", "-C", root, "--exclude=var/cache/apt", "-cf", archive, ".")
        call("docker", "import", archive, BASE)


def build_image():
    build_base()
    with tempfile.TemporaryDirectory() as scratch:
        context = Path(scratch, "context")
        shutil.copytree(
            CHECKOUT, context, ignore=shutil.ignore_patterns(".venv", ".git", "outputs")
        )
        call(
            *(sys.executable, "-m", "pip", "wheel", "--quiet", "-w", context / "docker/wheels"),
            *("--constraint", context / "constraints.txt", context, "hatchling"),
        )
        next(context.glob("docker/wheels/qsd_flower-*")).unlink()
        call(
            *("docker", "build", "--network", "none", "-t", IMAGE),
            *("--build-arg", f"BASE_IMAGE={BASE}", "--build-arg", "PIP_NO_INDEX=1"),
            *("-f", context / "docker/Dockerfile", context),
        )


if __name__ == "__main__":
    build_image()

"""The key by which other labs know a lab. The lab makes it, and nobody else ever holds it."""

import os
from pathlib import Path

from qsd_flower.errors import Refusal
from qsd_flower.files import read_text
from qsd_flower.privacy.primitives import KEY_BYTES, fingerprint, identity_of, new_secret


def own_secret(path: Path) -> bytes:
    """A lab with no key file cannot be pinned, and takes a new identity in each run."""
    if not path.exists():
        return new_secret()
    try:
        secret = bytes.fromhex(read_text(path, max_megabytes=1))
    except ValueError:
        secret = b""
    if len(secret) != KEY_BYTES:
        raise Refusal(f"this lab's {path.name} cannot be read as a key")
    return secret


def lasting_fingerprint(path: Path) -> str:
    """The key is made if it is missing, and belongs to the owner of its folder."""
    if not path.exists():
        path.touch(0o600, exist_ok=False)
        path.write_text(new_secret().hex() + "\n")
        if os.getuid() == 0:
            os.chown(path, path.parent.stat().st_uid, path.parent.stat().st_gid)
    return fingerprint(identity_of(own_secret(path)))

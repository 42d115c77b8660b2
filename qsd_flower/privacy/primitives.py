"""X25519, HKDF, ChaCha20, Poly1305 and Ed25519 from `cryptography`. Every key is 32 bytes."""

import hashlib
import secrets
from typing import Any

import msgspec
import numpy as np
from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.ciphers.algorithms import ChaCha20
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from qsd_flower.arrays import Array

KEY_BYTES, NONCE_BYTES = 32, 12


def new_secret() -> bytes:
    return secrets.token_bytes(KEY_BYTES)


def digest(*parts: Any) -> bytes:
    return hashlib.sha256(msgspec.msgpack.encode(parts, order="sorted")).digest()


class Exchange:
    """One party's side of Diffie and Hellman's key agreement."""

    def __init__(self, secret: bytes) -> None:
        self._key = X25519PrivateKey.from_private_bytes(secret)
        self.public = self._key.public_key().public_bytes_raw()

    def agree(self, public: bytes, purpose: bytes) -> bytes:
        shared = self._key.exchange(X25519PublicKey.from_public_bytes(public))
        return HKDF(SHA256(), KEY_BYTES, salt=None, info=purpose).derive(shared)


def expand(key: bytes, words: int) -> Array:
    """Uniform words modulo 2⁶⁴."""
    stream = Cipher(ChaCha20(key, bytes(16)), mode=None).encryptor()
    return np.frombuffer(stream.update(bytes(8 * words)), "<u8")


def seal(key: bytes, text: bytes, context: bytes) -> bytes:
    nonce = secrets.token_bytes(NONCE_BYTES)
    return nonce + ChaCha20Poly1305(key).encrypt(nonce, text, context)


def unseal(key: bytes, sealed: bytes, context: bytes) -> bytes | None:
    """None unless it was sealed with this key and context."""
    try:
        return ChaCha20Poly1305(key).decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], context)
    except (InvalidTag, ValueError):
        return None


def identity_of(secret: bytes) -> bytes:
    return Ed25519PrivateKey.from_private_bytes(secret).public_key().public_bytes_raw()


def fingerprint(identity: bytes) -> str:
    return hashlib.sha256(identity).hexdigest()[:32]


def sign(secret: bytes, statement: bytes) -> bytes:
    return Ed25519PrivateKey.from_private_bytes(secret).sign(statement)


def is_signed(identity: bytes, signature: bytes, statement: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(identity).verify(signature, statement)
    except (InvalidSignature, ValueError):
        return False
    return True

"""A certificate authority, the server's TLS certificate and the labs' node keys."""

import ipaddress
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

VALID_DAYS = 825


def server_credentials(hosts: Sequence[str]) -> tuple[bytes, bytes, bytes]:
    """The CA's certificate, the server's, and the server's key, as PEM.

    The CA's key is discarded, so nobody can ever issue another certificate that labs trust.
    """
    ca_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())

    def certificate(
        subject: str, owner: ec.EllipticCurvePrivateKey, *extra: x509.ExtensionType
    ) -> bytes:
        now, is_ca = datetime.now(UTC), owner is ca_key
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string("CN=qsd-flower CA"),
            subject_name=x509.Name.from_rfc4514_string(f"CN=qsd-flower {subject}"),
            public_key=owner.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=1),
            not_valid_after=now + timedelta(days=VALID_DAYS),
        ).add_extension(x509.BasicConstraints(is_ca, None), critical=True)
        for extension in (x509.SubjectKeyIdentifier.from_public_key(owner.public_key()), *extra):
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(ca_key, hashes.SHA256()).public_bytes(Encoding.PEM)

    signs_certificates = x509.KeyUsage(*[False] * 5, True, True, False, False)  # type: ignore[call-arg]
    names = x509.SubjectAlternativeName(map(_general_name, dict.fromkeys(hosts)))
    issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key())
    return (
        certificate("CA", ca_key, signs_certificates),
        certificate("server", key, names, issuer),
        key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
    )


def node_key_pair() -> tuple[bytes, bytes]:
    """A private and a public P-384 key in OpenSSH's format, as Flower wants them."""
    key = ec.generate_private_key(ec.SECP384R1())
    return (
        key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()),
        key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH),
    )


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)

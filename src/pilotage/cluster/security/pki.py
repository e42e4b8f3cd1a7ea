"""A cluster's certificate authority, and the certificate that its members share."""

import ipaddress
import secrets
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

AUTHORITY_LIFE = timedelta(days=3650)
LIFE = timedelta(days=365)
_SKEW = timedelta(hours=1)


class Pair(NamedTuple):
    """In PEM."""

    certificate: bytes
    key: bytes


def authority(cluster_id: str, now: datetime) -> Pair:
    # A name of its own, since some trust stores keep one certificate for each name.
    unit = x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, secrets.token_hex(4))
    key, name = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name([unit, *_name(f"Pilotage CA {cluster_id}")]),
    )
    builder = _builder(name, name, key, now, AUTHORITY_LIFE, is_authority=True)
    return _signed(builder, key, key)


def issue(issuer: Pair, names: Iterable[str], now: datetime, life: timedelta = LIFE) -> Pair:
    signer = serialization.load_pem_private_key(issuer.key, None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    key, parent = ec.generate_private_key(ec.SECP256R1()), x509.load_pem_x509_certificate(issuer.certificate)
    uses = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
    builder = (
        _builder(_name("Pilotage member"), parent.subject, key, now, life, is_authority=False)
        .add_extension(_alternatives(names), critical=False)
        .add_extension(uses, critical=False)
    )
    return _signed(builder, key, signer)


def serves(pair: Pair, issuer: Pair, names: Iterable[str], now: datetime, life: timedelta = LIFE) -> bool:
    """It is this issuer's, has these names and this life, and is not due."""
    try:
        certificate = x509.load_pem_x509_certificate(pair.certificate)
        certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(issuer.certificate))
        check(pair)
    except (ValueError, InvalidSignature):
        return False
    named = certificate.extensions.get_extension_for_class(
        x509.SubjectAlternativeName
    ).value == _alternatives(names)
    return named and _life(certificate) == life and now < due(pair.certificate)


def renew(pem: bytes, issuer: Pair, now: datetime) -> Pair:
    """One like it, with a new key."""
    old = x509.load_pem_x509_certificate(pem)
    names = old.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    return issue(issuer, (str(each.value) for each in names), now, _life(old))


def expires(pem: bytes) -> datetime:
    return x509.load_pem_x509_certificate(pem).not_valid_after_utc


def due(pem: bytes) -> datetime:
    """When a third of its life is left."""
    certificate = x509.load_pem_x509_certificate(pem)
    return certificate.not_valid_after_utc - _life(certificate) / 3


def _life(certificate: x509.Certificate) -> timedelta:
    return certificate.not_valid_after_utc - certificate.not_valid_before_utc - _SKEW


def check(pair: Pair, trusted: bytes = b"") -> None:
    """Raises ValueError unless a server could use it."""
    try:
        certificate = x509.load_pem_x509_certificates(pair.certificate)[0]
        x509.load_pem_x509_certificates(trusted or pair.certificate)
        key = serialization.load_pem_private_key(pair.key, None, unsafe_skip_rsa_key_validation=True)
    except (ValueError, TypeError, UnsupportedAlgorithm) as error:
        raise ValueError(
            "tls.crt and ca.crt must be PEM certificates, and tls.key an unencrypted PEM key"
        ) from error
    if certificate.public_key() != key.public_key():
        raise ValueError("tls.key is not the key of tls.crt")


def check_authority(pair: Pair) -> None:
    try:
        check(pair)
        assert isinstance(serialization.load_pem_private_key(pair.key, None), ec.EllipticCurvePrivateKey)
    except (ValueError, AssertionError):
        raise ValueError("ca.crt must be a PEM certificate, and ca.key its unencrypted ECDSA key") from None


def pkcs8(key: bytes) -> bytes:
    """The one form of a private key that every server reads."""
    return _pem(serialization.load_pem_private_key(key, None, unsafe_skip_rsa_key_validation=True))


def _pem(key: PrivateKeyTypes) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _name(common: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common)])


def _alternatives(names: Iterable[str]) -> x509.SubjectAlternativeName:
    def alternative(name: str) -> x509.GeneralName:
        try:
            return x509.IPAddress(ipaddress.ip_address(name))
        except ValueError:
            return x509.DNSName(name)

    return x509.SubjectAlternativeName([alternative(name) for name in dict.fromkeys(names)])


def _builder(
    subject: x509.Name,
    issuer: x509.Name,
    key: ec.EllipticCurvePrivateKey,
    now: datetime,
    life: timedelta,
    is_authority: bool,
) -> x509.CertificateBuilder:
    usage = x509.KeyUsage(True, False, False, False, False, is_authority, is_authority, False, False)
    return (
        x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), now - _SKEW, now + life
        )
        .add_extension(x509.BasicConstraints(is_authority, None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _signed(
    builder: x509.CertificateBuilder, key: ec.EllipticCurvePrivateKey, signer: ec.EllipticCurvePrivateKey
) -> Pair:
    identifier = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    certificate = builder.add_extension(identifier, critical=False).sign(signer, hashes.SHA256())
    return Pair(certificate.public_bytes(serialization.Encoding.PEM), _pem(key))

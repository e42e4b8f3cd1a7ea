"""X.509 for a cluster: its certificate authority, and the one certificate that its members share."""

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
_SKEW = timedelta(hours=1)  # Certificates are backdated by this, for clocks that run behind.


class Pair(NamedTuple):
    """A certificate and its private key, in PEM."""

    certificate: bytes
    key: bytes


def authority(cluster_id: str, now: datetime) -> Pair:
    """Create a self-signed CA."""
    # Each CA gets a unique subject, since some trust stores keep one certificate for each name.
    unit = x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, secrets.token_hex(4))
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([unit, *_name(f"Pilotage CA {cluster_id}")])
    builder = _builder(name, name, key, now, AUTHORITY_LIFE, is_authority=True)
    return _signed(builder, key, key)


def issue(issuer: Pair, names: Iterable[str], now: datetime, life: timedelta = LIFE) -> Pair:
    """Issue a certificate for these DNS names and IP addresses, for use by both servers and clients."""
    signer = serialization.load_pem_private_key(issuer.key, None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    key = ec.generate_private_key(ec.SECP256R1())
    parent = x509.load_pem_x509_certificate(issuer.certificate)
    uses = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
    builder = (
        _builder(_name("Pilotage member"), parent.subject, key, now, life, is_authority=False)
        .add_extension(_alternative_names(names), critical=False)
        .add_extension(uses, critical=False)
    )
    return _signed(builder, key, signer)


def is_current(pair: Pair, issuer: Pair, names: Iterable[str], now: datetime, life: timedelta = LIFE) -> bool:
    """Return whether a certificate can be kept: it has this issuer, these names and this lifetime, and is not due."""
    try:
        certificate = x509.load_pem_x509_certificate(pair.certificate)
        certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(issuer.certificate))
        check(pair)
    except (ValueError, InvalidSignature):
        return False
    found = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    return (
        found == _alternative_names(names) and _lifetime(certificate) == life and now < due(pair.certificate)
    )


def renew(pem: bytes, issuer: Pair, now: datetime) -> Pair:
    """Issue a certificate with the names and lifetime of `pem`, and a new key."""
    old = x509.load_pem_x509_certificate(pem)
    names = old.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    return issue(issuer, (str(name.value) for name in names), now, _lifetime(old))


def renews(new: bytes, old: bytes) -> bool:
    """Return whether a certificate has all the alternative names of another, and ends later."""

    def names(pem: bytes) -> set[x509.GeneralName]:
        values = (extension.value for extension in x509.load_pem_x509_certificate(pem).extensions)
        return {name for value in values if isinstance(value, x509.SubjectAlternativeName) for name in value}

    return expires(new) > expires(old) and names(new) >= names(old)


def expires(pem: bytes) -> datetime:
    return x509.load_pem_x509_certificate(pem).not_valid_after_utc


def due(pem: bytes) -> datetime:
    """Return when a certificate is to be renewed: when a third of its lifetime is left."""
    certificate = x509.load_pem_x509_certificate(pem)
    return certificate.not_valid_after_utc - _lifetime(certificate) / 3


def _lifetime(certificate: x509.Certificate) -> timedelta:
    return certificate.not_valid_after_utc - certificate.not_valid_before_utc - _SKEW


def check(pair: Pair, trusted: bytes = b"") -> None:
    """Raise ValueError unless a server could use this pair and these CAs. The message never quotes the key."""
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
    """Raise ValueError unless `issue` could sign with this pair."""
    try:
        check(pair)
        assert isinstance(serialization.load_pem_private_key(pair.key, None), ec.EllipticCurvePrivateKey)
    except (ValueError, AssertionError):
        raise ValueError("ca.crt must be a PEM certificate, and ca.key its unencrypted ECDSA key") from None


def pkcs8(key: bytes) -> bytes:
    """Convert a private key to PKCS #8, the one form that every server reads."""
    return _pem(serialization.load_pem_private_key(key, None, unsafe_skip_rsa_key_validation=True))


def _pem(key: PrivateKeyTypes) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _name(common: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common)])


def _alternative_names(names: Iterable[str]) -> x509.SubjectAlternativeName:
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
    usage = x509.KeyUsage(
        digital_signature=True,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        encipher_only=False,
        decipher_only=False,
    )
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

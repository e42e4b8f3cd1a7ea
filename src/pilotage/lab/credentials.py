"""The lab's certificates, keys and kubeconfig, made anew for each lab."""

import base64
import secrets
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from pilotage.lab import layout, unusual

AUTHORITY = "pilotage-lab"


def write() -> None:
    """Write a new CA, the API servers' keys, the admin's token and each site's kubeconfig."""
    authority, server, accounts = (ec.generate_private_key(ec.SECP256R1()) for _ in range(3))
    ca = _authority_certificate(authority)
    token = secrets.token_hex(16)
    files = {
        "ca.crt": ca,
        "server.crt": _server_certificate(server, authority),
        "server.key": _pem(server),
        "accounts.key": _pem(accounts),
        "tokens.csv": f"{token},admin,admin,system:masters\n".encode(),
    }
    layout.KEYS.mkdir()
    for name, content in files.items():
        (layout.KEYS / name).write_bytes(content)
    for site in layout.SITES.values():
        site.kubeconfig.touch(mode=0o600)
        site.kubeconfig.write_text(yaml.safe_dump(_kubeconfig(ca, token, site)))


def _kubeconfig(ca: bytes, token: str, current: layout.LabSite) -> dict[str, object]:
    """Return a kubeconfig with a context for every site. The context `lab` is an alias of the first."""
    authority = {"certificate-authority-data": base64.b64encode(ca).decode()}
    sites = layout.SITES | {"lab": layout.FIRST}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [
            {"name": name, "cluster": {"server": site.api} | authority} for name, site in sites.items()
        ],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": "admin"}} for name in sites],
        "current-context": current.name,
    }


def _authority_certificate(key: ec.EllipticCurvePrivateKey) -> bytes:
    unused = ("content_commitment", "key_encipherment", "data_encipherment", "key_agreement")
    usage = dict.fromkeys((*unused, "encipher_only", "decipher_only"), False)
    old = unusual.running()
    builder = _builder(AUTHORITY, key).add_extension(
        x509.BasicConstraints(ca=True, path_length=0), critical=not old
    )
    if not old:
        signing = x509.KeyUsage(digital_signature=True, key_cert_sign=True, crl_sign=True, **usage)
        builder = builder.add_extension(signing, critical=True)
    return _sign(builder, key)


def _server_certificate(key: ec.EllipticCurvePrivateKey, authority: ec.EllipticCurvePrivateKey) -> bytes:
    addresses = [
        x509.IPAddress(ip_address(address))
        for site in layout.SITES.values()
        for address in (site.address, site.api_service)
    ]
    names = [x509.DNSName(f"kubernetes{end}") for end in ("", ".default", ".default.svc")]
    alternatives = [*addresses, *names, x509.DNSName(f"kubernetes.default.svc.{unusual.domain()}")]
    builder = _builder("kubernetes", key).add_extension(x509.SubjectAlternativeName(alternatives), False)
    return _sign(builder, authority)


def _builder(subject: str, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    builder = (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string(f"CN={subject}"))
        .issuer_name(x509.Name.from_rfc4514_string(f"CN={AUTHORITY}"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=365))
    )
    if unusual.running():
        return builder
    return builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _sign(builder: x509.CertificateBuilder, authority: ec.EllipticCurvePrivateKey) -> bytes:
    if not unusual.running():  # By default, Python 3.13 refuses a chain without key identifiers.
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.public_key())
        builder = builder.add_extension(issuer, critical=False)
    return builder.sign(authority, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def _pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )

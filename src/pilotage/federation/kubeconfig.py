"""Reading and writing a Site's kubeconfig. It is untrusted, so it may name no program or file on the hub."""

import base64
import re
from urllib.parse import urlsplit

import yaml

from pilotage.errors import Refusal
from pilotage.kube.connection import Connection

_ALLOWED = {
    "cluster": ("server", "certificate-authority-data", "insecure-skip-tls-verify", "tls-server-name"),
    "user": ("token", "client-certificate-data", "client-key-data"),
}


def read(content: bytes) -> Connection:
    """Parse a kubeconfig, or raise a Refusal that never quotes its credentials."""
    # These take 5 MB, which an operator with no Site can save.
    from lightkube.core.exceptions import ConfigError

    from pilotage.kube.kubeconfig import connect, parse

    try:
        body = yaml.safe_load(content)
        for part, allowed in _ALLOWED.items():
            for entry in body[f"{part}s"]:
                if forbidden := [field for field in entry[part] if field not in allowed]:
                    raise Refusal(
                        f"Its kubeconfig has the field {forbidden[0]}. "
                        f"A {part} may have only {', '.join(allowed)}."
                    )
        config = parse(body).get()
    except (yaml.YAMLError, ConfigError, LookupError, TypeError, AttributeError, ValueError):
        config = None  # These errors would quote the file, which holds credentials.
    if not config or not _is_https(config.cluster.server):
        raise Refusal(
            "Its kubeconfig needs a current context, with a user and an https server such as https://HOST:6443."
        )
    try:
        return connect(config)
    except (OSError, ValueError):
        raise Refusal("The certificates in its kubeconfig cannot be read.") from None


def token(content: bytes) -> str:
    """Return the token of a kubeconfig that has one user, or else ""."""
    try:
        [user] = yaml.safe_load(content)["users"]
        found = user["user"]["token"]
    except (yaml.YAMLError, LookupError, TypeError, ValueError, RecursionError):
        return ""
    return found if isinstance(found, str) else ""


def address(content: bytes) -> tuple[str, str | None, bytes]:
    """Return the server, its TLS name and its CA from a kubeconfig that `write` made. Each is empty for another."""
    try:
        [entry] = yaml.safe_load(content)["clusters"]
        cluster = entry["cluster"]
        authority = base64.b64decode(cluster.get("certificate-authority-data", ""))
        return cluster["server"], cluster.get("tls-server-name"), authority
    except (yaml.YAMLError, LookupError, TypeError, AttributeError, ValueError):
        return "", None, b""


def _is_https(server: object) -> bool:
    if not isinstance(server, str) or not re.fullmatch(r"https://\S+", server):
        return False
    try:
        parts = urlsplit(server)
        return bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def write(server: str, authority: bytes, token: str, server_name: str | None = None) -> str:
    """Return a kubeconfig that logs in to `server` with a token. `authority` is its CA in PEM, and may be empty."""
    cluster = {"server": server}
    if server_name:
        cluster["tls-server-name"] = server_name
    if authority:
        cluster["certificate-authority-data"] = base64.b64encode(authority).decode()
    return yaml.safe_dump(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "site", "cluster": cluster}],
            "users": [{"name": "hub", "user": {"token": token}}],
            "contexts": [{"name": "site", "context": {"cluster": "site", "user": "hub"}}],
            "current-context": "site",
        }
    )

"""Where an API server is, and how to log in to it."""

import math
import os
import ssl
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

from yarl import URL

from pilotage.errors import Refusal

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# The API server may accept a replaced token for up to a year, but reports each use of it as stale.
TOKEN_FILE_PERIOD = 60.0
# Returns the value of the Authorization header, or "" for none. It is called again after a 401, since tokens expire.
Authorize = Callable[[], Awaitable[str]]


class Connection(NamedTuple):
    """All that `Kube` needs. `namespace` is the default one, and `tls` holds any client certificate."""

    server: str
    namespace: str
    tls: ssl.SSLContext
    authorize: Authorize | None = None
    server_name: str | None = None  # The name that its certificate must have, if not the one in `server`.
    proxy: str | None = None  # In place of any that the environment names.
    renew_after: float = math.inf  # Seconds after which `authorize` is called again, even with no 401.


def verifying_as_kubectl(tls: ssl.SSLContext) -> ssl.SSLContext:
    """Make a context accept the CAs that kubectl does, and return it. The chain and the name are still verified.

    Python 3.13 demands extensions that the certificates of older clusters lack. Go also takes an intermediate
    CA for a root, and an RSA key of 1024 bits.
    """
    tls.verify_flags = (tls.verify_flags & ~ssl.VERIFY_X509_STRICT) | ssl.VERIFY_X509_PARTIAL_CHAIN
    if ssl.OPENSSL_VERSION_INFO >= (3,):  # Before that, this level admits signatures with SHA-1 too.
        tls.set_ciphers("@SECLEVEL=1:ECDHE+AESGCM:ECDHE+CHACHA20")
    return tls


def in_pod() -> Connection:
    """Return the connection of this pod's ServiceAccount."""
    try:
        host, port = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
        return Connection(
            server=str(URL.build(scheme="https", host=host, port=port)),
            namespace=(SERVICE_ACCOUNT / "namespace").read_text(),
            tls=verifying_as_kubectl(ssl.create_default_context(cafile=SERVICE_ACCOUNT / "ca.crt")),
            authorize=token_file(SERVICE_ACCOUNT / "token"),
            renew_after=TOKEN_FILE_PERIOD,
        )
    except (KeyError, OSError) as error:
        raise Refusal(f"The pod's ServiceAccount at {SERVICE_ACCOUNT} cannot be used: {error}.") from error


def token_file(file: Path) -> Authorize:
    """Log in with the token that a file holds at the time, since the kubelet replaces it."""

    async def read() -> str:
        return f"Bearer {file.read_text().strip()}"

    return read

"""The member's certificates, read from their Secret into memory-backed files."""

import ssl
from pathlib import Path
from typing import Any

from pilotage.api.pilot import SecretRevision
from pilotage.api.pod import PRIVATE
from pilotage.kube import kinds, secrets
from pilotage.kube.client import ApiError, Kube

FOLDER = Path(PRIVATE) / "tls"
CA, CERTIFICATE, KEY = FOLDER / "ca.crt", FOLDER / "tls.crt", FOLDER / "tls.key"
# What clients see: the user's own certificate, or else the one above.
SERVER_CERTIFICATE, SERVER_KEY = FOLDER / "server.crt", FOLDER / "server.key"
SERVER_CA = FOLDER / "server-ca.crt"


class _RenewableContext(ssl.SSLContext):
    """A TLS context that hands each connection to the latest real one, since a context can never forget a CA."""

    latest: ssl.SSLContext

    def renew(self) -> None:
        context = ssl.SSLContext(self.protocol)
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(CA)
        context.load_cert_chain(CERTIFICATE, KEY)
        self.latest = context

    def wrap_bio(self, *arguments: Any, **options: Any) -> ssl.SSLObject:
        return self.latest.wrap_bio(*arguments, **options)


class Certificates:
    """The certificates on disk, and the TLS contexts for connections between pilots.

    Both contexts trust the cluster's CA alone, and take new certificates in place.
    """

    def __init__(self, kube: Kube, namespace: str) -> None:
        self._kube, self._namespace = kube, namespace
        self.loaded: SecretRevision | None = None
        self.accepting = _RenewableContext(ssl.PROTOCOL_TLS_SERVER)
        self.dialling = _RenewableContext(ssl.PROTOCOL_TLS_CLIENT)

    async def load(self, wanted: SecretRevision) -> None:
        """Load this revision of the Secret, if it is new. It is read from the API, as a mount can lag by
        minutes.
        """
        if wanted == self.loaded:
            return
        values = secrets.values(await self._kube.get(kinds.SECRET, self._namespace, wanted.name))
        files = (CA, CERTIFICATE, KEY, SERVER_CERTIFICATE, SERVER_KEY, SERVER_CA)
        if any(file.name not in values for file in files):
            raise ApiError(404, f"the Secret {wanted.name} is missing or incomplete")
        FOLDER.mkdir(mode=0o700, exist_ok=True)
        draft = FOLDER.with_name("tls-draft")
        for file in files:  # Replace each whole or not at all, since a server may be reading.
            draft.write_bytes(values[file.name] or values[CA.name])  # A public certificate comes with no CA.
            draft.replace(file)
        self.accepting.renew()
        self.dialling.renew()
        self.loaded = wanted

"""Checks that the server has loaded new certificates. It reads their files in its own time."""

import asyncio
import contextlib
import ssl

from pilotage.api.pilot import SecretRevision
from pilotage.engines.search import names
from pilotage.engines.search.pilot.http import Api
from pilotage.pilot import certificates
from pilotage.pilot.run import PilotContext
from pilotage.pilot.supervisor import Supervisor

CONNECT_TIMEOUT = 5.0


class CertificateCheck:
    """Tells the operator which certificates the server really serves, since a rotation waits for that."""

    def __init__(self, context: PilotContext, api: Api, process: Supervisor) -> None:
        self._context = context
        self._api = api
        self._process = process
        self._confirmed: SecretRevision | None = None

    async def confirm(self) -> float:
        """Report new certificates once the server serves them. Return the seconds until the next check."""
        loaded = self._context.certificates.loaded
        if loaded and loaded != self._confirmed:
            # The pilot logs in to OpenSearch with this certificate.
            self._api.tls.load_cert_chain(certificates.CERTIFICATE, certificates.KEY)
            if self._process.running and not await self._all_ports_serve_current():
                return 1.0
            self._confirmed = loaded
            self._context.resource.report_tls(loaded.revision)
        return 60.0

    async def _all_ports_serve_current(self) -> bool:
        files = {
            names.HTTP_PORT: certificates.SERVER_CERTIFICATE,
            names.TRANSPORT_PORT: certificates.CERTIFICATE,
        }
        wanted = {port: file.read_text() for port, file in files.items()}
        with contextlib.suppress(OSError):
            return all([await self._port_serves(port, chain) for port, chain in wanted.items()])
        return False

    async def _port_serves(self, port: int, chain: str) -> bool:
        async with asyncio.timeout(CONNECT_TIMEOUT):
            _, link = await asyncio.open_connection("127.0.0.1", port, ssl=self._api.tls)
        with contextlib.closing(link):
            served = ssl.DER_cert_to_PEM_cert(link.get_extra_info("ssl_object").getpeercert(binary_form=True))
        return "".join(served.split()) in "".join(chain.split())

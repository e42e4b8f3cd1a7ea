"""The server that a following cluster copies, as its primary sees it."""

import asyncio
import ssl
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from pymysql.constants import CR

from pilotage.api.mysql import ReplicaOf
from pilotage.api.pod import PRIVATE, RUNTIME
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.orders import Orders
from pilotage.engines.mysql.pilot.replication.clone import Donor
from pilotage.engines.mysql.pilot.server import sql
from pilotage.errors import Refusal
from pilotage.kube import kinds, secrets
from pilotage.kube.client import ApiError
from pilotage.pilot.run import PilotContext

CA = Path(PRIVATE) / "source-ca.crt"
QUERY_TIMEOUT = 3.0


class Position(NamedTuple):
    """What the source has executed and purged, and whether it is read-only (`closed`)."""

    uuid: str
    executed: GtidSet  # Under semi-synchronous replication, only what is acknowledged.
    purged: GtidSet
    closed: bool


async def access(context: PilotContext, order: ReplicaOf) -> Donor:
    """Return the source as a donor to clone from.

    It is verified here first, since CLONE checks its issuer but not its name.
    """
    verify = msgspec.convert(context.pilot.spec.orders, Orders).source_verify
    origin = Source(await credentials(context, order, verify), verify)
    with origin.session:
        await origin.ask("SELECT 1")
    return origin.donor


async def credentials(context: PilotContext, order: ReplicaOf, verify: str) -> Donor:
    """Read the login for the source from its Secrets, and write the CA certificates to trust to a file."""

    async def value(name: str, key: str) -> bytes:
        try:
            found = secrets.values(await context.kube.get(kinds.SECRET, context.environment.namespace, name))
        except ApiError as error:
            raise Refusal(f"The Secret {name} cannot be read: {error}.") from None
        if not found.get(key):
            raise Refusal(f"The Secret {name} does not exist, or has no key {key}.")
        return found[key]

    if order.ca_secret:
        CA.write_bytes(await value(order.ca_secret, "ca.crt"))
    elif verify == "Identity":
        CA.write_bytes(_public_roots())
    user, password = [
        (await value(order.credentials_secret, key)).decode() for key in ("username", "password")
    ]
    authority = str(CA) if order.ca_secret or verify == "Identity" else ""
    return Donor(order.host, order.port, user, password, authority)


def _public_roots() -> bytes:
    """Return the CA certificates that come with the pilot, or those in SSL_CERT_FILE.

    The database's image may have none.
    """
    return Path(ssl.get_default_verify_paths().cafile or f"{RUNTIME}/ssl/cert.pem").read_bytes()


class Source:
    """A session with the source, over TLS that is verified as `verify` says."""

    def __init__(self, donor: Donor, verify: str) -> None:
        self.donor = donor
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname = verify == "Identity"
        if donor.authority:
            try:
                tls.load_verify_locations(donor.authority)
            except ssl.SSLError:
                raise Refusal("The ca.crt of spec.replicaOf.caSecret holds no PEM certificate.") from None
        else:
            tls.verify_mode = ssl.CERT_NONE
        self.session = sql.Session(donor.address, donor.password, donor.port, donor.user, tls)

    async def position(self) -> Position:
        ((uuid, executed, purged, closed),) = await self.ask(
            "SELECT @@server_uuid, @@global.gtid_executed, @@global.gtid_purged, @@read_only"
        )
        return Position(uuid, GtidSet.parse(executed), GtidSet.parse(purged), bool(closed))

    async def binlogs(self) -> list[str]:
        return [row[0] for row in await self.ask("SHOW BINARY LOGS")]

    async def previous(self, binlog: str) -> GtidSet:
        """Return the GTIDs that came before one of the source's binlogs."""
        events = await self.ask(f"SHOW BINLOG EVENTS IN {sql.text(binlog)} LIMIT 2")
        return GtidSet.parse(",".join(row[5] for row in events if row[2] == "Previous_gtids"))

    async def ask(self, statement: str) -> list[tuple[Any, ...]]:
        """Run a statement on the source. Any failure becomes a Refusal that is fit for the status."""
        where = f"The source {self.donor.address}:{self.donor.port}"
        try:
            async with asyncio.timeout(QUERY_TIMEOUT):
                return await self.session.run(statement)
        except TimeoutError:
            raise Refusal(f"{where} does not answer.") from None
        except sql.Error as error:
            if isinstance(error.__cause__, ssl.SSLCertVerificationError):
                raise Refusal(
                    f"{where} cannot be verified: {error.__cause__.verify_message.rstrip('.')}. "
                    "No password was sent to it. See spec.replicaOf.caSecret and verify."
                ) from None
            if sql.code(error) == CR.CR_SSL_CONNECTION_ERROR:
                raise Refusal(f"{where} offers no TLS, so it gets no password.") from None
            is_client_error = 2000 <= sql.code(error) < 3000
            cause = (
                "does not answer" if is_client_error else f"refuses: {error.__cause__ or sql.message(error)}"
            )
            raise Refusal(f"{where} {cause.rstrip('.')}.") from None

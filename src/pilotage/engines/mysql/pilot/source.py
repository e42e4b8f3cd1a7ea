"""The server that a following cluster copies, as its primary sees it."""

import asyncio
import ssl
from pathlib import Path
from typing import Any, NamedTuple

from pilotage.api.mysql import ReplicaOf
from pilotage.api.pod import PRIVATE
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.pilot import sql
from pilotage.engines.mysql.pilot.cloning import Donor
from pilotage.errors import Refusal
from pilotage.kube import kinds, secrets
from pilotage.kube.client import ApiError
from pilotage.pilot.run import Bridge

CA = Path(PRIVATE) / "source-ca.crt"
PATIENCE = 3.0


class Position(NamedTuple):
    uuid: str
    executed: GtidSet  # Under semi-synchronous replication, only what is acknowledged.
    purged: GtidSet
    closed: bool


async def access(bridge: Bridge, order: ReplicaOf) -> Donor:
    async def value(name: str, key: str) -> bytes:
        try:
            found = secrets.values(await bridge.kube.get(kinds.SECRET, bridge.environment.namespace, name))
        except ApiError as error:
            raise Refusal(f"The Secret {name} cannot be read: {error}.") from None
        if not found.get(key):
            raise Refusal(f"The Secret {name} does not exist, or has no key {key}.")
        return found[key]

    if order.ca_secret:
        CA.write_bytes(await value(order.ca_secret, "ca.crt"))
    user, password = [
        (await value(order.credentials_secret, key)).decode() for key in ("username", "password")
    ]
    return Donor(order.host, order.port, user, password, str(CA) if order.ca_secret else "")


class Source:
    def __init__(self, donor: Donor) -> None:
        self.donor, tls = donor, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname = False  # It is often reached by a bare address.
        if donor.authority:
            tls.load_verify_locations(donor.authority)
        else:
            tls.verify_mode = ssl.CERT_NONE
        self.session = sql.Session(donor.address, donor.password, donor.port, donor.user, tls)

    async def position(self) -> Position:
        ((uuid, executed, purged, closed),) = await self._ask(
            "SELECT @@server_uuid, @@global.gtid_executed, @@global.gtid_purged, @@read_only"
        )
        return Position(uuid, GtidSet.parse(executed), GtidSet.parse(purged), bool(closed))

    async def binlogs(self) -> list[str]:
        return [row[0] for row in await self._ask("SHOW BINARY LOGS")]

    async def previous(self, binlog: str) -> GtidSet:
        events = await self._ask(f"SHOW BINLOG EVENTS IN {sql.text(binlog)} LIMIT 2")
        return GtidSet.parse(",".join(row[5] for row in events if row[2] == "Previous_gtids"))

    async def _ask(self, statement: str) -> list[tuple[Any, ...]]:
        where = f"The source {self.donor.address}:{self.donor.port}"
        try:
            async with asyncio.timeout(PATIENCE):
                return await self.session.run(statement)
        except TimeoutError:
            raise Refusal(f"{where} does not answer.") from None
        except sql.Error as error:
            ours = 2000 <= sql.code(error) < 3000 and "CERTIFICATE" not in str(error.__cause__)
            cause = "does not answer" if ours else f"refuses: {error.__cause__ or sql.message(error)}"
            raise Refusal(f"{where} {cause.rstrip('.')}.") from None

"""Copying the primary into the volume's draft directory.

A throwaway server receives the copy. So it works on an empty or a ruined volume, and the old data
stays whole, and can still vote, until the new is complete.
"""

import asyncio
import logging
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from pilotage.engines.mysql.orders import Settings
from pilotage.engines.mysql.pilot.replication import ipv4
from pilotage.engines.mysql.pilot.server import mysqld, options, sql
from pilotage.engines.mysql.pilot.volume import Volume
from pilotage.errors import Refusal
from pilotage.pilot.run import PilotContext

log = logging.getLogger(__name__)

SCRATCH = Path("/tmp/pilotage-recipient")
# With less, initializing the server would wait for room in its redo log.
_SMALL: Settings = {"innodb_redo_log_capacity": (str(32 * options.MIB),)}
# A clone is refused unless every plugin of the donor is active here, and a stock server has this one.
_AS_DONORS: Settings = {
    "loose_mysqlx": ("ON",),
    "loose_mysqlx_bind_address": ("127.0.0.1",),
    "loose_mysqlx_socket": ("/tmp/x.sock",),
}
# It is also refused unless these equal the donor's, though they have no bearing on the files that are copied.
_OTHER_ENCODING = re.compile(
    r"Clone Configuration (character_set_server|character_set_filesystem|collation_server): Donor value: (\w+) "
)
_DONOR_BUSY = "Too many concurrent clone"
_NO_ROOM = 3873
_NOT_ERASED = (
    "There is no room for a clone beside the old data, which may hold rows that no other member has. "
    "Raise storage.size; or copy out what you need, and replace the member."
)


class Donor(NamedTuple):
    """A server to clone or replicate from, and how to log in to it."""

    address: str
    port: int
    user: str
    password: str
    authority: str  # The file that its certificate is checked by, if any.


class Recipient:
    """Runs the throwaway server that receives a clone."""

    def __init__(self, context: PilotContext, volume: Volume) -> None:
        self._context = context
        self._volume = volume
        self._prepared: asyncio.Task[None] | None = None
        self._tunable: Settings = {}

    def prepare(self, tunable: Settings) -> asyncio.Task[None]:
        """Initialise the throwaway server. This takes seconds, and can be done before there is a donor."""
        if not self._prepared or (self._prepared.done() and tunable != self._tunable):
            self._tunable = tunable
            self._prepared = asyncio.create_task(self._initialise(tunable))
        return self._prepared

    async def _initialise(self, tunable: Settings) -> None:
        await self._volume.work(shutil.rmtree, SCRATCH, True)
        await mysqld.initialise(self._context, SCRATCH, tunable | _SMALL)

    async def copy(self, tunable: Settings, donor: Donor, may_erase: bool = True) -> None:
        """Clone the donor into the draft directory. With `may_erase`, erase the old data if both do not fit.

        The user's settings apply to the throwaway server too, so one that stops mysqld costs no data.
        """
        server = None
        try:
            await asyncio.shield(self.prepare(tunable))
            server = mysqld.Mysqld(self._context, SCRATCH, tunable | _SMALL, _AS_DONORS)
            with await server.connect() as session:
                async with ipv4.reachable(donor.address, donor.port) as (address, port):
                    await self._clone(session, donor._replace(address=address, port=port), may_erase)
        finally:
            if server:
                await server.child.kill()
            if self._prepared and self._prepared.done():
                self._prepared = None
                await self._volume.work(shutil.rmtree, SCRATCH, True)

    async def _clone(self, session: sql.Session, donor: Donor, may_erase: bool) -> None:
        await session.run(
            "SET GLOBAL super_read_only=OFF",
            f"SET GLOBAL clone_valid_donor_list={sql.text(f'{donor.address}:{donor.port}')}",
            f"SET GLOBAL clone_ssl_ca={sql.text(donor.authority)}",
        )
        adopted: set[str] = set()
        while True:
            await self._volume.clear_draft()
            try:
                await session.run(
                    f"CLONE INSTANCE FROM {sql.text(donor.user)}@{sql.text(donor.address)}:{donor.port} "
                    f"IDENTIFIED BY {sql.text(donor.password)} "
                    f"DATA DIRECTORY={sql.text(str(self._volume.draft))} REQUIRE SSL"
                )
            except sql.Error as error:
                if sql.code(error) == _NO_ROOM and self._volume.has_data:
                    if not may_erase:
                        raise Refusal(_NOT_ERASED) from None
                    log.warning("There is no room for a clone beside the old data, which is erased")
                    await self._volume.erase()
                elif (other := _OTHER_ENCODING.match(sql.message(error))) and other[1] not in adopted:
                    adopted.add(other[1])
                    await session.run(f"SET GLOBAL {other[1]}={sql.text(other[2])}")
                elif _DONOR_BUSY in sql.message(error):
                    await asyncio.sleep(0.25)
                else:
                    raise
            else:
                return

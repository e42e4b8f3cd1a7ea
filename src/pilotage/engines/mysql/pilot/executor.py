"""Carries out the protocol's steps, as `protocol/steps.py` describes them. Nothing is decided here."""

import asyncio
import logging

from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.orders import Settings
from pilotage.engines.mysql.pilot.lifecycle import Lifecycle
from pilotage.engines.mysql.pilot.peer_message import PeerMessage
from pilotage.engines.mysql.pilot.server import options, sql
from pilotage.engines.mysql.pilot.server.client import MysqlServer
from pilotage.engines.mysql.pilot.volume import Volume
from pilotage.engines.mysql.protocol import steps, voters
from pilotage.engines.mysql.protocol.facts import Facts, Server
from pilotage.pilot.peers import Peers

log = logging.getLogger(__name__)

CLOSE_TIMEOUT = 0.3  # A commit that has waited this long on a deposed primary will never be acknowledged.
STEP_TIMEOUT = 15.0


class Executor:
    """Turns each step into statements for mysqld, work on its process, and notes on the volume."""

    def __init__(self, lifecycle: Lifecycle, volume: Volume, peers: Peers[PeerMessage]) -> None:
        self._lifecycle, self._volume, self._peers = lifecycle, volume, peers

    async def take(self, step: steps.Step, facts: Facts, tunable: Settings) -> str:
        """Take the step, and return why mysqld refused it, or "". The next observation shows what is left to
        do.
        """
        try:
            await self._take(step, facts, tunable)
        except sql.Error as error:
            await asyncio.sleep(0.1)
            return f"{type(step).__name__} failed: {sql.message(error)}"
        return ""

    async def _take(self, step: steps.Step, facts: Facts, tunable: Settings) -> None:
        lifecycle = self._lifecycle
        match step:
            case steps.Found():
                lifecycle.found(tunable, facts.orders.restore, facts.orders.source)
            case steps.Start():
                lifecycle.start(tunable, facts.orders.source is not None)
            case steps.Kill():
                await lifecycle.kill()
            case steps.Disown():
                await lifecycle.disown()
            case steps.Rewind(keep):
                await lifecycle.rewind(keep)
            case steps.Clone(keep, unique=unique):
                assert facts.record
                await lifecycle.clone(keep, unique, tunable, facts.record.epoch, *self._primary_access(facts))
            case steps.Trust() | steps.Distrust():
                await self._volume.note(intact=isinstance(step, steps.Trust))
            case _:
                assert lifecycle.client and facts.server
                try:
                    async with asyncio.timeout(max(STEP_TIMEOUT, facts.orders.timeout)):
                        await self._take_on_server(lifecycle.client, step, facts, facts.server)
                except TimeoutError:
                    # The statement might yet take effect, behind the back of the next decision.
                    log.warning("Killing mysqld, which did not finish %s", type(step).__name__)
                    await lifecycle.kill()

    async def _take_on_server(
        self, client: MysqlServer, step: steps.Step, facts: Facts, server: Server
    ) -> None:
        match step:
            case steps.Beat(number, tagged):
                await client.commit(
                    heartbeat.gtid(server.uuid, number, tagged), voters.current(facts, server)
                )
            case steps.Mark(gtid):
                await client.commit(gtid)
            case steps.Refuse():
                await client.access.refuse()
            case steps.Gate(cut):
                await client.access.gate(cut)
            case steps.Close(or_kill=True):
                async with asyncio.timeout(CLOSE_TIMEOUT):
                    await client.access.refuse()
                    await client.access.make_read_only()
            case steps.Close():
                await client.access.close()
            case steps.Demote():
                await client.demote()
                await self._volume.note(led=False)
            case steps.Admit(writable):
                await client.admit(writable)
            case steps.Promote(need):
                await asyncio.gather(
                    self._volume.note(intact=True, led=True, boot="", took_writes=True, moved=False),
                    _promote(client, server, need),
                )
            case steps.Require(need):
                await client.require(need)
            case steps.ShutOut(member):
                await client.shut_out(member)
            case steps.Readmit(member):
                await client.readmit(member)
            case steps.Attach(acking):
                await self._attach(client, facts, server, acking)
            case steps.Seal():
                await client.seal()
            case steps.Detach():
                await client.detach()
            case steps.Apply():
                await client.apply()
            case steps.Forget():
                await self._volume.note(intact=False)
                self._lifecycle.rename_run()
                await client.drop_channel()
            case steps.Stop():
                await self._lifecycle.stop()
            case _:
                raise NotImplementedError(step)

    async def _attach(self, client: MysqlServer, facts: Facts, server: Server, acking: bool) -> None:
        address, password = self._primary_access(facts)
        if acking:
            await self._volume.note(boot=self._volume.boot)
        await client.attach(address, options.replication_account(facts.me), password, acking, server.channel)
        # Had the applier stopped just now, the change of source would have dropped the relay log.
        if not server.holds <= server.executed and not server.holds <= (await client.observe()).holds:
            await self._volume.note(intact=False)
            self._lifecycle.rename_run()

    def _primary_access(self, facts: Facts) -> tuple[str, str]:
        """Return the primary's address, and the password for replicating from it."""
        assert facts.record
        return self._peers.addresses[facts.record.primary], self._peers.heard[facts.record.primary].password


async def _promote(client: MysqlServer, server: Server, need: int) -> None:
    if not server.gated or not server.offline or server.shut_out:
        await client.access.refuse()
    await client.readmit_all()
    if server.channel:
        await client.drop_channel()
    await client.require(need)

"""What a simulated pilot has in place of JMX, CQL, its files and its connections to other pilots."""

import asyncio
import contextlib
from types import SimpleNamespace
from unittest.mock import patch

from pilotage.api.schema import as_json
from pilotage.backup.repository.repository import Part
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.orders import OUT, SIMPLE, Volume
from pilotage.engines.cassandra.pilot import (
    backup,
    catalog,
    conf,
    loop,
    member,
    restoring,
    roles,
    schedule,
    seeds,
    statements,
    volume,
)
from pilotage.engines.cassandra.pilot.jolokia import JmxError
from tests.sim.cassandra.jmx import Jolokia
from tests.sim.cassandra.server import Server
from tests.sim.kubernetes import backup_jobs
from tests.sim.kubernetes.context import current
from tests.sim.kubernetes.world import Violation


class Children:
    """Starts a simulated server in place of a process."""

    def __init__(self, context):
        self._context = context
        self.conf = self.server = self.peer_message = None

    def start(self, argv, on_line, env):
        self._context.starts += 1
        self.server = Server(self._context, self.conf, on_line)
        return self.server


class Conf:
    """Keeps the orders and the launch, in place of writing files."""

    def __init__(self, address, password):
        current.get().children.conf = self
        self.stock = {}

    def prepare(self, orders, launch):
        self.orders = orders
        self.launch = launch

    write_settings = prepare

    def write_keys(self):
        pass


class Disk(volume.Disk):
    """A volume whose note and data are in memory."""

    def free(self):
        return current.get().world.free

    def snapshots(self):
        return set(current.get().volume.data.snapshots)

    def empty(self):
        current.get().volume.data.rows = 0

    def clear_backups(self):
        pass

    clear_staging = clear_backups

    def _read(self):
        context = current.get()
        self.tokens = context.volume.data.noted_tokens
        return context.volume.data.note or self._write(Volume(id=context.environment.pod_uid))

    def _write(self, note):
        current.get().volume.data.note = note
        current.get().volume.data.noted_tokens = self.tokens
        return note


class Peers:
    """Reads the other pilots' messages directly, in place of connecting to them."""

    def __init__(self, environment, decode, changed):
        self._context = current.get()
        self._decode = decode
        self.heard = {}
        self.addresses = {}

    async def start(self, *_):
        pass

    def publish(self, message):
        self._context.children.peer_message = message

    def keep(self, wanted):
        others = [
            container.context
            for container in self._context.world.kubelets.containers.values()
            if not container.task.done()
        ]
        others = [other for other in others if other is not self._context and other.environment.pod in wanted]
        others = [other for other in others if other.children and other.children.peer_message]
        self.heard = {other.environment.pod: self._decode(other.children.peer_message) for other in others}
        self.addresses = {other.environment.pod: other.environment.pod_ip for other in others}


@contextlib.contextmanager
def login(address, remote, passwords):
    server = current.get().children.server
    if not server.serves or (server.loopback and address != names.LOOPBACK):
        raise ConnectionRefusedError("its port is closed")
    yield server.world.ring, passwords[0]


def set_accounts(ring, accounts, passwords):
    ring.secured = True
    current.get().world.accounts = (accounts, passwords)
    return {}


def create_keyspaces(ring, keyspaces):
    ring.keyspaces = keyspaces | ring.keyspaces


def replicate(ring, changes, now):
    present = {owner.datacenter for owner in ring.owners}
    if ring.moving or not all(ring.server(owner.host_id) for owner in ring.owners):
        raise ValueError("a node is down or moving")
    for keyspace in changes.keys() & now.keys():
        merged = now[keyspace] | changes[keyspace]
        factors = {name: factor for name, factor in merged.items() if factor != OUT and name != SIMPLE}
        if factors.keys() - present or (keyspace == names.AUTH and not all(map(factors.get, present))):
            raise ValueError(f"{keyspace} cannot have the datacenters {sorted(factors)}")
        if keyspace == names.AUTH and any(
            factors[datacenter] > ring.keyspaces[keyspace].get(datacenter, 0) + 1 for datacenter in factors
        ):
            current.get().world.fail(Violation("system_auth gains two replicas at once"))
        ring.keyspaces[keyspace] = factors


class BackupRunner(backup_jobs.BackupRunner):
    """Restores from the simulated backup. A fetch takes its time, and has its effect at the end."""

    @contextlib.asynccontextmanager
    async def restoring(self, restore):
        yield SimpleNamespace(manifest=restore.chosen, part=self._part, fetch=self._fetch)

    async def _part(self, share):
        return Part(version="", details=as_json(self._world.source.details(share.member)))

    async def _fetch(self, part, _):
        await asyncio.sleep(self._world.random.uniform(0, self._world.streaming))
        self._context.volume.data.rows = self._world.source.rows(part.details["tokens"][0])


class Loader:
    """Loads a member's shares, each in one piece."""

    def __init__(self, server, disk):
        self._world = current.get().world

    async def load(self, supplies, index, count):
        [supply] = supplies
        for share in supply.source.manifest.shares[index::count]:
            await asyncio.sleep(self._world.random.uniform(0, self._world.streaming))
            if not self._world.source.load(share.member):
                raise JmxError("Stream failed")


def create_tables(ring, described, sizes):
    create_keyspaces(ring, {one.name: described.factors(one, sizes) for one in described.keyspaces})


def restore_step(name, result=None):
    """Return a stand-in that notes a step of a restore, and returns the result."""
    return lambda *_: current.get().world.source.steps.append(name) or result


async def look_up(host):
    return [host]


async def in_this_thread(function):
    return function()


def patches(world):
    return [
        patch.object(member, "Disk", Disk),
        patch.object(loop, "Jolokia", Jolokia),
        patch.object(backup, "BackupRunner", BackupRunner),
        patch.object(restoring, "Loader", Loader),
        patch.multiple(catalog, create_tables=create_tables, create_derived=restore_step("indexes")),
        patch.object(roles, "replay", restore_step("roles")),
        patch.object(conf, "Conf", Conf),
        patch.multiple(seeds, Peers=Peers, _addresses=look_up),
        patch.object(schedule, "now", world.moment),
        patch.object(asyncio, "to_thread", in_this_thread),
        patch.multiple(
            statements,
            login=login,
            set_accounts=set_accounts,
            keep_accounts=lambda *_: [],
            create_keyspaces=create_keyspaces,
            replicate=replicate,
            first_row=lambda _, query: restore_step("query", world.answer)(),
            vanished=lambda *_: (),
            graces=lambda _: world.graces,
        ),
    ]

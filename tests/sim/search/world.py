"""An OpenSearch cluster in the simulated Kubernetes, with clients that index in every tick."""

from functools import partial
from pathlib import Path
from unittest.mock import patch

import msgspec

from pilotage.cluster.plan import records
from pilotage.engines.search.operator.engine import OpenSearch
from pilotage.engines.search.operator.record import Record
from pilotage.engines.search.pilot import files, member, plugins, server, sign_on, steering
from pilotage.engines.search.pilot.coordinator import Coordinator
from pilotage.engines.search.pilot.keystore import Keystore
from pilotage.engines.search.pilot.reform import Reformer
from pilotage.kube import kinds
from tests.sim.kubernetes import backup_jobs, context
from tests.sim.kubernetes.pooled import PooledWorld
from tests.sim.kubernetes.world import NAME
from tests.sim.search import cluster, invariants, rest
from tests.sim.search.node import Children
from tests.sim.search.routing import Shard

BASE = f"{NAME}-os"
INDICES = {"replicated": 1, "bare": 0}  # Their replicas.


def pool(name, replicas, *roles, **more):
    return {"name": name, "replicas": replicas, "roles": list(roles), **more}


class SearchWorld(PooledWorld):
    """Runs the real operator and pilots over simulated servers, and checks the invariants."""

    engine, version = OpenSearch(), "2.19.1"

    def __init__(self, seed=0):
        super().__init__(seed)
        self.cluster, self.served = None, False
        self.nodes = []  # The servers that run.
        self.copying, self.recovering = 3.0, 1.0  # The longest that a shard takes: anew, and from a copy.
        self.users_settings = {}
        self.backup = backup_jobs.manifest(self.kind, self.version)
        self.sign_on = {}  # What the elected master's pilot applied last.
        self.tools_run = []  # In a recovery: each command, and on which member's volume.
        self.restore_tried_with = []  # How many nodes had joined at each try.
        self.api.observers.append(invariants.Availability(self).observe)

    async def pilot(self, context):
        context.children = Children(context)
        try:
            await member.SearchPilot(context).run()
        finally:
            if context.children.node:
                context.children.node.end(-9)

    def patches(self):
        def write_yaml(name, values):
            context.current.get().children.settings = values

        async def provide(children, flavour, wanted, env):
            children.plugins = wanted
            return Path("home")

        coordinator = partial(Coordinator, clock=lambda: self.now)
        return [
            patch.multiple(
                member,
                Api=rest.Api,
                CertificateCheck=_CertificateCheck,
                SecurityPlugin=_Security,
                FileRealm=_Security,
                Coordinator=coordinator,
            ),
            patch.multiple(files, prepare=lambda *_: None, refresh=lambda *_: None, write_yaml=write_yaml),
            patch.multiple(member, BackupRunner=backup_jobs.BackupRunner, Restorer=_Restorer),
            patch.object(plugins, "provide", provide),
            patch.multiple(server, Reformer=_Reformer, Keystore=_Keystore),
            patch.multiple(sign_on, Elasticsearch=_SignOn, OpenSearch=_SignOn),
        ]

    def tick(self):
        for node in list(self.nodes):
            node.tick()
        if formed := cluster.bootstrap(self):
            self.tell(f"  {sorted(formed.voters)} form a cluster")
            if self.cluster:
                invariants.one_cluster(self)
            self.cluster = formed
        if self.cluster:
            self.cluster.tick()
        self.served = self.served or any(
            container.context.ready for container in self.kubelets.containers.values()
        )
        self.excuse_a_stop()

    def edit(self, **changes):
        self.excuse_a_stop()
        super().edit(**changes)

    def check(self):
        if self.cluster:
            invariants.documents(self)

    def unsettled(self):
        return invariants.left_behind(self)

    @property
    def record(self):
        found = self.api.get(kinds.CONFIG_MAP, records.name(BASE))
        return msgspec.json.decode(found["data"][records.KEY], type=Record) if found else Record(format=0)

    async def found(self, *pools, indices=INDICES):
        """Create a cluster with data, whose user has excluded a node for reasons of their own."""
        self.declare(*pools)
        await self.until(lambda: self.why["status"] == "True")
        self.users_settings = {steering.EXCLUDE: "the-users-own"}
        self.cluster.persistent |= self.users_settings
        self.cluster.routing.shards += [
            Shard(index, number, replicas) for index, replicas in indices.items() for number in range(3)
        ]
        await self.until(lambda: not self.unsettled())
        self.founding = self.writes


class _Security:
    def __init__(self, api):
        pass

    def prepare(self, version):
        return {}

    async def open(self):
        return True

    async def apply(self, accounts, passwords, elected):
        context.current.get().world.accounts = accounts, passwords
        return ""


class _SignOn(sign_on.SignOn):
    async def _apply(self, orders, setup):
        context.current.get().world.sign_on = {
            "mappings": orders.role_mappings,
            "config": orders.security_config,
        }


class _Keystore(Keystore):
    """Decides as the real one does, and keeps its values with the simulated server."""

    async def fill(self, sources):
        self._context.children.keystore = {}
        await super().fill(sources)

    async def add(self, values):
        self._context.children.keystore |= {name: value.decode() for name, value in values.items()}


class _Reformer(Reformer):
    """Decides as the real one does, and acts on a simulated volume."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._context = context.current.get()

    async def carry_out(self, reform):
        world, disk = self._context.world, self._context.volume.data
        if disk and disk.cluster:
            world.tools_run.append(("bootstrap" if reform.lead else "detach", self._context.environment.pod))
            if reform.lead:
                world.cluster = cluster.unsafe_bootstrap(world, disk)
            else:
                assert world.record.uuid != reform.former, "detached while the former cluster could come back"
                disk.cluster = None
        self._note(reform)

    def _noted(self):
        return self._context.volume.data.recovery if self._context.volume.data else ""

    def _note(self, reform):
        if self._context.volume.data:
            self._context.volume.data.recovery = reform.id
        self.done = reform.id


class _CertificateCheck:
    def __init__(self, context, *_):
        self._context = context

    async def confirm(self):
        self._context.resource.report_tls(self._context.certificates.loaded.revision)
        return 60.0


class _Restorer:
    def __init__(self, *_):
        self._world, self.restored = context.current.get().world, ""

    async def attempt(self, restore):
        self._world.restore_tried_with.append(len(self._world.cluster.nodes))
        self.restored = restore.chosen.id if self._world.copied else ""

"""Works out the pools and the Kubernetes objects of a search cluster from its spec."""

from msgspec import Struct
from msgspec.structs import replace

from pilotage.api import search, units
from pilotage.api.reasons import Reason
from pilotage.api.search import SearchCluster, SearchPool
from pilotage.cluster.engine import Blueprint, Credential, DiskPolicy, Endpoint, Pool, Server
from pilotage.cluster.plan import nodepools, records, versions
from pilotage.cluster.view import View
from pilotage.controller.applied_hash import digest
from pilotage.controller.result import Wait
from pilotage.engines.search import names, settings
from pilotage.engines.search.flavours import Flavour
from pilotage.engines.search.operator import upgrade
from pilotage.engines.search.operator.record import FORMAT, Record
from pilotage.engines.search.orders import Setup
from pilotage.kube import kinds


class PoolPlan(Struct, frozen=True):
    """A pool, and what its servers are to be started with."""

    pool: Pool
    wanted: int  # By the spec. The pool has more while some are leaving.
    setup: Setup
    held: Wait | None  # Why its roles are not the spec's.


class Layout:
    """What a search cluster should consist of: its record, the version to run, and its pools."""

    def __init__(self, flavour: Flavour, view: View[SearchCluster]) -> None:
        self.flavour = flavour
        self.view = view
        self.base = flavour.base(view.name)
        self.record = records.read(view, self.base, Record, FORMAT) or Record(format=FORMAT)
        self.version, self.held = versions.choose(view, flavour.pinned, self._upgrade_blocker)
        self.pool_plans = [
            self._plan_pool(source) for source in nodepools.declared(view, SearchPool, settings.flattened)
        ]
        self.pools = [pool_plan.pool for pool_plan in self.pool_plans]

    @property
    def masters(self) -> tuple[str, ...]:
        """The names of the master-eligible members that the spec asks for."""
        voting = (pool_plan for pool_plan in self.pool_plans if search.votes(pool_plan.setup.roles))
        return tuple(name for pool_plan in voting for name in pool_plan.pool.members[: pool_plan.wanted])

    def _upgrade_blocker(self, wanted: str) -> Wait | None:
        """Return a Wait if some member cannot be upgraded to this release.

        Every member counts, since an earlier upgrade may be unfinished.
        """
        if wanted == self.view.identity.version:
            return None
        reports = (member.pilot.status.version for member in self.view.members.values() if member.pilot)
        for running in sorted(filter(None, {self.view.identity.version, *reports}), key=units.version):
            if why := upgrade.obstacle(self.flavour, running, wanted):
                return Wait(
                    Reason.UPGRADE_SKIPS_RELEASE, f"{wanted} is held: a node runs {running}, and {why}."
                )
        return None

    def _plan_pool(self, source: SearchPool) -> PoolPlan:
        flavour = self.flavour
        held = None
        roles = tuple(sorted({"master" if role in search.MASTER_ROLES else role for role in source.roles}))
        running = self._running_roles(f"{self.base}-{source.name}")
        for role, has in (("master", search.votes), ("data", search.holds_data)):
            if has(running) and not has(roles):
                message = f"The nodes of the pool {source.name} cannot give up the role {role}: put it back."
                held = Wait(
                    Reason.ROLE_REMOVAL_REFUSED,
                    f"{message} To move it, add a new pool and take this one out.",
                )
        server = Server(
            container=flavour.name,
            image=self.view.cluster.spec.image or f"{flavour.repository}:{self.version}",
            repository=flavour.repository,
            pilot="pilotage.engines.search.pilot",
            user=1000,
            data=flavour.data,
            port=names.HTTP_PORT,
            member_ports=(names.TRANSPORT_PORT,),
            scratch=(f"{flavour.home}/logs",),
        )
        setup = Setup(
            roles=running if held else roles,
            settings=settings.from_config(source.config),
            plugins=self.view.cluster.spec.plugins,
        )
        pool = nodepools.build(
            self.view,
            self.base,
            source,
            server,
            version_held=bool(self.held),
            released=(self.record.released,),
            disk=self._disk_policy(source),
            labels={} if setup.roles == ("master",) else {names.SERVES: "true"},
        )
        return PoolPlan(pool, source.replicas, replace(setup, revision=digest(setup)), held)

    def _disk_policy(self, source: SearchPool) -> DiskPolicy:
        """Return a pool's need of room. A snapshot has primary shards only, so one replica is allowed for."""
        pools = self.view.cluster.spec.node_pools
        data_nodes = sum(pool.replicas for pool in pools if search.holds_data(pool.roles))
        return DiskPolicy(backup_share=2 / max(2, data_nodes) if search.holds_data(source.roles) else 0)

    def _running_roles(self, set_name: str) -> tuple[str, ...]:
        """Return every role that a member of the pool with a volume has been given.

        A server refuses to start on a volume with data of a role that it lacks.
        """
        members = (
            member for member in self.view.members.values() if nodepools.set_of(member.name) == set_name
        )
        setups = (
            member.pilot.spec.orders.get("setup", {})
            for member in members
            if member.pilot and member.has_volume
        )
        return tuple(sorted({role for setup in setups for role in setup.get("roles", ())}))

    def blueprint(self) -> Blueprint:
        view, spec, base = self.view, self.view.cluster.spec, self.base
        users = (
            Credential(
                secret=user.secret(base), username=user.name, service=base, source=user.password_secret
            )
            for user in spec.users
        )
        # Only a new cluster gets first masters. If the record of an existing one is lost, its replacement is
        # blank, so that no second cluster is formed.
        fresh = not view.identity.version and not any(member.has_volume for member in view.members.values())
        fresh = fresh and not any(kind == kinds.STATEFUL_SET for kind, _ in view.objects)
        return Blueprint(
            pools=tuple(self.pools),
            port=names.HTTP_PORT,
            scheme="https",
            binding=self.flavour.name,
            endpoints=(Endpoint(name=base, options=spec.services.client, selector={names.SERVES: "true"}),),
            credentials=(
                Credential(secret=names.admin_secret(base), username=names.ADMIN, service=base),
                *users,
            ),
            files={},
            records=(records.first(base, Record(format=FORMAT, bootstrap=self.masters if fresh else ())),),
            shared=(),
            readable=tuple(sorted({source.secret_name for source in spec.secure_settings})),
            version=self.version,
        )

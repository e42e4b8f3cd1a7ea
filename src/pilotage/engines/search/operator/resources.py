"""The pools and objects of a search cluster."""

from msgspec import Struct
from msgspec.structs import replace

from pilotage.api import search, units
from pilotage.api.search import SearchCluster, SearchPool
from pilotage.cluster.engine import Blueprint, Credential, Endpoint, Pool, Server
from pilotage.cluster.plan import nodepools, records, versions
from pilotage.cluster.view import View
from pilotage.controller.applied_hash import digest
from pilotage.controller.result import Wait
from pilotage.engines.search import names, settings
from pilotage.engines.search.flavours import Flavour
from pilotage.engines.search.operator.record import FORMAT, Memory
from pilotage.engines.search.orders import Setup
from pilotage.kube import kinds


class Group(Struct, frozen=True):
    """A pool, and what its nodes are to be started with."""

    pool: Pool
    wanted: int  # By the spec. The pool has more while some are leaving.
    setup: Setup
    held: Wait | None  # Why its roles are not the spec's.


class Layout:
    def __init__(self, flavour: Flavour, view: View[SearchCluster]) -> None:
        self.flavour, self.view, self.base = flavour, view, flavour.base(view.name)
        self.memory = records.read(view, self.base, Memory, FORMAT) or Memory(format=FORMAT)
        self.version, self.held = versions.choose(view, flavour.pinned, self._too_far)
        self.groups = [
            self._group(source) for source in nodepools.declared(view, SearchPool, settings.flattened)
        ]
        self.pools = [group.pool for group in self.groups]

    @property
    def masters(self) -> tuple[str, ...]:
        """Those that the spec asks for."""
        voting = (group for group in self.groups if search.votes(group.setup.roles))
        return tuple(name for group in voting for name in group.pool.members[: group.wanted])

    def _too_far(self, wanted: str) -> Wait | None:
        """Judged by the oldest node, since an earlier upgrade may be unfinished."""
        reports = (member.pilot.status.version for member in self.view.members.values() if member.pilot)
        oldest = min(filter(None, (self.view.identity.version, *reports)), key=units.version, default=wanted)
        major = units.version(wanted)[0]
        gateway = self.flavour.gateways.get(major, f"{major - 1}.0")
        if wanted != self.view.identity.version and units.version(oldest) < units.version(gateway):
            message = f"{wanted} is held: a node runs {oldest}, and all must be on {gateway} or later first."
            return Wait("UpgradeSkipsRelease", message)
        return None

    def _group(self, source: SearchPool) -> Group:
        flavour, held = self.flavour, None
        roles = tuple(sorted({"master" if role in search.MASTER_ROLES else role for role in source.roles}))
        running = self._running_roles(f"{self.base}-{source.name}")
        for role, has in (("master", search.votes), ("data", search.holds_data)):
            if has(running) and not has(roles):
                message = f"The nodes of the pool {source.name} cannot give up the role {role}: put it back."
                held = Wait(
                    "RoleRemovalRefused", f"{message} To move it, add a new pool and take this one out."
                )
        server = Server(
            container=flavour.name,
            image=self.view.cluster.spec.image or f"{flavour.repository}:{self.version}",
            repository=flavour.repository,
            pilot="pilotage.engines.search.pilot",
            user=1000,
            data=flavour.data,
            port=names.HTTP_PORT,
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
            released=(self.memory.released,),
            labels={} if setup.roles == ("master",) else {names.SERVES: "true"},
        )
        return Group(pool, source.replicas, replace(setup, revision=digest(setup)), held)

    def _running_roles(self, set_name: str) -> tuple[str, ...]:
        """Those that any volume of the pool has been given. A server refuses one that has data of another role."""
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
        # Beside volumes, a missing record is a blank one, which bootstraps nothing.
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
            records=(records.first(base, Memory(format=FORMAT, bootstrap=self.masters if fresh else ())),),
            shared=(),
            version=self.version,
        )

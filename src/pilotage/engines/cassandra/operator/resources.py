"""The objects of a Cassandra cluster, and its pilots' orders."""

from msgspec.structs import replace

from pilotage.api import meta
from pilotage.api.schema import Json, as_json
from pilotage.cluster.engine import Blueprint, Credential, Endpoint, Pool, Server
from pilotage.cluster.plan import nodepools, records
from pilotage.cluster.view import Member
from pilotage.controller.applied_hash import digest
from pilotage.engines.cassandra import names, settings
from pilotage.engines.cassandra.operator import accounts, restore, upgrade
from pilotage.engines.cassandra.operator import record as memory
from pilotage.engines.cassandra.operator.state import Ring, orders
from pilotage.engines.cassandra.orders import Orders

SEEDS = 3  # In each datacenter; or one in each rack, where there are more.
DATACENTER, RACK = "pilotage.dev/datacenter", "pilotage.dev/rack"


def pools(ring: Ring) -> list[Pool]:
    (number, held), task = upgrade.version(ring), ring.memory.task
    server = Server(
        container=names.CONTAINER,
        image=ring.spec.image or f"{names.REPOSITORY}:{number}",
        repository=names.REPOSITORY,
        pilot="pilotage.engines.cassandra.pilot",
        user=names.USER,
        data=names.DATA,
        port=names.PORT,
        scratch=("/var/log/cassandra",),
    )
    return [
        nodepools.build(
            ring.view,
            ring.base,
            replace(source, replicas=ring.size(name)),
            server,
            version_held=held is not None,
            released=ring.memory.released,
            kept=[*ring.nodes, *([task.member] if task else [])],
            labels={DATACENTER: ring.place(name).datacenter, RACK: ring.place(name).rack},
        )
        for name, source in ring.pools.items()
    ]


def blueprint(ring: Ring) -> Blueprint:
    base, name = ring.base, ring.view.name
    extra = {"datacenter": _home(ring)}
    users = (
        Credential(
            secret=user.secret(base),
            username=user.name,
            service=base,
            database=next((grant.keyspace for grant in user.grants if grant.keyspace != "*"), ""),
            source=user.password_secret,
            extra=extra,
        )
        for user in ring.spec.users
    )
    return Blueprint(
        pools=tuple(pools(ring)),
        port=names.PORT,
        scheme="cassandra",
        endpoints=(Endpoint(name=base, options=ring.spec.services.client, selector={}),),
        credentials=(
            Credential(secret=names.admin_secret(name), username=names.ADMIN, service=base, extra=extra),
            Credential(secret=names.pilot_secret(name), username=names.PILOT, service=base, internal=True),
            *users,
        ),
        records=(records.first(base, memory.BLANK),),
        version=upgrade.version(ring)[0],
        accounts_from="the cluster that founded the ring" if ring.spec.external_seeds else "",
    )


def _home(ring: Ring) -> str:
    """The datacenter that the Secrets name: the first in the spec that serves."""
    listed = [ring.place(name).datacenter for name, pool in ring.pools.items() if pool.replicas]
    serving = ring.having("serving")
    return next(iter([each for each in listed if each in serving] or serving or listed), "")


def wanted_settings(ring: Ring, name: str) -> Json:
    pool = ring.pools.get(nodepools.set_of(name))
    chosen = {key: value for key, value in (pool.config if pool else {}).items() if key != "num_tokens"}
    if mode := upgrade.compatibility(ring):
        chosen[settings.COMPATIBILITY] = mode
    return chosen | {settings.CLIENT_TLS: {"optional": not ring.spec.tls.required}}


def orders_for(ring: Ring, member: Member) -> Json:
    name, known, node = member.name, ring.memory, ring.nodes.get(member.name)
    first = wanted_settings(ring, name)
    given = orders(member) if member.pilot else Orders(settings=first, revision=digest(first))
    standing = Orders(
        serial=known.serial,
        volume=node.volume if node else "",
        seeds=seeds(ring),
        external_seeds=ring.spec.external_seeds,
        size=len(ring.nodes),
        racks=_racks(ring, name),
        settings=given.settings,
        revision=given.revision,
        serve=ring.serves(name) and not restore.bars(ring, name),
        admit=ring.serves(name)
        and not ring.view.restore
        and bool(known.accounts or ring.spec.external_seeds),
        task=known.task if known.task and known.task.member == name else None,
        snapshot=known.snapshot,
        schedule=ring.spec.repair.schedule if node else "",
        repaired=(node.repaired or known.founded) if node else "",
        restoring=restore.order(ring, name),
    )
    if name == ring.coordinator:
        standing = replace(
            standing,
            login=ring.view.secret(names.pilot_secret(ring.view.name)),
            accounts=accounts.pending(ring),
            ring_repaired=ring.repaired or known.founded,
        )
    return as_json(standing)


def seeds(ring: Ring) -> tuple[str, ...]:
    """Only nodes of the ring. Each pilot keeps, of these, the ones that it can reach."""
    task = ring.memory.task
    going = task.member if task and task.kind == "Decommission" else ""
    chosen: list[str] = []
    for datacenter in sorted(ring.memory.datacenters):
        able = sorted(
            set(ring.within(datacenter)) - {going, *ring.lost},
            key=lambda each: (meta.ordinal(each), each),
        )
        heads = list({ring.nodes[name].place.rack: name for name in reversed(able)}.values())
        chosen += [*heads, *(name for name in able if name not in heads)][: max(SEEDS, len(heads))]
    return tuple(sorted(chosen))


def _racks(ring: Ring, name: str) -> int:
    """Those that the server will count when this member picks its tokens."""
    if nodepools.set_of(name) not in ring.pools:
        return 1
    datacenter = ring.place(nodepools.set_of(name)).datacenter
    return len({ring.nodes[each].place.rack for each in ring.within(datacenter)}) or 1

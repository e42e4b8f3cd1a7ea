"""The objects of a Cassandra cluster, and its pilots' orders."""

from msgspec.structs import replace

from pilotage.api import meta
from pilotage.api.schema import Json, as_json
from pilotage.cluster.engine import Blueprint, Credential, DiskPolicy, Endpoint, Pool, Server
from pilotage.cluster.plan import nodepools, records
from pilotage.cluster.view import Member
from pilotage.controller.applied_hash import digest
from pilotage.engines.cassandra import names, settings
from pilotage.engines.cassandra.operator import accounts, record, restore, upgrade
from pilotage.engines.cassandra.operator.state import Ring, orders
from pilotage.engines.cassandra.orders import Orders

SEEDS = 3  # In each datacenter; or one in each rack, where there are more.
DATACENTER = "pilotage.dev/datacenter"
RACK = "pilotage.dev/rack"


def pools(ring: Ring) -> list[Pool]:
    """Build the pools. A member keeps its pod for as long as it is in the ring, or has a task."""
    number, held = upgrade.version(ring)
    task = ring.record.task
    kept = list(ring.nodes)
    if task:
        kept.append(task.member)
    server = Server(
        container=names.CONTAINER,
        image=ring.spec.image or f"{names.REPOSITORY}:{number}",
        repository=names.REPOSITORY,
        pilot="pilotage.engines.cassandra.pilot",
        user=names.USER,
        data=names.DATA,
        port=names.PORT,
        member_ports=(names.STORAGE_PORT,),
        scratch=("/var/log/cassandra",),
    )
    # A compaction can need as much room again as the data that it rewrites.
    disk = DiskPolicy(grow_at=50, backup_share=1 / max(1, sum(map(ring.size, ring.pools))))
    return [
        nodepools.build(
            ring.view,
            ring.base,
            replace(source, replicas=ring.size(name)),
            server,
            version_held=held is not None,
            released=ring.record.released,
            kept=kept,
            labels={DATACENTER: ring.place(name).datacenter, RACK: ring.place(name).rack},
            disk=disk,
        )
        for name, source in ring.pools.items()
    ]


def blueprint(ring: Ring) -> Blueprint:
    """Describe the cluster's pools, Service, Secrets and record, for the reconciler to create."""
    base = ring.base
    name = ring.view.name
    extra = {"datacenter": _local_datacenter(ring)}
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
        records=(records.first(base, record.BLANK),),
        version=upgrade.version(ring)[0],
        accounts_from="the cluster that founded the ring" if ring.spec.external_seeds else "",
    )


def _local_datacenter(ring: Ring) -> str:
    """Return the datacenter that the Secrets name: the first in the spec that serves."""
    listed = [ring.place(name).datacenter for name, pool in ring.pools.items() if pool.replicas]
    serving = ring.datacenters_at("serving")
    candidates = [name for name in listed if name in serving] or serving or listed
    return candidates[0] if candidates else ""


def wanted_settings(ring: Ring, name: str) -> Json:
    """Return the settings of cassandra.yaml that the spec asks of a member.

    Its orders may still have others.
    """
    pool = ring.pools.get(nodepools.set_of(name))
    chosen = {key: value for key, value in (pool.config if pool else {}).items() if key != "num_tokens"}
    if mode := upgrade.compatibility(ring):
        chosen[settings.COMPATIBILITY] = mode
    return chosen | {settings.CLIENT_TLS: {"optional": not ring.spec.tls.required}}


def orders_for(ring: Ring, member: Member) -> Json:
    """Build a member's orders from the record and the spec.

    Its settings stay those that it was last given, since `rollout` changes them one member at a time.
    """
    name = member.name
    node = ring.nodes.get(name)
    task = ring.record.task
    initial = wanted_settings(ring, name)
    given = orders(member) if member.pilot else Orders(settings=initial, revision=digest(initial))
    built = Orders(
        serial=ring.record.serial,
        volume=node.volume if node else "",
        seeds=seeds(ring),
        external_seeds=ring.spec.external_seeds,
        size=len(ring.nodes),
        racks=_racks(ring, name),
        settings=given.settings,
        revision=given.revision,
        restart=given.restart,
        serve=ring.serves(name) and not restore.keeps_port_closed(ring, name),
        loopback=accounts.needs_loopback(ring, name),
        admit=ring.serves(name)
        and not ring.view.restore
        and bool(ring.record.accounts or ring.spec.external_seeds),
        task=task if task and task.member == name else None,
        snapshot=ring.record.snapshot,
        schedule=ring.spec.repair.schedule if node else "",
        repaired=(node.repaired or ring.record.founded) if node else "",
        restoring=restore.orders_for(ring, name),
    )
    if not ring.nodes and not task:
        # If the record was lost, only these say which datacenters took clients: see `scale_up._rebuilt_stage`.
        # A pilot does not act on `serve` while its orders name no volume.
        built = replace(built, serve=given.serve, size=given.size)
    if name == ring.coordinator:
        built = replace(
            built,
            login=ring.view.secret(names.pilot_secret(ring.view.name)),
            accounts=accounts.for_coordinator(ring),
            ring_repaired=ring.repaired or ring.record.founded,
            host_ids=tuple(sorted(node.host_id for node in ring.nodes.values())),
        )
    return as_json(built)


def seeds(ring: Ring) -> tuple[str, ...]:
    """Choose the seeds among the ring's nodes.

    Each datacenter gives the first node of every rack, and more to make three. A pilot uses those that it can
    reach.
    """
    task = ring.record.task
    leaving = task.member if task and task.kind == "Decommission" else ""
    chosen: list[str] = []
    for datacenter in sorted(ring.record.datacenters):
        candidates = sorted(
            set(ring.nodes_in(datacenter)) - {leaving, *ring.lost},
            key=lambda name: (meta.ordinal(name), name),
        )
        rack_firsts = list({ring.nodes[name].place.rack: name for name in reversed(candidates)}.values())
        chosen += [*rack_firsts, *(name for name in candidates if name not in rack_firsts)][
            : max(SEEDS, len(rack_firsts))
        ]
    return tuple(sorted(chosen))


def _racks(ring: Ring, name: str) -> int:
    """Count the racks that the server will see in its datacenter when this member picks its tokens."""
    if nodepools.set_of(name) not in ring.pools:
        return 1
    datacenter = ring.place(nodepools.set_of(name)).datacenter
    return len({ring.nodes[other].place.rack for other in ring.nodes_in(datacenter)}) or 1

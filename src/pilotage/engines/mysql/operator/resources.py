"""The objects of a MySQL cluster, and its pilots' standing orders."""

import msgspec

from pilotage.api import meta, units
from pilotage.api.mysql import MySQLCluster
from pilotage.api.schema import Json, as_json
from pilotage.cluster import revisions
from pilotage.cluster.engine import Blueprint, Endpoint, Pool, Server
from pilotage.cluster.plan import maintenance
from pilotage.cluster.resources import backup_stores, workload
from pilotage.cluster.view import Member, View
from pilotage.engines.mysql import names, record, settings
from pilotage.engines.mysql.operator import accounts, backup, link, state, upgrade, upstream
from pilotage.engines.mysql.orders import PRIMARY, REPLICA, Archiving, Settings
from pilotage.kube import kinds

REPOSITORY = "docker.io/library/mysql"
POOL = "main"


def wanted_settings(view: View[MySQLCluster]) -> Settings:
    """Return the user's `config`, with the options that spec.tls and spec.binlogArchive imply."""
    spec = view.cluster.spec
    requires_tls = settings.requires_tls(spec, view.identity.tls_by_default)
    ours: Json = {"require_secure_transport": True} if requires_tls else {}
    ours |= {backup.AUTO_PURGE: False} if spec.binlog_archive else {}
    return settings.from_config(settings.chosen(spec)) | settings.from_config(ours)


def pool(view: View[MySQLCluster]) -> Pool:
    """Return the cluster's one pool of members. While an upgrade is held, a custom image stays as it is."""
    spec = view.cluster.spec
    (number, held) = upgrade.version(view)
    found = view.objects.get((kinds.STATEFUL_SET, names.base(view.name)))
    image = workload.template_image(found, names.CONTAINER) if held and found and spec.image else spec.image
    server = Server(
        container=names.CONTAINER,
        image=image or f"{REPOSITORY}:{number}",
        repository=REPOSITORY,
        pilot="pilotage.engines.mysql.pilot",
        user=999,
        data=names.DATA,
        port=spec.port,
        member_ports=(names.ADMIN_PORT,),
        scratch=("/run/mysqld",),
        probe_period=2,  # Clients are routed by role, so a rolling restart gains little from more.
    )
    return Pool(
        name=POOL,
        set_name=names.base(view.name),
        replicas=_size(view),
        server=maintenance.without_upgrade(view, names.base(view.name), server),
        storage=spec.storage,
        resources=spec.resources,
        template=spec.pod_template,
        labels=backup_stores.identity_labels(view, spec.pod_template),
        claims=backup_stores.claims(view),
        revisions=revisions.read(found),
    )


def _size(view: View[MySQLCluster]) -> int:
    """Return how many pods the pool needs.

    A voter keeps its pod until it is unlisted. With no record, any volume may be a voter's.
    """
    voters = state.State(view).record.voters or [
        name for name, member in view.members.items() if member.claim
    ]
    return max([view.cluster.spec.replicas, *(meta.ordinal(name) + 1 for name in voters)])


def _read_role(view: View[MySQLCluster]) -> str:
    """Return the role that the read Service selects: the replicas, or the primary while none of them is fit.

    It stays as it is through an election, when a change of endpoints would delay the new primary's route.
    """
    current = state.State(view)
    if any(member.ready and current.role(member) == REPLICA for member in view.members.values()):
        if current.serving:
            return REPLICA
    elif len(current.wanted) == 1 or (current.primary and current.primary.ready):
        return PRIMARY
    service = view.objects.get((kinds.SERVICE, names.replicas_service(view.name)), {"spec": {}})
    return PRIMARY if service["spec"].get("selector", {}).get(meta.ROLE) == PRIMARY else REPLICA


def blueprint(view: View[MySQLCluster]) -> Blueprint:
    """Return every object that the cluster should have."""
    spec = view.cluster.spec
    name = view.name
    writes = names.primary_service(name)
    source = upstream.read_record(view).source
    # Beside volumes, a missing record is a blank one: only the members can say what it held.
    fresh = not any(member.claim for member in view.members.values()) and not view.identity.version
    lease = record.lease_patch(record.first(names.member(name, 0)) if fresh else record.BLANK)
    lease["metadata"]["name"] = names.base(name)
    return Blueprint(
        pools=(pool(view),),
        port=spec.port,
        scheme="mysql",
        endpoints=(
            Endpoint(name=writes, options=spec.services.primary, selector=None),
            Endpoint(
                name=names.replicas_service(name),
                options=spec.services.replicas,
                selector={meta.ROLE: _read_role(view)},
            ),
        ),
        credentials=accounts.credentials(view),
        files={"my.cnf": settings.render(wanted_settings(view))},
        records=((kinds.LEASE, lease), *upstream.initial_records(view)),
        readable=tuple(sorted({source.credentials_secret, source.ca_secret} - {""})) if source else (),
        shared=((kinds.LEASE, names.base(name)), (kinds.SERVICE, writes)),
        version=upgrade.version(view)[0],
        server_first=True,
        two_passwords=True,
        accounts_from="the server that it follows" if source else "",
    )


def orders(view: View[MySQLCluster], member: Member) -> Json:
    """Return a pilot's orders. Its settings, a handover and a forced recovery are kept: actions change those."""
    spec = view.cluster.spec
    old = state.orders(member)
    archive = backup.order(view)
    new = msgspec.structs.replace(
        old,
        members=tuple(names.member(view.name, ordinal) for ordinal in range(_size(view))),
        voters=tuple(names.member(view.name, ordinal) for ordinal in range(spec.replicas)),
        avoid=tuple(name for name, other in view.members.items() if other.cordoned),
        timeout=units.seconds(spec.failover.timeout),
        drain_timeout=units.seconds(spec.failover.drain_timeout),
        settings=old.settings if member.pilot else wanted_settings(view),
        archive=archive if isinstance(archive, Archiving) else None,
        restore=view.restore,
    )
    return as_json(accounts.added_to(link.added_to(new, view, member), view))

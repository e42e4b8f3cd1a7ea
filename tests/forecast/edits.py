"""The table of edits for which what `pilotage diff` says is compared with what the operator then does.

The edits of a run follow one another on one cluster. `ON_SERVERS` is played on real servers and in the simulation,
and `SIMULATED` only there.
"""

from dataclasses import dataclass, field

from pilotage.api.schema import API_VERSION


@dataclass(frozen=True)
class Outcome:
    """What became of a cluster, or was said to. A member is named without the cluster's prefix."""

    restarted: set = field(default_factory=set)
    created: set = field(default_factory=set)  # Volumes, as are the next two.
    grown: set = field(default_factory=set)
    deleted: set = field(default_factory=set)
    primary_moved: bool = False
    upgraded: bool = False
    users_added: set = field(default_factory=set)
    users_dropped: set = field(default_factory=set)
    waits: str = ""  # The reason that it comes to rest with, unless it is Healthy or stopped.


@dataclass(frozen=True)
class Edit:
    """New values for fields of the spec. None takes a field out of the manifest."""

    what: str
    fields: dict
    outcome: Outcome

    def applied_to(self, spec):
        return {key: value for key, value in (spec | self.fields).items() if value is not None}


@dataclass(frozen=True)
class Run:
    kind: str
    spec: dict
    edits: tuple

    def manifest(self, name, spec):
        return {"apiVersion": API_VERSION, "kind": self.kind, "metadata": {"name": name}, "spec": spec}


def edit(what, fields, **outcome):
    return Edit(what, fields, Outcome(**outcome))


def said(forecast, base):
    """Return the Outcome of a forecast, as `diff -o json` prints it, up to its first wait."""

    def subjects(wanted):
        found = (effect for effect in forecast["effects"] if effect["type"] == wanted and not effect["after"])
        return {effect["subject"].removeprefix(f"{base}-") for effect in found}

    wait = next(iter(forecast["waits"]), forecast["held"])
    return Outcome(
        restarted=subjects("restart"),
        created=subjects("createVolume"),
        grown=subjects("growVolume"),
        deleted=subjects("deleteVolume"),
        primary_moved=bool(subjects("movePrimary")),
        upgraded=bool(subjects("upgrade")),
        users_added=subjects("addUser"),
        users_dropped=subjects("dropUser"),
        waits=wait["reason"] if wait else "",
    )


@dataclass(frozen=True)
class Seen:
    """A cluster at rest, as Kubernetes and its servers have it."""

    servers: dict  # For each member that runs, something that is new after any restart.
    claims: list
    secrets: list
    epoch: int  # Of MySQL's elections.
    status: dict

    @property
    def sizes(self):
        return {
            claim["metadata"]["name"].removeprefix("data-"): claim["spec"]["resources"]["requests"]["storage"]
            for claim in self.claims
        }

    def users(self, base):
        names = (secret["metadata"]["name"] for secret in self.secrets)
        return {name.removeprefix(f"{base}-user-") for name in names if name.startswith(f"{base}-user-")}


def happened(before, after, base):
    """Return the Outcome that lies between two sights of a cluster."""

    def short(names):
        return {name.removeprefix(f"{base}-") for name in names}

    def changed(old, new):
        return short(name for name in old.keys() & new.keys() if old[name] != new[name])

    reason = next(entry["reason"] for entry in after.status["conditions"] if entry["type"] == "Healthy")
    return Outcome(
        restarted=changed(before.servers, after.servers),
        created=short(after.sizes.keys() - before.sizes.keys()),
        grown=changed(before.sizes, after.sizes),
        deleted=short(before.sizes.keys() - after.sizes.keys()),
        primary_moved=bool(before.servers and after.servers) and before.epoch != after.epoch,
        upgraded=before.status["version"] != after.status["version"],
        users_added=after.users(base) - before.users(base),
        users_dropped=before.users(base) - after.users(base),
        waits="" if reason in ("Converged", "Stopped") else reason,
    )


def pool(name, replicas, *roles, **more):
    return {"name": name, "replicas": replicas, **({"roles": list(roles)} if roles else {}), **more}


def pools(*listed):
    return {"nodePools": list(listed)}


def memory(limit):
    return {"resources": {"limits": {"memory": limit}}}


SMALL = {"storage": {"size": "1Gi"}}
LABELLED = {"podTemplate": {"metadata": {"labels": {"team": "a"}}}}
READER = {"users": [{"name": "reader"}]}
CLOSED = {"maintenance": {"schedule": "0 3 29 2 *", "duration": "1m"}}  # But for a minute in four years.
THREE = {"0", "1", "2"}
MYSQL = {"version": "8.4", "replicas": 3, **SMALL}
OPENSEARCH = {"version": "3.5.0", **SMALL, **memory("1Gi")}
ELASTICSEARCH = {"version": "8.19", **SMALL, **memory("1Gi")}
CASSANDRA = {"version": "5.0", **SMALL, **memory("1536Mi")}
MAIN = pool("main", 1, "master", "data", "ingest")
ATTRIBUTE = {"config": {"node.attr.team": "a"}}

ON_SERVERS = {
    "mysql-brief": Run(
        "MySQLCluster",
        MYSQL,
        (
            edit("a dynamic setting", {"config": {"max_connections": 200}}),
            edit("a downgrade", {"version": "8.4.0"}, waits="DowngradeRefused"),
            edit(
                "the version back, and a static setting",
                {"version": "8.4", "config": {"max_connections": 200, "innodb_read_io_threads": 5}},
                restarted=THREE,
                primary_moved=True,
            ),
            edit("a shrink that takes the primary", {"replicas": 1}, deleted={"1", "2"}, primary_moved=True),
        ),
    ),
    "mysql": Run(
        "MySQLCluster",
        MYSQL | {"replicas": 1, "config": {"max_connections": 200}},
        (
            edit("a user", READER, users_added={"reader"}),
            edit("a setting taken out", {"config": None}),
            edit("a static setting at Pilotage's default", {"config": {"innodb_read_io_threads": 4}}),
            edit("replicas taken out, for its default", {"replicas": None}, created={"1", "2"}),
            edit("a smaller volume", {"storage": {"size": "600Mi"}}, waits="VolumeCannotShrink"),
            edit("a label while paused", SMALL | LABELLED | {"paused": True}, waits="Paused"),
            edit("the pause taken out", {"paused": None}, restarted=THREE, primary_moved=True),
            edit("an edit that means the same", {"storage": {"size": "1024Mi"}, "resources": {}}),
            edit("the user taken out", {"users": None}, users_dropped={"reader"}),
            edit("a stop", {"stopped": True}),
            edit("a start", {"stopped": None}),
        ),
    ),
    "opensearch": Run(
        "OpenSearchCluster",
        OPENSEARCH | pools(MAIN, pool("more", 1, "ingest")),
        (
            edit("a user", READER, users_added={"reader"}),
            edit(
                "a setting of one pool, outside the window",
                CLOSED | pools(MAIN, pool("more", 1, "ingest", **ATTRIBUTE)),
                waits="AwaitingWindow",
            ),
            edit("the window taken out", {"maintenance": None}, restarted={"more-0"}),
            edit("a dynamic setting", {"config": {"search.max_buckets": 77}}),
            edit("the dynamic setting taken out", {"config": None}),
            edit("a downgrade", {"version": "3.4.0"}, waits="DowngradeRefused"),
            edit(
                "the version back, and a pool taken out",
                {"version": "3.5.0"} | pools(MAIN),
                deleted={"more-0"},
            ),
        ),
    ),
    "elasticsearch": Run(
        "ElasticsearchCluster",
        ELASTICSEARCH | pools(MAIN, pool("more", 2, "data")),
        (
            edit("a smaller volume", {"storage": {"size": "600Mi"}}, waits="VolumeCannotShrink"),
            edit(
                "the size back, and a shrink",
                SMALL | pools(MAIN, pool("more", 1, "data")),
                deleted={"more-1"},
            ),
            edit(
                "a label on one pool", pools(MAIN, pool("more", 1, "data", **LABELLED)), restarted={"more-0"}
            ),
        ),
    ),
    "cassandra": Run(
        "CassandraCluster",
        CASSANDRA | pools(pool("a", 2)),
        (
            edit("a repair schedule", {"repair": {"schedule": "0 3 29 2 *"}}),
            edit("another rack", pools(pool("a", 2, rack="b")), waits="RackChanged"),
            edit("the rack back, and a shrink", pools(pool("a", 1)), deleted={"a-1"}),
            edit("a setting", {"config": {"concurrent_reads": 16}}, restarted={"a-0"}),
            edit("a dynamic setting", {"config": {"concurrent_reads": 16, "read_request_timeout": "7s"}}),
        ),
    ),
}

RING = {"a-0", "a-1", "a-2"}
SECOND = pool("b", 1, datacenter="dc2")
MASTERS = pool("master", 3, "master")
SIMULATED = {
    "mysql-upgrade": Run(
        "MySQLCluster",
        MYSQL,
        (
            edit("a larger volume", {"storage": {"size": "2Gi"}}, grown=THREE),
            edit("a ceiling for the volumes", {"storage": {"size": "2Gi", "maxSize": "8Gi"}}),
            edit("a larger volume under it", {"storage": {"size": "3Gi", "maxSize": "8Gi"}}, grown=THREE),
            edit("a shrink that spares the primary", {"replicas": 2}, deleted={"2"}),
            edit("an owned setting", {"config": {"sync_binlog": 0}}, waits="InvalidSpec"),
            edit("a skipped series", {"config": None, "version": "26.7.0"}, waits="UpgradeSkipsMajor"),
            edit("an upgrade outside the window", CLOSED | {"version": "9.6.0"}, waits="AwaitingWindow"),
            edit(
                "the window taken out",
                {"maintenance": None},
                restarted={"0", "1"},
                primary_moved=True,
                upgraded=True,
            ),
            edit(
                "a missing passwordSecret",
                {"users": [{"name": "app", "passwordSecret": {"name": "missing"}}]},
                waits="SecretUnusable",
            ),
        ),
    ),
    "opensearch-masters": Run(
        "OpenSearchCluster",
        OPENSEARCH | {"version": "2.19.1"} | pools(MASTERS, pool("data", 1, "data")),
        (
            edit(
                "a role taken away",
                pools(MASTERS, pool("data", 1, "ingest"), pool("new", 1, "data")),
                created={"new-0"},
                waits="RoleRemovalRefused",
            ),
            edit(
                "fewer masters, and a pool taken out",
                pools(MASTERS | {"replicas": 1}, pool("new", 1, "data")),
                deleted={"master-1", "master-2", "data-0"},
            ),
            edit("an upgrade", {"version": "3.5.0"}, restarted={"master-0", "new-0"}, upgraded=True),
        ),
    ),
    "cassandra-datacenters": Run(
        "CassandraCluster",
        CASSANDRA | {"version": "4.1"} | pools(pool("a", 3)),
        (
            edit("fewer nodes than replicas", pools(pool("a", 2)), waits="BelowReplicationFactor"),
            edit("an upgrade", {"version": "5.0"} | pools(pool("a", 3)), restarted=RING, upgraded=True),
            edit("a datacenter", pools(pool("a", 3), SECOND), created={"b-0"}, waits="ReplicationMissing"),
            edit("its replication", {"datacenters": [{"name": "dc2", "replication": {"shop": 1}}]}),
            edit("the datacenter taken out", pools(pool("a", 3)), waits="DatacenterInUse"),
            edit(
                "its replication at 0",
                {"datacenters": [{"name": "dc2", "replication": {"shop": 0}}]},
                deleted={"b-0"},
            ),
        ),
    ),
}

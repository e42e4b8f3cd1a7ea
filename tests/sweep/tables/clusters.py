"""A case for each field of the four kinds of cluster. A field with a list has several."""

from datetime import UTC, datetime

from pilotage.cluster.security import identity, pki
from tests.sweep.case import Applied, Held, Refused, TooLate, Unchanged

SIZE = {"size": "1Gi"}
APP = {"name": "app", "passwordSecret": {"name": "given"}}
TRUSTING = {"trustSecret": "trust"}
BY_NAME = {"fromBackup": {"name": "nightly"}}
BY_STORE = {"fromBackup": {"store": "vault", "cluster": {"namespace": "gone", "name": "old"}}}
FOLLOWING = {"replicaOf": {"host": "old-mysql-primary", "credentialsSecret": "mover", "caSecret": "mover"}}
# A window that is closed, but for one minute in four years.
RARELY = {"maintenance": {"schedule": "0 0 29 2 *", "duration": "1m"}}
TOO_LATE = "spec.fromBackup has no effect"


def belongings(host):
    """Return the user's own Secrets that the cases name. Clients reach the cluster at `host`."""
    now = datetime.now(UTC)
    authority = pki.authority("of the user", now)
    pair = pki.issue(authority, [host], now)
    return {
        "given": {"password": "first-one", "other": "second-one"},
        "another": {"password": "third-one"},
        "certificate": {"tls.crt": pair.certificate, "tls.key": pair.key, "ca.crt": authority.certificate},
        "trust": identity.new_authority("shared") | {"seed": "s" * 32},
    }


def _of_pods(prefix=""):
    """Return the cases of the pod fields, which both a cluster and a pool have."""
    cases = {
        "resources.limits": Applied({"cpu": 2}, "Pod/.*limits.cpu=2"),
        "resources.requests": Applied({"cpu": "10m"}, "Pod/.*(?<!pilot).resources.requests.cpu=10m"),
        "podTemplate.metadata.labels": Applied({"team": "a"}, "Pod/.*labels.team=a"),
        "podTemplate.metadata.annotations": Applied({"note": "a"}, "Pod/.*annotations.note=a"),
        "podTemplate.spec": Applied({"terminationGracePeriodSeconds": 99}, "Pod/.*GracePeriodSeconds=99"),
        "podTemplate.remove": Applied(["affinity"], "-Pod/.*affinity"),
        "storage.size": Applied("2Gi", "Claim/.*capacity.storage=2Gi", back="VolumeCannotShrink"),
        "storage.maxSize": [
            Held("1Gi", "has reached storage.maxSize", along={f"{prefix}storage.size": "1Gi"}),
            Held("512Mi", "less than size", reason="InvalidSpec", along={f"{prefix}storage.size": "1Gi"}),
        ],
        "storage.className": Held(
            "fast", "pilotage replace", reason="VolumeClassDiffers", along={f"{prefix}storage.size": "1Gi"}
        ),
    }
    return {prefix + path: case for path, case in cases.items()}


def _of_service(name, suffix):
    def balanced(field, value, shown):
        along = {f"services.{name}.type": "LoadBalancer"}
        return [
            Applied(value, f"Service/.*{suffix}.{field}={shown}", along=along),
            Held(value, "it needs the type", reason="InvalidSpec"),
        ]

    return {
        f"services.{name}.labels": Applied({"team": "a"}, f"Service/.*{suffix}.labels.team=a"),
        f"services.{name}.loadBalancerSourceRanges": balanced(
            "loadBalancerSourceRanges", ["192.0.2.0/24"], "192"
        ),
        f"services.{name}.loadBalancerClass": balanced("loadBalancerClass", "example.com/own", "example"),
        f"services.{name}.externalTrafficPolicy": balanced("externalTrafficPolicy", "Local", "Local"),
        f"services.{name}.internalTrafficPolicy": Applied(
            "Local", f"Service/.*{suffix}.internalTrafficPolicy=Local"
        ),
        f"services.{name}.ipFamilyPolicy": Applied(
            "PreferDualStack", f"Service/.*{suffix}.ipFamilyPolicy=Prefer"
        ),
        # The lab has one family, which every Service gets.
        f"services.{name}.ipFamilies": Held(
            ["IPv4", "IPv6"], "two need the ipFamilyPolicy", reason="InvalidSpec"
        ),
        f"services.{name}.type": Applied("NodePort", f"Service/.*{suffix}.type=NodePort"),
        f"services.{name}.annotations": Applied({"note": "a"}, f"Service/.*{suffix}.annotations.note=a"),
    }


def _of_window():
    """Return the cases of a maintenance window. Each comes with an edit that waits, and so shows when it opens."""

    def held(value, says):
        along = {"podTemplate.metadata.labels": {"a": "b"}}
        return Held(value, says, reason="AwaitingWindow", given=RARELY, along=along)

    return {
        "maintenance.schedule": [
            held("7 5 29 2 *", "-02-29T05:07:00Z"),
            Refused("daily", "in five fields", given=RARELY),
        ],
        "maintenance.duration": [
            held("2m", "-02-29T00:00:00Z"),
            Refused("1s", "must be from 1m", given=RARELY),
        ],
        "maintenance.timeZone": [
            held("Asia/Tokyo", "-02-28T15:00:00Z"),
            Refused("Mars", "is not a zone", given=RARELY),
        ],
    }


def _of_all(accounts):
    """Return the cases that every engine has. `accounts` is the prefix of the facts about a server's accounts."""
    return _of_pods() | {
        "serviceAccount.annotations": Applied({"note": "a"}, "ServiceAccount/.*annotations.note=a"),
        "tls.serverSecret": [
            Applied("certificate", "Secret/.*-admin.ca.crt.issuer=.*of the user"),
            Held("absent", "absent does not exist", reason="SecretUnusable"),
        ],
        "tls.extraNames": Applied(["db.example"], "Secret/.*server.crt.names=.*db.example"),
        "tls.duration": [Applied("240h", "Secret/.*server.crt.days=10$"), Refused("1m", "must be from 2m")],
        "paused": Held(
            True, "changes nothing", reason="Paused", along={"podTemplate.metadata.labels": {"a": "b"}}
        ),
        **_of_window(),
        "stopped": Applied(True, "-^Pod/", reason="Stopped"),
        "deletionPolicy": Applied("Delete", "Finalizers=pilotage.dev/delete-data"),
        "trustSecret": [
            TooLate("trust", "made without one"),
            TooLate("other", "other has no effect until", given=TRUSTING),
            TooLate(None, "Taking spec.trustSecret out has no effect", given=TRUSTING),
        ],
        "fromBackup.name": [TooLate("other", TOO_LATE, given=BY_NAME), Refused("nightly", "cannot be added")],
        **{
            f"fromBackup.{path}": TooLate("other", TOO_LATE, given=BY_STORE)
            for path in ("store", "backup", "cluster.namespace", "cluster.name", "cluster.id")
        },
        "fromBackup.orCreate": TooLate(True, TOO_LATE, given=BY_STORE),
        "fromBackup.check.query": TooLate("SELECT 1", TOO_LATE, given=BY_STORE),
        "users.name": Applied("other", f"{accounts}.other.name"),
        "users.secretName": Applied("mine", "Secret/mine.username=app"),
        "users.passwordSecret.name": [
            Applied("another", "Secret/.*-user-app.password=third-one"),
            Held("absent", "absent does not exist", reason="SecretUnusable"),
        ],
        "users.passwordSecret.key": Applied("other", "Secret/.*-user-app.password=second-one"),
    }


def _of_pools(setting, base):
    return (
        _of_all("Server.accounts")
        | _of_pods("nodePools.")
        | _of_service("client", base)
        | {
            "config": Applied({setting: 9}, f"Server/.*{setting}=9"),
            "nodePools.config": Applied({setting: 9}, f"Server/.*{setting}=9"),
            "nodePools.name": Applied("c", "Server/.*-c-0"),
            "nodePools.replicas": Applied(2, "Server/.*-a-1"),
            "nodePools.storage.size": Applied(
                "2Gi", "Claim/.*capacity.storage=2Gi", back="VolumeCannotShrink"
            ),
        }
    )


MYSQL_BASE = {
    "version": "8.4.0",
    "replicas": 1,
    "storage": SIZE,
    "databases": [{"name": "shop"}],
    "users": [APP | {"grants": [{"database": "shop", "privileges": ["SELECT"]}]}],
}
MYSQL = {
    **_of_all("orders.accounts"),
    **_of_service("primary", "-primary"),
    **_of_service("replicas", "-replicas"),
    "version": Applied("8.4.2", "Pod/.*image=.*mysql:8.4.2", back="DowngradeRefused"),
    "image": Applied("mysql:8.4.0", "Pod/.*image=mysql:8.4.0"),
    "config": [
        Applied({"max_connections": 99}, "orders.settings.max_connections=99"),
        Held({"server_id": 9}, "spec.config.server_id", reason="InvalidSpec"),
    ],
    "tls.required": Applied(False, "-orders.settings.require_secure_transport=ON"),
    "replicas": Applied(2, "Pod/.*-mysql-1"),
    "port": Applied(3307, "Service/.*-primary.ports.db.port=3307"),
    "databases.name": Applied("other", "orders.databases=other"),
    "databases.characterSet": Applied("latin1", "orders.encodings.shop.characterSet=latin1"),
    "databases.collation": Applied("utf8mb4_bin", "orders.encodings.shop.collation=utf8mb4_bin"),
    "users.maxConnections": Applied(9, "orders.accounts.app.maxConnections=9"),
    "users.grants.databasePattern": Applied(
        "sh*", "orders.accounts.app.permits.0.database=sh$", along={"users.grants.database": None}
    ),
    "users.grants.table": Applied("t", "orders.accounts.app.permits.0.table=t"),
    "users.grants.database": Applied("other", "orders.accounts.app.grants.0.database=other"),
    "users.grants.privileges": Applied(["INSERT"], "orders.accounts.app.grants.0.privileges=INSERT"),
    "failover.timeout": [Applied("9s", "orders.timeout=9"), Refused("1ms", "between 1s and 10m")],
    "failover.drainTimeout": [Applied("4s", "orders.drainTimeout=4"), Refused("11s", "10s or less")],
    "binlogArchive.store": Applied("vault", "orders.archive.place.store.url=s3://"),
    "fromBackup.time": TooLate("2030-01-01T00:00:00Z", TOO_LATE, given=BY_STORE),
    "replicaOf.host": Applied("old-mysql", "orders.source.host=old-mysql$", given=FOLLOWING),
    "replicaOf.port": Applied(3307, "orders.source.port=3307", reason="SourceUnreachable", given=FOLLOWING),
    "replicaOf.credentialsSecret": Applied("old-mysql-admin", "Role/.*=.*old-mysql-admin", given=FOLLOWING),
    "replicaOf.caSecret": Applied(
        "old-mysql-admin", "orders.source.caSecret=old-mysql-admin", given=FOLLOWING
    ),
    "replicaOf.verify": Applied("Issuer", "orders.sourceVerify=Issuer", given=FOLLOWING),
    "replicaOf.ignoreDatabases": Applied(["logs"], "orders.sourceIgnore=logs.%", given=FOLLOWING),
    "replicaOf.ignoreTables": Applied(["shop.old*"], "orders.sourceIgnore=shop.old%", given=FOLLOWING),
    "replicaOf.seed": Applied("Manual", "orders.source.seed=Manual", given=FOLLOWING),
    "replicaOf.epoch": Applied(1, "orders.source.epoch=1", given=FOLLOWING),
    "replicaOf.clusterIDs": Applied(["a"], "orders.source.clusterIDs=a", given=FOLLOWING),
    "replicaOf": TooLate(None, "Taking spec.replicaOf out has no effect", given=FOLLOWING),
}


def search_base(version):
    return {
        "version": version,
        "storage": SIZE,
        "nodePools": [{"name": "a", "replicas": 1, "roles": ["master", "data"]}],
        "plugins": [{"name": "a"}],
        "remoteClusters": [{"name": "far", "seeds": ["192.0.2.1:9300"]}],
        "users": [APP | {"grants": [{"indices": ["a*"], "privileges": ["read"]}]}],
        "roleMappings": [
            {"name": "m", "groups": ["g"], "grants": [{"indices": ["a*"], "privileges": ["read"]}]}
        ],
        "secureSettings": [{"secretName": "given", "entries": [{"key": "password"}]}],
    }


_SECURITY = {"do_not_fail_on_forbidden": True}


def search(version, later, base):
    return _of_pools("search.max_buckets", base) | {
        "version": Applied(later, f"Server/.*version={later}", back="DowngradeRefused"),
        "fromBackup.check.query": [
            TooLate("books/_search", TOO_LATE, given=BY_STORE),
            Held("SELECT 1", "it must be a search", reason="InvalidSpec", given=BY_STORE),
        ],
        "image": Applied(f"mine:{version}", "Pod/.*image=mine:"),
        "tls.required": Unchanged(True, "Secret/.*-admin.uri=https://"),  # These servers have no plain port.
        "nodePools.roles": [
            Applied(["master", "data", "ingest"], "Server/.*node.roles=.*ingest"),
            Refused(["data"], "no pool has the role master"),
        ],
        "plugins.name": Applied("b", "Server/.*plugins.b.name"),
        "plugins.url": Applied("file:///a.zip", "Server/.*plugins.a.url=file:///a.zip"),
        "remoteClusters.name": Applied("near", "cluster.remote.near.seeds=192.0.2.1:9300"),
        "remoteClusters.seeds": Applied(["192.0.2.2:9300"], "cluster.remote.far.seeds=192.0.2.2:9300"),
        "users.grants.indices": Applied(["b"], "Server.accounts.app.grants.0.indices=b"),
        "users.grants.privileges": Applied(["write"], "Server.accounts.app.grants.0.privileges=write"),
        "users.roles": Applied(["readall"], "Server.accounts.app.roles=readall"),
        "roleMappings.name": Applied("n", "signOn.mappings.n.name"),
        "roleMappings.groups": Applied(["h"], "signOn.mappings.m.groups=h"),
        "roleMappings.users": Applied(["u"], "signOn.mappings.m.users=u"),
        "roleMappings.roles": Applied(["readall"], "signOn.mappings.m.roles=readall"),
        "roleMappings.grants.indices": Applied(["b"], "signOn.mappings.m.grants.0.indices=b"),
        "roleMappings.grants.privileges": Applied(["write"], "signOn.mappings.m.grants.0.privileges=write"),
        "securityConfig": Applied(_SECURITY, "signOn.config.do_not_fail_on_forbidden=True")
        if base == "-os"
        else Held(_SECURITY, "only OpenSearch has this", reason="InvalidSpec"),
        "secureSettings.secretName": Applied("another", "Server/.*keystore.password=third-one"),
        "secureSettings.entries.key": Applied("other", "Server/.*keystore.other=second-one"),
        "secureSettings.entries.setting": Applied("a.b", "Server/.*keystore.a.b=first-one"),
    }


CASSANDRA_BASE = {
    "version": "5.0.1",
    "storage": SIZE,
    "nodePools": [{"name": "a", "replicas": 1}],
    "users": [APP | {"grants": [{"keyspace": "*", "privileges": ["SELECT"]}]}],
}
_FIRST = {"datacenters": [{"name": "dc1"}]}
_LISTED = {"keyspaces": [{"name": "app", "replication": {"dc1": 1}}]}
_SECOND = {"nodePools": [{"name": "a", "replicas": 1}, {"name": "b", "replicas": 1, "datacenter": "dc2"}]}
CASSANDRA = _of_pools("concurrent_reads", "-cassandra") | {
    "services.client.ipFamilyPolicy": Held("PreferDualStack", "serves only IPv4", reason="InvalidSpec"),
    "services.client.ipFamilies": Held(["IPv6"], "serves only IPv4", reason="InvalidSpec"),
    "version": Applied("5.0.2", "Server/.*version=5.0.2", back="DowngradeRefused"),
    "image": Applied("mine:5.0.1", "Pod/.*image=mine:"),
    "tls.required": Applied(False, "Server/.*client_encryption_options.optional=True"),
    "clusterName": Held("other", "cannot be renamed", reason="ClusterNameChanged"),
    "nodePools.datacenter": Held("east", "datacenter dc1", reason="DatacenterChanged"),
    "nodePools.rack": Held("r1", "rack a", reason="RackChanged"),
    "datacenters.name": TooLate("dc9", "dc9 of spec.datacenters has no effect", given=_FIRST),
    "datacenters.rebuildFrom": [
        TooLate("dc9", "rebuildFrom of dc1 has no effect", given=_FIRST),
        Held(
            "dc9",
            "dc9 does not serve",
            reason="NoRebuildSource",
            along=_SECOND | {"datacenters": [{"name": "dc2", "replication": {"app": 1}}]},
        ),
    ],
    "datacenters.replication": TooLate({"app": 2}, "app in dc1 has no effect", given=_FIRST),
    "keyspaces.name": Applied("more", "Server/keyspaces.more.dc1=1", given=_LISTED),
    "keyspaces.replication": [
        TooLate({"dc1": 1, "dc9": 1}, "in dc9 has no effect", given=_LISTED),
        Held({"dc1": 2}, "2 replicas need more", reason="InvalidSpec", given=_LISTED),
    ],
    "repair.schedule": Applied("5 4 * * *", r"Server/.*schedule=5 4 \* \* \*"),
    "externalSeeds": [
        Applied(["192.0.2.251"], "Server/.*externalSeeds=192.0.2.251", given={"users": None}),
        Held(["192.0.2.251"], "founded the ring has the users", reason="InvalidSpec"),
    ],
    "users.grants.keyspace": Applied("app", "Server.accounts.app.grants.0.keyspace=app"),
    "users.grants.privileges": Applied(["MODIFY"], "Server.accounts.app.grants.0.privileges=MODIFY"),
}

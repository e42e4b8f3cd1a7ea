"""A case for each field of the kinds that are not clusters."""

from dataclasses import dataclass

from tests.sweep.case import Applied, Held, Refused, Unchanged

CLUSTER = {"kind": "MySQLCluster", "name": "db"}


@dataclass(frozen=True)
class Once(Refused):
    """A field of an operation, which cannot be changed.

    Of a run with it and one without, only the first `shows` this.
    """

    says: str = "an operation cannot be changed"
    shows: str = ""


def _verb(name, **fields):
    return {"switchover": None, name: fields}


OPERATION_BASE = {"cluster": CLUSTER, "switchover": {}}
_ROTATE = _verb("rotate", overlap="0s")
OPERATION = {
    "cluster.kind": Once("OpenSearchCluster", shows="OpenSearchCluster db does not exist"),
    "cluster.name": Once("other", shows="other does not exist"),
    "switchover.to": Once("db-mysql-2", shows="Succeeded: db-mysql-2 is the primary"),
    "restart": Once({}, shows="Succeeded: Every member has restarted", along={"switchover": None}),
    "replace.member": Once(
        "db-mysql-2", shows="Succeeded: db-mysql-2 has", given=_verb("replace", member="db-mysql-1")
    ),
    "recover.acceptDataLoss": Once(True, shows="Succeeded", given=_verb("recover")),
    "recover.to": Once(
        "db-mysql-2", shows="Succeeded: db-mysql-2 is", given=_verb("recover", acceptDataLoss=True)
    ),
    "promote.lossless": Once(
        True, shows="Running: Waiting until the source is read-only", given=_verb("promote")
    ),
    "promote.epoch": Once(7, shows="Failed: It was meant for epoch 7", given=_verb("promote")),
    "rotate.passwords": Once(
        True, shows="Succeeded: Renewed the passwords", given=_verb("rotate", overlap="0s", certificates=True)
    ),
    "rotate.users": Once(["app"], shows="Succeeded: Renewed the passwords of app.", given=_ROTATE),
    "rotate.certificates": Once(True, shows="Succeeded: Renewed the certificate", given=_ROTATE),
    "rotate.authority": Once(True, shows="Succeeded: Renewed the CA", given=_ROTATE),
    "rotate.overlap": Once("1h", shows="Running: The old passwords work until", given=_ROTATE),
}

# The facts of a store are those of a backup that is taken to it.
STORE_BASE = {"url": "s3://vault", "endpoint": "http://127.0.0.1:1", "credentialsSecret": "given"}
STORE = {
    "url": Applied("s3://other", "Opened.url=s3://other"),
    "endpoint": Applied("http://127.0.0.1:2", "Opened.endpoint=http://127.0.0.1:2"),
    "region": Applied("north", "Opened.region=north"),
    "credentialsSecret": Applied("another", "Opened.secret.password=third-one"),
    "claim": [
        Applied("repository", "Opened.claim=repository", along=dict.fromkeys(STORE_BASE)),
        Applied("absent", "Backup=Pending: The claim absent does not exist", along=dict.fromkeys(STORE_BASE)),
        Refused("repository", "exactly one of url and claim"),
    ],
    "encryptionSecret": [
        Applied("absent", "Backup=Pending: The Secret absent, with the store's encryption key"),
        Applied("another", "Backup=Failed: .* has no age identity"),
    ],
    "readOnly": Applied(True, "Backup=Failed: .* is readOnly"),
}

BACKUP_BASE = {"cluster": CLUSTER, "store": "vault"}
BACKUP = {
    "cluster.kind": Refused("OpenSearchCluster", "cannot be changed"),
    "cluster.name": Refused("other", "cannot be changed"),
    "store": Refused("other", "cannot be changed"),
    "deletionPolicy": Applied("Delete", "Finalizers=pilotage.dev/delete-files"),
}

# The facts of a schedule are those of its next two backups.
SCHEDULE_BASE = {"cluster": CLUSTER, "store": "vault", "schedule": "* * * * *", "retention": {"count": 1}}
_TESTING = {"restoreTest": {"timeout": "1s"}}
SCHEDULE = {
    "cluster.kind": Held("OpenSearchCluster", "OpenSearchCluster db does not exist"),
    "cluster.name": Held("other", "other does not exist"),
    "store": [
        Applied("other", "Last.store=other"),
        Held("absent", "absent does not exist", given={"schedule": "0 0 1 6 *"}),
    ],
    "schedule": [Applied("0 0 1 6 *", "Next=1970-06-01T00:00"), Held("61 * * * *", "bad minute")],
    "timeZone": [
        Applied("Asia/Tokyo", "Next=1970-05-31T15:00", given={"schedule": "0 0 1 6 *"}),
        Held("Mars/Base", "is not a zone"),
    ],
    "retention.count": Applied(2, "Kept=2"),
    "retention.maxAge": Applied("1s", "Kept=1", given={"retention": {"count": 2}}),
    "restoreTest.query": Applied("SELECT 1", "Test.fromBackup.check.query=SELECT 1", given=_TESTING),
    "restoreTest.schedule": Held("61 * * * *", "bad minute", given=_TESTING),
    "restoreTest.timeout": Applied("2s", "Tested=It did not end within 2s", given=_TESTING),
    "restoreTest.resources.limits": Applied(
        {"memory": "3Gi"}, "Test.resources.limits.memory=3Gi", given=_TESTING
    ),
    "restoreTest.resources.requests": Applied({"cpu": "3"}, "Test.resources.requests.cpu=3", given=_TESTING),
    "restoreTest.storageClassName": Applied("cheap", "Test.storage.className=cheap", given=_TESTING),
    "suspend": Held(True, "suspended"),
}

# It is the site b of the FederatedResource below.
SITE_BASE = {"kubeconfigSecret": "b", "namespaces": ["default"]}
SITE = {
    "kubeconfigSecret": [
        Applied("spare", "spare/Deployment.spec.replicas"),
        Held("absent", "absent with the key kubeconfig does not exist", reason="SiteRefused"),
    ],
    "namespaces": Held(["other"], "does not list the namespace default", reason="NamespaceNotAllowed"),
}

_WEB = {
    "replicas": 1,
    "selector": {"matchLabels": {"app": "web"}},
    "minReadySeconds": 1,
    "revisionHistoryLimit": 2,
}
FEDERATED_BASE = {
    "template": {"apiVersion": "apps/v1", "kind": "Deployment", "spec": _WEB},
    "placement": {"sites": ["a", "b"]},
}
_SELECTING = {
    "placement": {"siteSelector": {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]}}
}
_PATCHING = {
    "overrides": [{"site": "a", "patch": [{"op": "add", "path": "/spec/minReadySeconds", "value": 5}]}]
}
_COPYING = _PATCHING | {
    "overrides.patch": [{"op": "copy", "path": "/spec/minReadySeconds", "from": "/spec/replicas"}]
}
_SHARING = {"scheduling": {"totalReplicas": 6, "rebalance": True, "sites": {"*": {}, "b": {}}}}
MYSQL = {
    "apiVersion": "pilotage.dev/v1alpha1",
    "kind": "MySQLCluster",
    "spec": {"version": "8.4", "port": 3306},
}
_EXPRESSION = "placement.siteSelector.matchExpressions"
FEDERATED = {
    "template": [
        Applied(
            FEDERATED_BASE["template"] | {"spec": _WEB | {"replicas": 2}}, "b/Deployment.spec.replicas=2"
        ),
        Held({"apiVersion": "v1", "kind": "ConfigMap"}, "cannot change", reason="InvalidSpec"),
    ],
    "placement.sites": [
        Applied(["a", "c"], "c/Deployment"),
        Held(["a", "b", "x"], "no Site x", reason="UnknownSite"),
    ],
    "placement.siteSelector.matchLabels": [
        Applied({"zone": "c"}, "c/Deployment", along={"placement.sites": None}),
        Refused({"zone": "c"}, "exactly one of sites and siteSelector"),
    ],
    f"{_EXPRESSION}.key": Applied("region", "c/Deployment", given=_SELECTING),
    f"{_EXPRESSION}.operator": Applied("NotIn", "b/Deployment", given=_SELECTING),
    f"{_EXPRESSION}.values": Applied(["b"], "b/Deployment", given=_SELECTING),
    "overrides.site": [
        Applied("b", "b/Deployment.spec.minReadySeconds=5", given=_PATCHING),
        Applied("c", "-a/Deployment.spec.minReadySeconds=5", given=_PATCHING),
    ],
    "overrides.patch.op": [
        Applied("remove", "-a/Deployment.spec.minReadySeconds", given=_PATCHING),
        Held("test", "cannot test /spec/minReadySeconds", reason="OverrideRefused", given=_PATCHING),
    ],
    "overrides.patch.path": Applied("/spec/replicas", "a/Deployment.spec.replicas=5", given=_PATCHING),
    "overrides.patch.from": Applied("/spec/revisionHistoryLimit", "a/.*minReadySeconds=2", given=_COPYING),
    "overrides.patch.value": Applied(6, "a/Deployment.spec.minReadySeconds=6", given=_PATCHING),
    "scheduling.totalReplicas": Applied(8, "a/Deployment.spec.replicas=4", given=_SHARING),
    "scheduling.rebalance": Unchanged(
        False, "a/Deployment.spec.replicas=3", given=_SHARING, along={"scheduling.sites.*.weight": 2}
    ),
    "scheduling.sites.*.weight": Applied(2, "a/Deployment.spec.replicas=4", given=_SHARING),
    "scheduling.sites.*.minReplicas": Applied(5, "a/Deployment.spec.replicas=5", given=_SHARING),
    "scheduling.sites.*.maxReplicas": [
        Applied(1, "b/Deployment.spec.replicas=5", given=_SHARING),
        Refused(1, "minReplicas is above", given=_SHARING | {"scheduling.sites.*.minReplicas": 2}),
    ],
    "primarySite": [
        Applied("b", "a/MySQLCluster.spec.replicaOf.host=b", given={"template": MYSQL, "primarySite": "a"}),
        Held("b", "only a MySQLCluster has one", reason="InvalidSpec"),
    ],
}

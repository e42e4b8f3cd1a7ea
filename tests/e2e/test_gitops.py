"""Resources in the worst order, watched by the health checks of Argo CD and Flux."""

import json

import pytest

from pilotage.api import backup, federation, mysql, operation, pilot
from pilotage.kube import kinds
from pilotage.lab import s3
from tests.e2e.harness import gitops, kube
from tests.e2e.harness.backups import Vault
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import Cluster, ask

SHOP = {"kind": "MySQLCluster", "name": "shop"}
KINDS = (mysql.KIND, operation.KIND, backup.STORE, backup.BACKUP, backup.SCHEDULE, federation.RESOURCE)


class Sync:
    """Applies one object at a time. No check may ever call anything failed, since that would end a sync."""

    def __init__(self, namespace):
        self.namespace = namespace

    def apply(self, kind, name, **fields):
        body = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}, **fields}
        words = ("-n", self.namespace, "apply", "--server-side", "-f-", "-ojson")
        return json.loads(kube.kubectl(*words, stdin=json.dumps(body)).stdout)

    def look(self):
        found = [body for kind in KINDS for body in kube.items(kind, self.namespace)]
        found += filter(None, [kube.get(federation.SITE, "", self.namespace)])
        for body in found:
            assert gitops.health(body) != "Degraded", body
        return {body["metadata"]["name"]: gitops.argo(body) for body in found}

    def waits(self, name, words):
        def reached():
            health, message = self.look()[name]
            return health == "Progressing" and words in message

        until(reached, lambda: f"{name} to wait for {words!r}: {self.look()}", every=0.5)

    def settles(self):
        until(lambda: {health for health, _ in self.look().values()} == {"Healthy"}, self.look, 400, every=1)


@pytest.mark.long
def test_a_cluster_and_its_backups_apply_in_any_order(namespace):
    sync, shop, vault = Sync(namespace), Cluster(namespace), Vault()
    small = {"version": "8.4", "replicas": 1, "storage": {"size": "1Gi"}}
    sync.apply(mysql.KIND, "copy", spec=small | {"fromBackup": {"name": "first"}})
    sync.waits("copy", "first")
    sync.apply(backup.BACKUP, "first", spec={"cluster": SHOP, "store": "vault"})
    sync.apply(backup.SCHEDULE, "yearly", spec={"cluster": SHOP, "store": "vault", "schedule": "0 2 29 2 *"})
    sync.apply(operation.KIND, "again", spec={"cluster": SHOP, "restart": {}})
    for name in ("first", "yearly", "again"):
        sync.waits(name, "shop")

    app = {
        "name": "app",
        "passwordSecret": {"name": "chosen"},
        "grants": [{"database": "shop", "privileges": ["ALL"]}],
    }
    shop.apply(replicas=1, users=[app], binlogArchive={"store": "vault"})
    sync.waits("shop", "chosen")
    sync.apply(kinds.SECRET, "chosen", stringData={"password": "given-last"})
    sync.waits("first", "vault")
    sync.apply(backup.STORE, "vault", spec=vault.spec)
    sync.waits("first", s3.SECRET)
    sync.apply(kinds.SECRET, s3.SECRET, data=kube.get(kinds.SECRET, "default", s3.SECRET)["data"])
    sync.settles()

    assert shop.login().password == "given-last"
    with Cluster(namespace, "copy").connect("copy-mysql-0") as connection:
        assert ("shop",) in ask(connection, "SHOW DATABASES")
    assert {gitops.health(body) for body in kube.items(pilot.KIND, namespace)} == {"Healthy"}

    # The answer to an edit still has the status of the spec before it.
    for kind, name, change, word in (
        (backup.SCHEDULE, "yearly", {"schedule": "0 3 29 2 *"}, "Healthy"),
        (backup.SCHEDULE, "yearly", {"suspend": True}, "Suspended"),
        (mysql.KIND, "shop", {"version": "8.0"}, "Degraded"),
        (mysql.KIND, "copy", {"paused": True}, "Suspended"),
    ):
        assert gitops.health(kube.patch(kind, namespace, name, {"spec": change})) == "Progressing"
        until(
            lambda k=kind, n=name, w=word: gitops.health(kube.get(k, namespace, n)) == w,
            f"{name} to be {word}",
        )


def test_a_federated_resource_applies_before_its_site_and_a_site_before_its_secret(namespace):
    sync, site = Sync(namespace), namespace
    template = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"colour": "blue"}}
    sync.apply(federation.RESOURCE, "paint", spec={"template": template, "placement": {"sites": [site]}})
    try:
        sync.waits("paint", site)
        fresh = sync.apply(
            federation.SITE, site, spec={"kubeconfigSecret": f"site-{site}", "namespaces": [namespace]}
        )
        assert gitops.health(fresh) == "Progressing"
        sync.waits(site, f"site-{site}")
        kube.pilotage("site", "join", site, "--site-context", "site1", "--namespaces", namespace)
        sync.settles()
        assert kube.get(kinds.CONFIG_MAP, namespace, "paint")["data"] == {"colour": "blue"}
        kube.kubectl("-n", namespace, "delete", "federatedresource/paint")
    finally:
        kube.pilotage("site", "leave", site, "--abandon", "--site-context", "site1", check=False)

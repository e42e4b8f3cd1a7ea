"""The example cluster as its users meet it."""

import dataclasses
import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pymysql
import pytest

from pilotage.api import mysql, pilot
from pilotage.cluster.observe.caches import SUPPORTING
from pilotage.cluster.security import pki
from pilotage.engines.mysql import names
from pilotage.kube import kinds, secrets
from pilotage.lab import unusual
from tests.e2e.harness import faults, kube
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import Cluster, ask

APP = {"name": "app", "grants": [{"database": "shop", "privileges": ["ALL"]}]}


def put_secret(cluster, name, **values):
    body = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": secrets.data(values)}
    cluster.kubectl("apply", "-f-", stdin=json.dumps(body))


def refusal(login):
    try:
        login.connect().close()
    except pymysql.MySQLError as error:
        return error.args[0]
    return None


def test_an_application_needs_only_its_secret(shop):
    shop.kubectl("wait", "mysqlcluster/shop", "--for=condition=Healthy", "--timeout=60s")
    with shop.login().connect() as connection:
        ask(connection, "CREATE TABLE greeting (id INT PRIMARY KEY, text TEXT)")
        ask(connection, "INSERT INTO greeting VALUES (1, 'ahoy ⚓')")
        assert ask(connection, "SELECT @@hostname, @@max_connections, @@slow_query_log") == [
            (shop.primary, 300, 1)
        ]
    readers = dataclasses.replace(shop.login(), host=f"shop-mysql-replicas.{shop.namespace}.svc")
    shop.assert_members_agree()
    kube.until(lambda: shop.routed("-replicas"), "kube-proxy to route the read Service", 5)
    with readers.connect() as connection:
        assert ask(connection, "SELECT text, @@super_read_only FROM greeting") == [("ahoy ⚓", 1)]
    assert shop.get(kinds.SERVICE, "shop-mysql-primary")["spec"]["selector"] == {
        "statefulset.kubernetes.io/pod-name": shop.primary
    }
    assert len({shop.node(name) for name in shop.record.voters}) == 3


def test_a_client_verifies_the_full_name_under_the_clusters_own_domain(shop):
    full = f"shop-mysql-primary.{shop.namespace}.svc.{unusual.domain()}"
    with dataclasses.replace(shop.login(), host=full).connect() as connection:
        assert ask(connection, "SELECT @@hostname") == [(shop.primary,)]
    [address] = shop.get(kinds.SERVICE, "shop-mysql-primary")["spec"]["clusterIPs"]
    with pytest.raises(pymysql.MySQLError, match="mismatch"):
        dataclasses.replace(shop.login(), host=address).connect()


def test_only_the_operator_carries_its_name(shop):
    pods = kube.items(kinds.POD, "", "app.kubernetes.io/name=pilotage")
    assert [pod["metadata"]["namespace"] for pod in pods] == [kube.OPERATOR]


def test_a_pilot_reaches_only_its_own_objects(shop):
    def may(*words):
        account = f"--as=system:serviceaccount:{shop.namespace}:shop-mysql"
        return shop.kubectl("auth", "can-i", account, *words, check=False).stdout.strip() == "yes"

    assert may("patch", "lease/shop-mysql")
    assert not may("get", "secret/shop-mysql-identity")
    assert not may("list", "secrets")
    assert not may("patch", "pilots/shop-mysql-0")


@pytest.mark.long
def test_a_deleted_replica_comes_back_and_catches_up(shop):
    name, epoch = shop.replicas[0], shop.record.epoch
    old = shop.pod_uids()[name]
    with shop.ledger(), faults.delete_pod(shop, name):
        until(lambda: shop.pod_uids().get(name, old) != old, "a new pod")
        shop.wait_healthy()
    assert shop.record.epoch == epoch


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (kinds.SERVICE, "shop-mysql-primary"),
        (kinds.SERVICE, "shop-mysql"),
        (kinds.CONFIG_MAP, "shop-mysql"),
        (kinds.ROLE, "shop-mysql"),
        (kinds.BUDGET, "shop-mysql"),
        (kinds.SECRET, "shop-mysql-user-app"),
        (kinds.SECRET, "shop-mysql-tls"),
        (pilot.KIND, "shop-mysql-1"),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_deleted_object_is_put_back(shop, kind, name):
    old, pods = shop.get(kind, name)["metadata"]["uid"], shop.pod_uids()
    kube.delete(kind, shop.namespace, name)
    until(lambda: (new := shop.get(kind, name)) and new["metadata"]["uid"] != old, f"a new {name}")

    def serves():
        try:
            return refusal(shop.login()) is None
        except OSError:
            return False

    until(serves, "the application to log in")
    assert shop.wait_healthy().pod_uids() == pods


def test_names_and_passwords_stay_text(shop):
    user, database, password = "o'Brien `é` 100%", "sh`op'; -- 50%_ü", "p'a\"s\\s`%s\nwört 🔑\n"
    put_secret(shop, "given", password=password)
    grants = [{"database": database, "privileges": ["all privileges"]}]
    odd = {
        "name": user,
        "secretName": "shop-mysql-odd",
        "passwordSecret": {"name": "given"},
        "grants": grants,
    }
    lookalike = database.replace("%_", "xy")
    shop.change(
        users=[APP, odd], databases=[{"name": name} for name in ("shop", database, lookalike)]
    ).wait_healthy()
    login = shop.login("odd")
    assert (login.username, login.password, login.database) == (user, password, database)
    with login.connect() as connection:
        ask(connection, "CREATE TABLE t (id INT PRIMARY KEY)")
        assert {name for (name,) in ask(connection, "SHOW DATABASES")} & {database, lookalike} == {database}
    assert shop.pilotage("connect", "shop", "--user", user, "--", "-Ne", "SHOW TABLES").stdout == "t\n"

    put_secret(shop, "given", password="second-password")
    until(lambda: refusal(dataclasses.replace(login, password="second-password")) is None, "the new password")
    assert refusal(login) == 1045
    shop.change(
        users=[APP, odd | {"grants": [{"database": database, "privileges": ["SELECT"]}]}]
    ).wait_healthy()
    with shop.login("odd").connect() as connection, pytest.raises(pymysql.OperationalError, match="denied"):
        ask(connection, "INSERT INTO t VALUES (1)")

    login = shop.login("odd")
    shop.change(users=[APP], databases=[{"name": "shop"}]).wait_healthy()
    assert refusal(login)  # With which error varies: MySQL answers an unknown user from a random plugin.
    assert not shop.query(shop.primary, "SELECT 1 FROM mysql.user WHERE User = %s", user)
    assert not shop.get(kinds.SECRET, "shop-mysql-odd")
    assert (database,) in shop.query(shop.primary, "SHOW DATABASES")

    public = shop.kubectl("get", "pilotage,events,configmaps,pods,leases", "-oyaml").stdout
    public += "".join(map(shop.log, shop.record.voters)) + kube.logs(
        kube.OPERATOR, kube.operator_pods()[0]["metadata"]["name"]
    )
    for secret in ("wört", "second-password", shop.login().password, shop.login("admin").password, "aA1-"):
        assert secret not in public
        assert secret.encode() not in Path(f"/proc/{shop.mysqld(shop.primary)}/cmdline").read_bytes()


def test_a_missing_password_is_named_and_holds_up_no_other_user(shop):
    late = {"name": "late", "passwordSecret": {"name": "absent"}}
    shop.change(users=[APP, late, {"name": "prompt"}])
    assert "absent does not exist" in shop.wait_for("SecretUnusable")
    until(lambda: refusal(shop.login("user-prompt")) is None, "the other user")
    shop.change(users=[APP]).wait_healthy()


def test_tls_can_be_required_and_be_the_users_own(shop):
    now, pods, host = datetime.now(UTC), shop.pod_uids(), shop.login().host
    authority = pki.authority("theirs", now)
    theirs = pki.issue(authority, [host], now)
    put_secret(
        shop,
        "theirs",
        **{"tls.crt": theirs.certificate, "tls.key": theirs.key, "ca.crt": authority.certificate},
    )
    shop.change(tls={"serverSecret": "theirs", "required": True}).wait_healthy()
    login = shop.login()
    assert login.authority == authority.certificate.decode()
    assert refusal(login) is None
    # As from a public authority, with no root beside it.
    theirs = pki.issue(public := pki.authority("public", now), [host], now)
    put_secret(shop, "public", **{"tls.crt": theirs.certificate, "tls.key": theirs.key})
    shop.change(tls={"serverSecret": "public"}).wait_for("Converged")
    assert refusal(dataclasses.replace(login, authority=public.certificate.decode())) is None
    with pytest.raises(pymysql.OperationalError, match="insecure transport"):
        pymysql.connect(host=host, user="app", password=login.password, ssl_disabled=True)
    shop.change(tls={"serverSecret": None, "required": None, "extraNames": ["db.example.com"]}).wait_healthy()
    address = shop.get(kinds.SERVICE, "shop-mysql-primary")["spec"]["clusterIP"]
    dataclasses.replace(shop.login(), host="db.example.com").connect(address=address).close()
    assert shop.change(tls=None).wait_healthy().pod_uids() == pods


def test_a_setting_that_pilotage_owns_is_refused_while_the_cluster_serves(shop):
    with shop.ledger() as ledger:
        shop.change(config={"loose-sync-binlog": 0})
        assert "Pilotage owns loose-sync-binlog" in shop.wait_for("InvalidSpec")
        assert shop.condition("Ready")["status"] == "True"
        shop.change(config={"loose-sync-binlog": None})
    assert not ledger.errors


def test_temporary_files_are_on_the_members_volume(shop):
    name = shop.primary
    held = [str(link.readlink()) for link in Path(f"/proc/{shop.mysqld(name)}/fd").iterdir() if link.exists()]
    assert shop.variable(name, "tmpdir") == f"{names.DATA}/tmp"
    assert any(file.startswith(f"{names.DATA}/tmp/") for file in held)


def test_a_paused_cluster_is_left_alone(shop):
    shop.change(paused=True).wait_for("Paused")
    kube.delete(kinds.CONFIG_MAP, shop.namespace, "shop-mysql")
    epoch = shop.record.epoch
    with faults.crash(shop, shop.primary):
        shop.wait_for_election(epoch)
    assert not shop.get(kinds.CONFIG_MAP, "shop-mysql")
    assert shop.change(paused=False).wait_healthy().get(kinds.CONFIG_MAP, "shop-mysql")


@pytest.mark.long
def test_a_strangers_service_is_left_alone_and_reported(shop):
    shop.kubectl("create", "service", "clusterip", "other-mysql-primary", "--tcp=80")
    before = shop.get(kinds.SERVICE, "other-mysql-primary")
    other = Cluster(shop.namespace, "other").apply(replicas=1, deletionPolicy="Delete")
    assert "Service other-mysql-primary" in other.wait_for("NameClash")
    until(
        lambda: (
            other.get(pilot.KIND, "other-mysql-0") and other.pilot("other-mysql-0").get("state") == "Unrouted"
        ),
        "the pilot",
    )
    assert shop.get(kinds.SERVICE, "other-mysql-primary") == before
    kube.delete(kinds.SERVICE, shop.namespace, "other-mysql-primary")
    other.wait_healthy().kubectl("delete", "mysqlcluster/other")


def test_an_undecodable_object_stops_no_other_cluster(shop):
    broken = Cluster(shop.namespace, "broken").apply(resources={"limits": {"memory": ["1Gi"]}})
    assert "resources.limits" in broken.wait_for("InvalidSpec")
    shop.change(config={"max_connections": 301}).wait_healthy()
    shop.change(config={"max_connections": 300}).wait_healthy()
    kube.delete(mysql.KIND, shop.namespace, "broken")


@pytest.mark.long
def test_a_converged_cluster_causes_no_write_for_a_minute(shop):
    watched = (*SUPPORTING, kinds.POD, kinds.CLAIM, kinds.EVENT, pilot.KIND, mysql.KIND)

    def versions():
        return {
            (kind.name, body["metadata"]["name"]): body["metadata"]["resourceVersion"]
            for kind in watched
            for body in kube.items(kind, shop.namespace)
        }

    def requests():
        """Count the API server's writes, where even one that changes nothing shows.

        Leases are left out, since the nodes and the leader renew theirs.
        """
        plurals = "|".join(kind.plural for kind in watched if kind not in (kinds.LEASE, kinds.EVENT))
        writes = 'verb="(POST|PUT|PATCH|APPLY|DELETE)"'
        pattern = rf'^apiserver_request_total{{.*resource="({plurals})"(?!.*"token").*{writes}.* (\d+)$'
        return sum(int(match[2]) for match in re.findall(pattern, kube.http().get("/metrics").text, re.M))

    until(kube.no_namespace_ending, "other clusters to go")
    with shop.ledger(pause=0.1):
        seen = []
        until(
            lambda: seen.append((versions(), requests())) or seen[-4:] == seen[-1:] * 4,
            "earlier tests to end",
            every=2,
        )
        before, count = seen[-1]
        kube.throughout(
            60,
            lambda: shop.resource["metadata"]["resourceVersion"] == before["MySQLCluster", "shop"],
            "no write",
        )
        assert versions() == before
        assert requests() == count > 0

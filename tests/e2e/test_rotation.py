"""Certificates, the CA and passwords are renewed under a client that writes, and reads its Secret when it connects."""

import contextlib
import dataclasses
import json
import socket
import ssl
import subprocess
from datetime import UTC, datetime, timedelta

import pymysql
import pytest
from cryptography import x509

from pilotage.api import operation, pilot, pod, times
from pilotage.cluster.security import identity, pki
from pilotage.kube import kinds, secrets
from tests.e2e.harness import cassandra, faults, kube, mysql, search
from tests.e2e.harness.kube import until

LIFE = timedelta(minutes=3)
SHORT = {"duration": "3m"}


class Rereading:
    """The login of an application that has its Secret mounted."""

    def __init__(self, read):
        self._read = read

    def __getattr__(self, name):
        return getattr(self._read(), name)


@contextlib.contextmanager
def ledger(cluster):
    plain = cluster.login
    cluster.login = lambda *secret: Rereading(lambda: plain(*secret))
    try:
        with contextlib.ExitStack() as stack:
            found = stack.enter_context(cluster.ledger())
            cluster.login = plain
            yield found
    finally:
        cluster.login = plain


def values(cluster, suffix):
    return secrets.values(cluster.get(kinds.SECRET, f"{cluster.base}-{suffix}"))


def admits(cluster, login, name):
    try:
        with login.connect(address=cluster.address(name)) as connection:
            if isinstance(cluster, search.Search):
                connection.ask("GET", "/")
    except (*getattr(cluster, "failures", ()), pymysql.MySQLError, OSError):
        return False
    return True


def everywhere(cluster, login, wanted=True):
    """Wait until every member admits a login, or refuses it. A server may remember one for a few seconds."""
    for name in cluster.pods():
        until(lambda name=name: admits(cluster, login, name) == wanted, f"{name} to answer {wanted}", 30)


def lets_in(cluster, name, port, tls, folder):
    """Whether a member's internal port takes this certificate. It may refuse only after the handshake."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    (folder / "member.pem").write_bytes(tls["tls.key"] + tls["tls.crt"])
    context.load_cert_chain(folder / "member.pem")
    try:
        with context.wrap_socket(socket.create_connection((cluster.address(name), port), 20)) as link:
            link.settimeout(3)
            return bool(link.recv(1))
    except TimeoutError:
        return True
    except OSError:
        return False


def rotate_the_authority(cluster, port, folder):
    before, old = cluster.login("admin"), values(cluster, "tls")
    command = subprocess.Popen(
        ["pilotage", "-n", cluster.namespace, "rotate", cluster.name, "--ca", "--overlap=10s"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    both = until(lambda: (now := cluster.login("admin")).authority != before.authority and now, "both CAs")
    assert len(x509.load_pem_x509_certificates(both.authority.encode())) == 2
    said = command.communicate(timeout=400)[0]
    assert command.returncode == 0, said
    assert "have clients read ca.crt again" in said
    after, new = cluster.login("admin"), values(cluster, "tls")
    assert len(x509.load_pem_x509_certificates(after.authority.encode())) == 1
    everywhere(cluster, both)
    everywhere(cluster, after)
    everywhere(cluster, before, False)
    assert datetime.now(UTC) < pki.expires(old["tls.crt"]), "the old certificate would be refused for its age"
    for name in cluster.pods():
        assert [lets_in(cluster, name, port, certificate, folder) for certificate in (new, old)] == [
            True,
            False,
        ]
    assert values(cluster, "identity").keys() == {"format", "clusterID", "ca.crt", "ca.key"}


def rotate_the_passwords(cluster):
    before = cluster.login("admin")
    assert "Succeeded" in cluster.pilotage("rotate", cluster.name, "--overlap=5s").stdout
    after = cluster.login("admin")
    assert after.password != before.password
    assert after.password in values(cluster, "admin")["uri"].decode()
    everywhere(cluster, after)
    everywhere(cluster, dataclasses.replace(after, password=before.password), False)


def outlive_a_certificate(cluster):
    """Wait until the certificate has expired, and log in. A server that had not loaded the next one would fail."""
    end = times.parse(cluster.status["tls"]["expires"])
    assert end <= datetime.now(UTC) + LIFE
    until(lambda: datetime.now(UTC) > end, "the certificate to expire", LIFE.total_seconds() + 10, every=1)
    everywhere(cluster, cluster.login("admin"))


def runs(cluster):
    return {name: (uid, cluster.server_process(name)) for name, uid in cluster.pod_uids().items()}


def test_mysql_rotates_its_ca_and_passwords_and_fails_no_write(shop, tmp_path):
    before, epoch = runs(shop), shop.record.epoch
    with ledger(shop) as written:
        rotate_the_authority(shop, pod.PEER_PORT, tmp_path)
        old = shop.login()
        shop.kubectl(
            "create",
            "-f-",
            stdin=shop.pilotage("rotate", "shop", "--user=app", "--overlap=8s", "--print").stdout,
        )
        until(
            lambda: "old passwords work until" in shop.condition("Healthy").get("message", ""), "the overlap"
        )
        assert [admits(shop, login, shop.primary) for login in (old, shop.login())] == [True, True]
        everywhere(shop, old, False)
        rotate_the_passwords(shop)
        assert (runs(shop), shop.record.epoch, written.errors) == (before, epoch, {})
        shop.pilotage("switchover", "shop")  # Which takes new links between the members.
    refused = shop.pilotage("rotate", "shop", "--user=nobody", check=False)
    assert (refused.returncode, "has no user 'nobody'" in refused.stderr) == (1, True)


@pytest.mark.long
def test_mysql_takes_no_password_ahead_of_its_orders(shop):
    old, primary = shop.login(), shop.primary
    shop.change(paused=True).wait_for("Paused")
    try:
        newer = {"data": secrets.data({"password": "Pw1-ahead-of-its-orders"})}
        kube.patch(kinds.SECRET, shop.namespace, "shop-mysql-user-app", newer)
        # Orders for a change of the Secret that came between the two.
        orders = shop.get(pilot.KIND, primary)["spec"]["orders"]
        next(account for account in orders["accounts"] if account["name"] == "app")["secret"]["revision"] = (
            "1"
        )
        kube.patch(pilot.KIND, shop.namespace, primary, {"spec": {"orders": orders}})
        given = shop.get(pilot.KIND, primary)["metadata"]["generation"]
        until(lambda: shop.pilot(primary)["observedGeneration"] == given, "the orders to be carried out")
        assert [admits(shop, login, primary) for login in (old, shop.login())] == [True, False]
    finally:
        shop.change(paused=None).wait_healthy()
    everywhere(shop, shop.login())
    everywhere(shop, old, False)


@pytest.mark.long
def test_mysql_outlives_its_certificates_even_under_a_spec_that_is_refused(namespace):
    shop = mysql.Cluster(namespace).apply(tls=SHORT).wait_healthy()
    before = runs(shop)
    with ledger(shop) as written:
        outlive_a_certificate(shop)
        shop.change(config={"server_id": 1}).wait_for("InvalidSpec")
        outlive_a_certificate(shop)
        shop.change(config=None).wait_healthy()
        old = values(shop, "tls")
        shop.pilotage("rotate", "shop", "--certificates")
        assert values(shop, "tls")["tls.key"] != old["tls.key"]
        assert (runs(shop), written.errors) == (before, {})
        record = shop.record
        with faults.crash(shop, record.primary):
            shop.wait_for_election(record.epoch)


def trust():
    return secrets.data(
        identity.new_authority("shared") | {identity.SEED: pki.authority("x", datetime.now(UTC)).key}
    )


@pytest.mark.long
def test_clusters_that_share_their_trust_rotate_it_together(namespace):
    def share():
        body = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "shared"}, "data": trust()}
        kube.kubectl("-n", namespace, "apply", "--server-side", "-f-", stdin=json.dumps(body))

    share()
    grants = [{"database": "*", "privileges": ["REPLICATION SLAVE", "REPLICATION CLIENT", "BACKUP_ADMIN"]}]
    common = {"replicas": 1, "trustSecret": "shared", "users": [{"name": "link", "grants": grants}]}
    source = mysql.Cluster(namespace, "east").apply(**common).wait_healthy()
    link = {"credentialsSecret": "west-mysql-user-link", "caSecret": "west-mysql-user-link"}
    follower = mysql.Cluster(namespace, "west")
    follower.apply(**common, replicaOf={"host": f"east-mysql-primary.{namespace}.svc"} | link)
    until(lambda: follower.condition("Healthy").get("status") == "True", "the follower", 200)
    assert "first put a new ca.crt" in source.pilotage("rotate", "east", "--ca", check=False).stderr
    before = source.login("admin")
    share()
    for cluster in (source, follower):
        asked = cluster.pilotage(
            "rotate", cluster.name, "--ca", "--passwords", "--overlap=20s", "--print"
        ).stdout
        cluster.kubectl("create", "-f-", stdin=asked)

    def phases():
        return sorted(
            body.get("status", {}).get("phase", "") for body in kube.items(operation.KIND, namespace)
        )

    until(lambda: phases() == ["Failed", "Succeeded", "Succeeded"], phases, 200)
    after = source.login("admin")
    assert (after.password, after.authority) == (
        follower.login("admin").password,
        follower.login("admin").authority,
    )
    assert (after.password != before.password, after.authority != before.authority) == (True, True)
    # Only the receiver links anew: the pilot's own session with the source lives on.
    [(dump,)] = source.query(
        source.primary, "SELECT id FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'"
    )
    source.query(source.primary, f"KILL {dump}")
    source.query(source.primary, "CREATE DATABASE later")
    until(lambda: follower.query(follower.primary, "SHOW DATABASES LIKE 'later'"), "the follower to catch up")


@pytest.mark.long
@pytest.mark.parametrize(
    ("kind", "pools", "port"),
    [
        (search.Elasticsearch, [search.pool("all", 2, search.EVERY_ROLE)], 9300),
        (search.OpenSearch, [search.pool("all", 2, search.EVERY_ROLE)], 9300),
        (cassandra.Cassandra, [cassandra.pool("a", 2)], 7000),
    ],
    ids=["elasticsearch", "opensearch", "cassandra"],
)
def test_pooled_engines_rotate_everything(namespace, tmp_path, kind, pools, port):
    cluster = kind(namespace).apply(nodePools=pools).wait_healthy()
    before = runs(cluster)
    with ledger(cluster) as written:
        rotate_the_authority(cluster, port, tmp_path)
        cluster.change(tls=SHORT).wait_healthy()
        assert not written.errors
        rotate_the_passwords(cluster)
        written.wait_for_writes()
        written.errors.clear()  # These servers have one password for a user, so the client had to read it again.
        outlive_a_certificate(cluster)
        assert (runs(cluster), written.errors) == (before, {})
    cluster.kill_pilot(
        min(cluster.pods())
    )  # It comes back over new links, and with only what the Secrets hold.
    cluster.wait_healthy()
    rotate_the_passwords(cluster)

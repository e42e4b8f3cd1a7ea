"""Metrics, alerts, the dashboard's queries and logs, with a real Prometheus."""

import dataclasses
import json
import re
import ssl
from pathlib import Path

import pytest
from cryptography import x509

from pilotage.api.federation import RESOURCE, SITE
from pilotage.api.schema import API_VERSION
from pilotage.kube import kinds, secrets
from pilotage.lab import tools
from tests.e2e.harness import backups, cassandra, faults, kube, search
from tests.e2e.harness import prometheus as harness
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import Cluster, ask
from tests.e2e.harness.prometheus import samples, scrape

MANUAL = (Path(__file__).parents[2] / "docs/monitoring.md").read_text()
# What only some clusters have: the rows of the dashboard, and the metrics.
PARTS = {
    "MySQL": "pilotage_mysql_",
    "Elasticsearch and OpenSearch": "pilotage_search_",
    "Cassandra": "pilotage_cassandra_",
    "JVM": "pilotage_jvm_",
    "Backups": r"pilotage_\w*backup",
    "Federation": "pilotage_(site|federated)_",
}
MOVER = [{"database": "*", "privileges": ["REPLICATION SLAVE", "REPLICATION CLIENT", "BACKUP_ADMIN"]}]


@pytest.fixture
def prometheus(namespace, tmp_path):
    with harness.running(tmp_path, namespace) as server:
        yield server


def assert_all_is_shown(prometheus, clusters, *parts, but=(), meanwhile=lambda: None):
    """Each query of the dashboard has data for one of the clusters, and each metric of an alert exists."""
    namespace, absent = clusters[0].namespace, PARTS.keys() - set(parts)
    engine = next(iter(clusters[0].pods().values()))["metadata"]["labels"]["pilotage.dev/engine"]
    queries = [query for row, _, query in harness.dashboard_queries() if row not in absent]
    named = {name for rule in harness.alerts().values() for name in harness.names(rule["expr"])}
    wanted = {
        *queries,
        *(
            name + '{namespace=~"$namespace|pilotage-system"}'
            for name in named
            if not any(re.match(PARTS[part], name) for part in absent)
        ),
    }
    wanted = {expression for expression in wanted if not any(word in expression for word in but)}

    def answered(query, cluster):
        values = {
            "namespace": namespace,
            "engine": engine,
            "db_cluster": cluster.name,
            "__rate_interval": "5m",
        }
        return prometheus.ask(re.sub(r"\$(\w+)", lambda found: values[found[1]], query))

    def shown():
        # A quantile has no value unless a reconciliation falls between two scrapes, and a cluster can be
        # at rest before the first.
        clusters[0].touch()
        meanwhile()
        wanted.difference_update(
            [query for query in wanted if any(answered(query, cluster) for cluster in clusters)]
        )
        return not wanted

    print(f"{len(wanted)} queries for {engine}")
    until(shown, lambda: f"data for {sorted(wanted)}", 90, every=2)
    assert [rule["name"] for rule in prometheus.rules() if rule["health"] != "ok"] == []
    pods = [*kube.operator_pods(), *(pod for cluster in clusters for pod in cluster.pods().values())]
    for text in (scrape(pod["status"]["podIP"]) for pod in pods):
        kube.run(tools.prometheus() / "promtool", "check", "metrics", stdin=text)
        assert [
            name for name in re.findall(r"# TYPE (pilotage_\w+)", text) if f"`{name}`" not in MANUAL
        ] == []


def pilot_log(namespace, pod):
    """The JSON lines, and the others."""
    lines = kube.logs(namespace, pod).splitlines()
    own = [line for line in lines if line.startswith('{"time":')]
    return list(map(json.loads, own)), [line for line in lines if line not in own]


def test_mysql_is_scraped_and_a_hung_server_leaves_its_figures_out(namespace, prometheus):
    shop = Cluster(namespace).apply(replicas=1).wait_healthy()
    assert_all_is_shown(prometheus, [shop], "MySQL", but=("_lag_", "_source_", "_archive_"))
    name, address = shop.primary, shop.address(shop.primary)
    issued = secrets.values(shop.get(kinds.SECRET, f"{shop.base}-tls"))["server.crt"]
    expiry = x509.load_pem_x509_certificate(issued).not_valid_after_utc.timestamp()
    well = {
        "pilotage_member_role primary": 1,
        "pilotage_server_up": 1,
        "pilotage_server_starts_total": 1,
        "pilotage_mysql_max_connections": 300,
        "pilotage_server_certificate_expiry_timestamp_seconds": expiry,
        "pilotage_mysql_election_duration_seconds_count start": 1,
    }
    found = samples(scrape(address))
    assert {key: found.get(key) for key in well} == well
    print(f"The pilot has {found['process_resident_memory_bytes'] / 2**20:.1f} MiB")
    assert (
        prometheus.value(f'pilotage_cluster_certificate_expiry_timestamp_seconds{{namespace="{namespace}"}}')
        == expiry
    )

    with faults.freeze(shop, name):
        hung = until(
            lambda: "pilotage_mysql_writable" not in (now := samples(scrape(address))) and now, "doubt"
        )
    assert (hung["pilotage_server_up"], "pilotage_volume_size_bytes" in hung) == (0, True)
    assert "pilotage_mysql_connections" not in hung
    until(lambda: samples(scrape(address))["pilotage_server_up"], "an answer")

    own, servers = pilot_log(namespace, name)
    assert {(entry["namespace"], entry["cluster"], entry["pod"]) for entry in own} == {
        (namespace, "shop", name)
    }
    assert any(re.match(r"\d{4}-\S+ 0 \[System\] .*ready for connections", line) for line in servers)
    logs = [pilot_log(kube.OPERATOR, pod["metadata"]["name"]) for pod in kube.operator_pods()]
    assert [line for _, others in logs for line in others] == []
    ours = [entry for lines, _ in logs for entry in lines if entry.get("namespace") == namespace]
    assert ours and all(entry["cluster"] == "shop" and entry["pass"] for entry in ours)


@pytest.fixture
def unreachable_site(namespace):
    """Provide a site that cannot be reached, with a resource that is placed on it."""
    placed = {"template": {"apiVersion": "v1", "kind": "ConfigMap"}, "placement": {"sites": [namespace]}}
    specs = {SITE: {"kubeconfigSecret": "none", "namespaces": [namespace]}, RESOURCE: placed}
    try:
        for kind, spec in specs.items():
            body = {
                "apiVersion": API_VERSION,
                "kind": kind.name,
                "metadata": {"name": namespace},
                "spec": spec,
            }
            kube.kubectl("-n", namespace, "apply", "-f-", stdin=json.dumps(body))
        yield namespace
    finally:
        for kind in (RESOURCE, SITE):
            kube.delete(kind, namespace, namespace)


@pytest.mark.long
def test_lags_and_elections_are_measured_and_an_alert_fires_when_the_quorum_is_lost(
    namespace, prometheus, unreachable_site
):
    vault, shop = backups.Vault().open_in(namespace), Cluster(namespace)
    shop.apply(binlogArchive={"store": vault.name}, users=[{"name": "mover", "grants": MOVER}]).wait_healthy()
    secret = f"{shop.base}-user-mover"
    source = {"host": f"{shop.base}-primary", "credentialsSecret": secret, "caSecret": secret}
    copy = Cluster(namespace, "copy").apply(replicas=1, replicaOf=source)
    schedule = {
        "cluster": {"kind": "MySQLCluster", "name": "shop"},
        "store": vault.name,
        "schedule": "0 0 1 1 *",
        "restoreTest": {},
    }
    backups.apply(namespace, "BackupSchedule", "yearly", spec=schedule)
    assert vault.restore_test(shop, "first", "yearly")["phase"] == "Passed"
    vault.begin(copy, "never", store="missing")
    until(lambda: copy.condition("Healthy").get("status") == "True", lambda: copy.condition("Healthy"), 300)
    assert_all_is_shown(prometheus, [shop, copy], "MySQL", "Backups", "Federation")
    assert prometheus.value(f'pilotage_site_ready{{site="{unreachable_site}"}}') == 0

    slow = shop.replicas[0]
    lags = [f'pilotage_mysql_replication_lag_seconds{{pod="{slow}"}}', "pilotage_mysql_source_lag_seconds"]
    shop.query(shop.primary, "CREATE TABLE shop.t (id INT PRIMARY KEY)")
    until(lambda: shop.query(slow, "SHOW TABLES FROM shop"), "the table")
    # A follower has its source's accounts.
    admin = dataclasses.replace(copy.login("admin"), password=shop.login("admin").password)
    with shop.connect(slow) as replica, admin.connect(address=copy.address(copy.primary)) as other:
        until(lambda: ask(other, "SHOW TABLES FROM shop"), "the table")
        for connection in (replica, other):
            ask(connection, "LOCK TABLES shop.t READ")
        shop.query(shop.primary, "INSERT INTO shop.t VALUES (1)")
        until(lambda: all((prometheus.value(lag) or 0) >= 8 for lag in lags), "both to lag", 40)
        print("Lags:", *map(prometheus.value, lags))
        assert all(prometheus.value(lag) < 25 for lag in lags)
        assert prometheus.value(f'pilotage_mysql_replication_lag_transactions{{pod="{slow}"}}') == 1
    until(lambda: all(prometheus.value(lag) == 0 for lag in lags), "both to catch up")
    copy.kubectl("delete", "mysqlcluster", "copy")

    def won(kind):
        return prometheus.value(f'sum(pilotage_mysql_election_duration_seconds_count{{kind="{kind}"}})')

    with faults.crash(shop, shop.primary):
        until(lambda: won("failover") == 1, "a failover")
    shop.wait_healthy().pilotage("switchover", "shop")
    until(lambda: won("switchover") == 1, "a switchover")
    phases = prometheus.ask("pilotage_mysql_election_phase_duration_seconds_sum > 0")
    print(
        "Phases:",
        [(series["metric"]["pod"], series["metric"]["phase"], series["value"][1]) for series in phases],
    )
    assert {"vote", "promote", "open"} <= {series["metric"]["phase"] for series in phases}
    assert won("failover") == 1

    alert = "PilotageMySQLNoPrimary"
    until(lambda: shop.wait_healthy() and alert not in prometheus.alerts(namespace), "calm")
    with faults.freeze_pod(shop, *shop.replicas):  # The kubelet takes minutes to end a frozen pilot.
        fired = until(lambda: prometheus.alerts(namespace, "firing").get(alert), alert, 150, every=1)
    assert fired["annotations"] == {
        "summary": f"{namespace}/shop has no primary that lets clients in.",
        "runbook_url": "docs/runbooks.md#pilotagemysqlnoprimary",
    }
    until(lambda: alert not in prometheus.alerts(namespace), "the alert to end", every=1)


@pytest.mark.long
@pytest.mark.parametrize("kind", [search.OpenSearch, search.Elasticsearch, cassandra.Cassandra])
def test_a_java_server_is_scraped(kind, namespace, prometheus):
    is_ring = kind is cassandra.Cassandra
    one = cassandra.pool("a", 1) if is_ring else search.pool("all", 1, search.EVERY_ROLE)
    cluster = kind(namespace).apply(nodePools=[one]).wait_healthy()
    [name] = cluster.pods()
    address, port = cluster.address(name), cluster.login().port
    if is_ring:
        cluster.cql("CREATE KEYSPACE k WITH replication = {'class': 'NetworkTopologyStrategy', 'dc1': 1}")
        cluster.cql("CREATE TABLE k.t (id INT PRIMARY KEY) WITH gc_grace_seconds = 7200")
        expected = {"pilotage_cassandra_shortest_gc_grace_seconds": 7200, "pilotage_cassandra_nodes up": 1}
        assert_all_is_shown(
            prometheus,
            [cluster],
            "Cassandra",
            "JVM",
            meanwhile=lambda: cluster.cql("INSERT INTO k.t (id) VALUES (1)"),
        )
    else:
        cluster.ask("PUT", "/books", {"settings": {"number_of_replicas": 2}})
        expected = {"pilotage_search_health yellow": 1, "pilotage_search_shards unassigned": 2}
        assert_all_is_shown(prometheus, [cluster], "Elasticsearch and OpenSearch", "JVM")
        until(lambda: "PilotageSearchYellow" in prometheus.alerts(namespace, "pending"), "a pending alert")
    shown = x509.load_pem_x509_certificate(ssl.get_server_certificate((address, port)).encode())
    expected["pilotage_server_certificate_expiry_timestamp_seconds"] = shown.not_valid_after_utc.timestamp()
    found = until(
        lambda: expected.items() <= (now := samples(scrape(address))).items() and now,
        lambda: f"{expected} in {scrape(address)}",
        30,
    )
    print(f"The pilot has {found['process_resident_memory_bytes'] / 2**20:.1f} MiB")
    with faults.freeze(cluster, name):
        hung = until(lambda: not (now := samples(scrape(address)))["pilotage_server_up"] and now, "silence")
    assert [key for key in hung if re.match("pilotage_(jvm|server_cert|search_health)", key)] == []
    assert "pilotage_volume_size_bytes" in hung

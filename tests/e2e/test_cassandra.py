"""The example ring, as its users meet it. The tests share one ring, and each leaves its spec as it was."""

import contextlib
import json
import re
import socket
import ssl
from pathlib import Path

import pytest
from cassandra import AuthenticationFailed, Unauthorized

from pilotage.engines.cassandra import dynamic, names
from pilotage.kube import kinds
from tests.e2e.harness import kube
from tests.e2e.harness.cassandra import Cassandra, pool, refusal
from tests.e2e.harness.kube import until


@pytest.fixture(scope="module")
def example():
    with kube.namespace() as name:
        ring = Cassandra(name)
        ring.kubectl("apply", "-f", ring.example)
        yield ring


@pytest.fixture
def ring(example):
    return example.wait_healthy()


def test_the_example_serves_a_driver_that_has_only_the_secret(ring):
    with ring.ledger():
        login = ring.login()
        ring.assert_no_ghost()
    assert isinstance(refusal(login, username="cassandra", password="cassandra"), AuthenticationFailed)
    assert "CERTIFICATE_VERIFY_FAILED" in str(refusal(login, authority=""))
    assert [ring.factors(name) for name in names.SYSTEM_KEYSPACES] == [{"dc1": 3}] * 3
    turns = [reason for reason in ring.events() if reason in ("Founding", "Joining", "Joined")]
    assert turns == ["Founding", "Joined", "Joining", "Joined", "Joining", "Joined"]
    assert ring.get(kinds.BUDGET, ring.base)["spec"]["maxUnavailable"] == 1


def test_nothing_is_open_but_tls_and_no_password_shows(ring):
    name = ring.member(0)
    address = ring.address(name)
    options = b"\x04\x00\x00\x00\x05\x00\x00\x00\x00"
    for port in (7199, 8778):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection((address, port), 10)
    with (
        socket.create_connection((address, names.PORT), 10) as plain,
        contextlib.suppress(ConnectionResetError),
    ):
        plain.sendall(options)
        assert plain.recv(9)[:1] != b"\x84"  # The first byte of an answer in CQL.
    settings = ring.settings(name)
    assert settings["server_encryption_options_internode_encryption"] == "all"
    assert settings["commitlog_sync"] == "batch"
    shown = [*map(ring.log, ring.pods()), json.dumps([ring.pilots(), ring.resource])]
    shown.append(Path(f"/proc/{ring.server_process(name)}/cmdline").read_text())
    assert not any(ring.login(secret).password in text for secret in ("admin", "pilot") for text in shown)


@pytest.mark.long
def test_a_user_has_its_grants_and_no_more_until_it_is_removed(ring):
    name = "O'Neil\"; --%s"
    password = "Köln '; DROP ROLE admin; %s $$ 𝄞"
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "given"}}
    ring.kubectl("create", "-f-", stdin=json.dumps(secret | {"stringData": {"password": password}}))
    user = {"name": name, "secretName": f"{ring.base}-app", "passwordSecret": {"name": "given"}}
    ring.change(
        users=[user | {"grants": [{"keyspace": "App", "privileges": ["SELECT", "MODIFY"]}]}]
    ).wait_healthy()
    assert "Grants on App wait" in ring.condition("Healthy")["message"]
    ring.cql("""CREATE KEYSPACE "App" WITH replication = {'class': 'NetworkTopologyStrategy', 'dc1': 3}""")
    ring.cql('CREATE TABLE "App".t (k int PRIMARY KEY)')

    def may(text):
        try:
            ring.cql(text, secret="app")
        except Unauthorized:
            return False
        return True

    until(lambda: may('INSERT INTO "App".t (k) VALUES (7)'), "the grant")
    assert not may('DROP TABLE "App".t')
    shown = ring.pilotage("connect", ring.name, "--user", name, stdin="CONSISTENCY QUORUM; SELECT k FROM t;")
    assert (shown.stdout.split()[-3:], shown.stderr) == (["7", "(1", "rows)"], "")
    ring.change(users=[user | {"grants": [{"keyspace": "App", "privileges": ["SELECT"]}]}]).wait_healthy()
    until(lambda: not may('INSERT INTO "App".t (k) VALUES (8)'), "the grant to be revoked")
    app = ring.login("app")
    ring.change(users=[]).wait_healthy()
    until(lambda: isinstance(refusal(app), AuthenticationFailed), "the role to be dropped")
    ring.cql('DROP KEYSPACE "App"')


def test_bad_input_names_its_cause_and_leaves_the_ring_untouched(ring):
    before = (ring.servers(), ring.host_ids())
    spec = ring.resource["spec"]
    [a] = spec["nodePools"]
    ring.cql("CREATE KEYSPACE kept WITH replication = {'class': 'NetworkTopologyStrategy', 'dc1': 3}")
    until(lambda: all("kept" in ring.report(name).sight.keyspaces for name in ring.pods()), "the keyspace")
    for change, reason, cause in (
        ({"clusterName": "other"}, "ClusterNameChanged", "'events'"),
        ({"nodePools": [a | {"datacenter": "dc2"}]}, "DatacenterChanged", "datacenter dc1"),
        ({"nodePools": [a | {"rack": "b"}]}, "RackChanged", "rack a"),
        ({"config": {"num_tokens": 4}}, "TokensChanged", "num_tokens 16"),
        ({"nodePools": [a | {"replicas": 2}]}, "BelowReplicationFactor", "kept has 3 replicas in dc1"),
        ({"version": "4.1"}, "DowngradeRefused", "has run on 5.0"),
        ({"repair": {"schedule": "0 25 * * *"}}, "InvalidSpec", "spec.repair.schedule: '0 25 * * *'"),
        ({"config": {"authenticator": "AllowAll"}}, "InvalidSpec", "Pilotage owns"),
    ):
        assert cause in ring.change(**change).wait_for(reason)
        ring.change(
            **{field: None if field == "config" else spec.get(field) for field in change}
        ).wait_healthy()
    with pytest.raises(AssertionError, match="no node between them"):
        ring.change(nodePools=[pool("a", 0)])
    ring.cql("DROP KEYSPACE kept")
    assert (ring.servers(), ring.host_ids()) == before


def test_dynamic_settings_are_set_and_taken_back_with_no_restart(ring):
    servers, before = ring.servers(), {name: ring.settings(name) for name in ring.pods()}
    config = {
        name: f"77{next(iter(attribute.units))}" if attribute.units else not attribute.default
        for name, attribute in dynamic.ATTRIBUTES.items()
        if attribute.default is not None
    }
    # Its own logins must not time out.
    config |= {name: "7700ms" for name in config if name.endswith("timeout")}
    ring.change(config=config).wait_healthy()
    for member in servers:
        found = ring.settings(member)
        assert {name: number(found[name]) for name in config} == {
            name: number(config[name]) for name in config
        }
    ring.change(config=None).wait_healthy()
    for member in servers:
        found = ring.settings(member)
        assert [name for name in config if number(found[name]) != number(before[member][name])] == []
    assert ring.servers() == servers


def number(value):
    """Return a setting's value in its smallest unit."""
    text = str(value).lower().removesuffix("/s")
    if not (match := re.fullmatch(r"([0-9.]+)([a-z]*)", text)):
        return text
    scales = {"": 1, "ms": 1, "s": 1000, "h": 3_600_000, "b": 1, "kib": 2**10, "mib": 2**20}
    return float(match[1]) * scales[match[2]]


@pytest.mark.long
def test_a_static_setting_restarts_the_servers_in_their_pods_and_no_request_fails(ring):
    pods, servers = ring.pod_uids(), ring.servers()
    with ring.ledger() as ledger, ring.one_down_at_most():
        ring.change(config={"concurrent_reads": 6}).wait_healthy()
        assert [ring.settings(name)["concurrent_reads"] for name in pods] == ["6"] * 3
        assert (ring.pod_uids(), servers.items() & ring.servers().items()) == (pods, set())
        ring.change(config=None).wait_healthy()
    assert ledger.errors == {}


def test_a_new_certificate_is_served_with_no_restart(ring):
    before = ring.servers()
    ring.change(tls={"extraNames": ["events.example"]})
    for name in before:
        until(
            lambda name=name: serves_certificate_for(ring, name, "events.example"),
            f"the new certificate on {name}",
        )
    assert ring.change(tls=None).wait_healthy().servers() == before


def serves_certificate_for(ring, member, host):
    login = ring.login()
    with contextlib.suppress(ssl.SSLCertVerificationError), login.dial(ring.address(member), 10) as link:
        return login.tls.wrap_socket(link, server_hostname=host).close() is None


def test_status_shows_the_ring_with_its_load(ring):
    lines = ring.pilotage("status", ring.name).stdout.splitlines()
    for name, host_id in ring.host_ids().items():
        [line] = [text for text in lines if name in text]
        assert {"Normal", "dc1", "KiB", host_id} <= set(line.split())

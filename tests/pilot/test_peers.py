"""Peers over real mutual TLS, on loopback addresses."""

import logging
import socket
from datetime import UTC, datetime
from pathlib import Path

import pytest

from pilotage.api.pilot import SecretRevision
from pilotage.api.pod import PRIVATE
from pilotage.cluster.security import pki
from pilotage.kube import kinds, secrets
from pilotage.pilot import certificates
from pilotage.pilot.peers import Peers
from tests.kube.fakes import FakeKube, until
from tests.pilot.pods import environment

NOW = datetime.now(UTC)
OURS, THEIRS = pki.authority("id", NOW), pki.authority("other", NOW)
DNS = {"a.x.ns.svc": "127.0.0.2", "b.x.ns.svc": "127.0.0.3"}


@pytest.fixture
async def start(monkeypatch, tmp_path, unused_tcp_port, caplog):
    caplog.set_level(logging.DEBUG, "pilotage.pilot.peers")
    resolve, running = socket.getaddrinfo, []

    def loopback_only(host, *arguments, **options):
        if host not in DNS and not host.startswith("127."):
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        return resolve(DNS.get(host, host), *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    files = {name: path for name, path in vars(certificates).items() if isinstance(path, Path)}
    for name, path in files.items():
        monkeypatch.setattr(certificates, name, tmp_path / path.relative_to(PRIVATE))

    async def start(name, address, issuer=OURS):
        kube, pair = FakeKube(), pki.issue(issuer, ["*.x.ns.svc"], NOW)
        values = {"ca.crt": OURS.certificate, "tls.crt": pair.certificate, "tls.key": pair.key}
        values = {path.name: b"unused" for path in files.values()} | values
        kube.store.put(kinds.SECRET, {"metadata": {"name": "tls"}, "data": secrets.data(values)})
        loaded = certificates.Certificates(kube, "ns")
        await loaded.load(SecretRevision(name="tls", revision="1"))
        peers = Peers(environment(name, address), bytes.decode, lambda *_: None, unused_tcp_port)
        await peers.start(loaded.accepting, loaded.dialling)
        peers.publish(f"from {name}".encode())
        running.append(peers)
        return peers

    yield start
    for peers in running:
        await peers.stop()


async def test_peers_hear_each_others_latest_message_until_one_stops(start):
    a, b = await start("a", "127.0.0.2"), await start("b", "127.0.0.3")
    a.keep("ab")
    b.keep("ab")
    await until(lambda: (a.heard, b.heard) == ({"b": "from b"}, {"a": "from a"}))
    b.publish(b"news")
    await until(lambda: a.heard == {"b": "news"})
    await b.stop()
    await until(lambda: not a.heard)


async def test_a_peer_that_dns_does_not_know_is_found_by_its_call(start):
    a, c = await start("a", "127.0.0.2"), await start("c", "127.0.0.4")
    a.keep("ac")
    c.keep("ac")
    await until(lambda: a.heard == {"c": "from c"})
    assert a.addresses == {"c": "127.0.0.4"}


async def test_a_certificate_of_another_cluster_neither_hears_nor_is_heard(start, caplog):
    a, b = await start("a", "127.0.0.2"), await start("b", "127.0.0.3", THEIRS)
    a.keep("ab")
    b.keep("ab")
    await until(lambda: a.heard or b.heard or all(f"No word from {name}" in caplog.text for name in "ab"))
    assert (a.addresses, b.addresses) == ({}, {})
    assert "certificate verify failed" in caplog.text


async def test_a_member_at_anothers_old_address_is_not_taken_for_it(start, caplog):
    a, _ = await start("a", "127.0.0.2"), await start("c", DNS["b.x.ns.svc"])
    a.keep("ab")
    await until(lambda: a.heard or "status=421" in caplog.text)
    assert not a.heard

"""Rotation under the real operator, with members that are slow to take up their certificates."""

import asyncio
import functools
from datetime import timedelta
from unittest.mock import patch

import pytest
from cryptography import x509
from msgspec.structs import replace

from pilotage.api import operation
from pilotage.api.cluster import SecretKey
from pilotage.api.pilot import PilotStatus
from pilotage.cluster.engine import Credential
from pilotage.cluster.security import credentials, identity, pki, rotation, rotation_state
from pilotage.controller.result import Wait
from pilotage.kube import kinds, secrets
from tests.sim.backup.toy import Toy
from tests.sim.kubernetes.client import AFTER, BEFORE, REFUSED, UNANSWERED
from tests.sim.kubernetes.world import Violation, World

SPEC = {"version": "8.4", "storage": {"size": "1Gi"}}
EVERYTHING = {"passwords": True, "certificates": True, "authority": True, "overlap": "10s"}


class WithUsers(Toy):
    """An engine with a generated password, an internal one, and one from the user's Secret."""

    def problems(self, cluster):
        return ["it is refused"] if cluster.spec.config else []

    def blueprint(self, view):
        users = (
            Credential(secret="app", username="app", service="s"),
            Credential(secret="own", username="own", service="s", internal=True),
            Credential(secret="theirs", username="theirs", service="s", source=SecretKey(name="given")),
        )
        return replace(super().blueprint(view), credentials=users, two_passwords=True)


@functools.cache
def trusts(bundle, pem):
    issuer = x509.load_pem_x509_certificate(pem).issuer
    return issuer in [authority.subject for authority in x509.load_pem_x509_certificates(bundle)]


class RotationWorld(World):
    """A simulated cluster that fails as soon as a member presents an untrusted or expired certificate."""

    engine, silent = WithUsers(), ()
    rereads = 8  # Seconds between a client's looks at its Secret.

    def __init__(self, seed=0):
        super().__init__(seed)
        self.servers, self.passwords, self.client = {}, set(), None

    def values(self, name):
        return secrets.values(self.api.get(kinds.SECRET, name))

    async def pilot(self, context):
        name = context.environment.pod
        while not context.leaving_since:
            order = context.pilot
            held = self.values(order.spec.tls.name)
            await asyncio.sleep(self.random.uniform(0, 14))
            self.servers[name], context.ready = held, True
            if name not in self.silent:
                context.resource.report_tls(order.spec.tls.revision)
            context.resource.report(PilotStatus(observed_generation=order.metadata.generation, healthy=True))
            await context.wakeup.wait()

    def tick(self):
        if self.api.get(kinds.SECRET, "app"):
            self.passwords.add(self.values("app")["password"])
            if self.rereads and self.now % self.rereads < 1:
                self.client = self.values("app")["ca.crt"]

    def check(self):
        bundles = [held["ca.crt"] for held in self.servers.values()]
        if self.client:
            bundles.append(self.client)
        for name, held in self.servers.items():
            if not all(trusts(bundle, held["tls.crt"]) for bundle in bundles):
                raise Violation(f"{name} shows a certificate that is not trusted")
            if pki.expires(held["tls.crt"]) < self.moment():
                raise Violation(f"{name} shows a certificate that has expired")

    async def begin(self, **spec):
        self.put(kinds.SECRET, "given", data=secrets.data({"password": "given"}))
        self.put(self.kind, "db", spec=SPEC | spec)
        await self.until(lambda: self.why["status"] == "True")

    async def rotate(self, **spec):
        status = self.operate(rotate=spec)
        await self.until(lambda: status().get("phase") in ("Succeeded", "Failed"))
        return status()


async def rotate_everything(world, mishap=None, at=0):
    await world.begin()
    before, first = {name: world.values(name) for name in ("app", "own", "db-toy-identity")}, world.writes
    world.mishap = lambda write: mishap if write == first + at else None
    ended = await world.rotate(**EVERYTHING)
    world.spent = world.writes - first
    assert (ended["phase"], "Secrets: theirs" in ended["message"]) == ("Succeeded", True)
    now = world.values("db-toy-identity")
    assert now.keys() == before["db-toy-identity"].keys()
    assert now["ca.key"] != before["db-toy-identity"]["ca.key"]
    assert {held["ca.crt"] for held in world.servers.values()} == {
        now["ca.crt"],
        world.values("app")["ca.crt"],
    }
    assert len(world.passwords) == 2
    assert not rotation_state.read(world.api.get(kinds.SECRET, "app")).until
    assert world.values("own")[secrets.PREVIOUS_PASSWORD] == before["own"]["password"]
    assert world.values("theirs")["password"] == b"given"
    await world.settle()


@pytest.mark.parametrize(
    "mishap",
    [AFTER, *(pytest.param(mishap, marks=pytest.mark.long) for mishap in (BEFORE, REFUSED, UNANSWERED))],
)
def test_a_rotation_survives_a_mishap_at_any_write(mishap):
    for at in range(RotationWorld().play(rotate_everything).spent):
        RotationWorld(at).play(functools.partial(rotate_everything, mishap=mishap, at=at))


@pytest.mark.parametrize(
    ("rule", "stand_in", "rereads", "overlap"),
    [
        ("_wait_for_members", lambda *_, **__: None, 0, "0s"),
        ("_start_overlap", lambda _, mark: replace(mark, until="1970-01-01T00:00:00Z"), 50, "60s"),
    ],
)
def test_without_waiting_for_members_or_for_clients_trust_breaks(rule, stand_in, rereads, overlap):
    async def scenario(world):
        world.rereads = rereads
        await world.begin()
        await asyncio.sleep(60)
        await world.rotate(authority=True, overlap=overlap)
        await asyncio.sleep(30)

    RotationWorld().play(scenario)
    with patch.object(rotation.Rotation, rule, stand_in), pytest.raises(Violation, match="not trusted"):
        for seed in range(10):
            RotationWorld(seed).play(scenario)


@RotationWorld.played
async def test_a_rotation_of_the_ca_ends_without_its_operation(world):
    await world.begin()
    old = world.values("db-toy-identity")
    world.operate(rotate={"authority": True, "overlap": "10s"})
    await world.until(lambda: "next-ca.crt" in world.values("db-toy-identity"))
    world.api.delete(operation.KIND, world.api.all(operation.KIND)[0]["metadata"]["name"])
    await world.until(lambda: "DropOldAuthority" in world.events)
    assert world.values("db-toy-identity")["ca.key"] != old["ca.key"]


@RotationWorld.played
async def test_a_pilot_of_an_earlier_release_holds_up_only_a_new_ca(world):
    world.silent = ("db-toy-1",)
    await world.begin()
    assert (await world.rotate(users=["app"], overlap="0s"))["phase"] == "Succeeded"
    status = world.operate(rotate={"authority": True, "overlap": "10s"})
    await asyncio.sleep(60)
    assert "db-toy-1" in world.why["message"] and "pilotage restart" in status()["message"]
    assert "SwitchAuthority" not in world.events


@pytest.mark.parametrize(
    ("user", "cause"), [("nobody", "no user 'nobody'"), ("theirs", "Secret given: change it there")]
)
def test_a_password_that_is_not_ours_is_refused(user, cause):
    async def scenario(world):
        await world.begin()
        ended = await world.rotate(users=["app", user])
        assert (ended["phase"], cause in ended["message"], len(world.passwords)) == ("Failed", True, 1)

    RotationWorld().play(scenario)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"config": {"a": 1}}, "InvalidSpec"),
        ({"paused": True}, "Paused"),
        ({"fromBackup": {"name": "b"}}, "Refused"),
    ],
)
def test_certificates_are_renewed_while_the_spec_is_not_followed(change, reason):
    async def scenario(world):
        await world.begin(tls={"duration": "2m"})
        world.edit(**change)
        await asyncio.sleep(400)
        assert world.why["reason"] == reason

    RotationWorld().play(scenario)


@RotationWorld.played
async def test_a_paused_cluster_takes_the_renewal_of_a_users_certificate_and_no_other(world):
    authority = pki.authority("theirs", world.moment())

    async def served_after_issuing(issuer, name):
        pair = pki.issue(issuer, [name], world.moment())
        values = {"tls.crt": pair.certificate, "tls.key": pair.key, "ca.crt": issuer.certificate}
        world.api.put(kinds.SECRET, {"metadata": {"name": "mine"}, "data": secrets.data(values)})
        await asyncio.sleep(40)
        return {held["server.crt"] == pair.certificate for held in world.servers.values()}

    world.rereads = 0
    await served_after_issuing(authority, "db.example")
    await world.begin(tls={"serverSecret": "mine"})
    world.edit(paused=True)
    await world.waits("Paused")
    assert await served_after_issuing(authority, "db.example") == {True}
    assert await served_after_issuing(authority, "other.example") == {False}
    assert await served_after_issuing(pki.authority("another", world.moment()), "db.example") == {False}


def test_an_old_ca_is_replaced_unasked():
    async def scenario(world):
        await world.begin(tls={"duration": "2m"})
        end = world.resource["status"]["tls"]["authorityExpires"]
        await world.until(lambda: "DropOldAuthority" in world.events, 1500)
        assert world.timestamp() < end < world.resource["status"]["tls"]["authorityExpires"]

    with patch.object(pki, "AUTHORITY_LIFE", timedelta(minutes=25)):
        RotationWorld().play(scenario)


class SharedTrustWorld(RotationWorld):
    """The same, for a cluster with a trustSecret."""

    async def begin(self):
        self.put(kinds.SECRET, "shared")
        self.share("ca", "seed")
        await super().begin(trustSecret="shared")

    def share(self, *news):
        values = identity.new_authority("shared") if "ca" in news else {}
        values |= {identity.SEED: self.random.randbytes(32)} if "seed" in news else {}
        self.api.patch(kinds.SECRET, "shared", {"data": secrets.data(values)})

    def in_step(self):
        shared = self.values("shared")
        return self.values("app")["ca.crt"] == shared["ca.crt"] and all(
            self.values(name)["password"] == credentials.generated(shared[identity.SEED], name)
            for name in ("app", "own")
        )


@pytest.mark.parametrize(
    ("news", "phase", "said"),
    [
        (("ca", "seed"), "Succeeded", "Renewed the passwords of app, own and the CA."),
        (("ca",), "Succeeded", "Renewed the CA."),
        (("seed",), "Succeeded", "Renewed the passwords of app, own."),
        ((), "Failed", "first put a new ca.crt and ca.key, or a new seed in the Secret shared."),
    ],
)
def test_what_is_new_in_shared_trust_is_taken(news, phase, said):
    async def scenario(world):
        await world.begin()
        world.share(*news)
        ended = await world.rotate(authority=True, passwords=True, overlap="10s")
        assert (ended["phase"], said in ended["message"], world.in_step()) == (phase, True, True)

    SharedTrustWorld().play(scenario)


@SharedTrustWorld.played
async def test_shared_passwords_are_rotated_after_some_of_them_were(world):
    await world.begin()
    world.share("seed")
    await world.rotate(users=["app"], overlap="0s")
    assert ((await world.rotate(overlap="0s"))["phase"], world.in_step()) == ("Succeeded", True)


class Joined(WithUsers):
    """An engine whose passwords another cluster sets."""

    def blueprint(self, view):
        return replace(super().blueprint(view), accounts_from="the founder")


def test_a_cluster_that_was_locked_out_by_its_founders_rotation_catches_up():
    async def scenario(world):
        await world.begin()
        world.share("seed")
        with patch.object(Joined, "next_action", lambda *_: Wait("LockedOut", "It cannot log in.")):
            world.operate(rotate={"overlap": "0s"})
            await world.until(world.in_step, 60)

    with patch.object(SharedTrustWorld, "engine", Joined()):
        SharedTrustWorld().play(scenario)


def test_a_lagging_cache_never_puts_an_old_password_back():
    async def scenario(world):
        await world.begin()
        status = world.operate(rotate={"authority": True, "overlap": "10s"})
        world.lag, world.rereads, world.client = 3.0, 0, None
        while status().get("phase") != "Succeeded":
            mine = f"mine-{world.now}".encode()
            world.api.patch(kinds.SECRET, "app", {"data": secrets.data({"password": mine})})
            await asyncio.sleep(7)
            assert world.values("app")["password"] == mine

    for seed in range(8):
        RotationWorld(seed).play(scenario)

"""What a site lets its hub do, with the lab's first cluster as both."""

import contextlib
import json
from datetime import timedelta

import pytest
from msgspec.structs import replace

from pilotage.api import times
from pilotage.api.federation import KUBECONFIG, RESOURCE, SITE
from pilotage.api.schema import API_VERSION
from pilotage.cli import engines
from pilotage.controller import clock
from pilotage.federation import credentials, kubeconfig
from pilotage.federation.adapters import condition
from pilotage.federation.credentials import LEGACY_ACCOUNT
from pilotage.install import hub_access
from pilotage.install.objects import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, POLICY, typed
from pilotage.kube import kinds, secrets
from pilotage.kube.client import path
from tests.e2e.harness import backups, kube
from tests.e2e.harness.kube import until
from tests.e2e.harness.sites import Federated

pytestmark = pytest.mark.long
NOTE = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "1"}}


@contextlib.contextmanager
def leaving(*names):
    try:
        yield
    finally:
        for name in names:
            kube.pilotage("site", "leave", name, "--abandon", "--site-context", "site1", check=False)


def join(site, *flags):
    return kube.pilotage("site", "join", site, "--site-context", "site1", *flags)


def stored(site):
    return credentials.read(kube.get(kinds.SECRET, kube.OPERATOR, f"site-{site}"))


def ready(site):
    return condition(kube.get(SITE, "", site), "Ready")


def ask(token, url, body=None):
    """Return the status with which the API server answers the holder of a token."""
    headers = {"Authorization": f"Bearer {token}"}
    return (
        kube.http().request("POST" if body else "GET", url, json=body, headers=headers, auth=None).status_code
    )


def change_reaches(note, value):
    note.change(template={"data": {"a": value}}).wait_healthy()
    assert kube.get(kinds.CONFIG_MAP, note.namespace, note.name)["data"] == {"a": value}


def test_a_site_refuses_its_hub_outside_the_namespaces_and_renews_only_short_tokens(namespace):
    site, later, account = namespace, f"{namespace}-later", hub_access.account(namespace)
    with leaving(site):
        said = join(site, "--namespaces", f"{namespace},{later}", "--token-lifetime", "10m").stderr
        assert f"The site lacks the namespace {later}" in said
        note = Federated(namespace, "note").apply(template=NOTE, placement={"sites": [site]}).wait_healthy()
        first = stored(site)
        assert times.parse(first.grant.expires_at) <= clock.now() + timedelta(minutes=10)
        places = namespace, "default", kube.OPERATOR, ""
        assert [ask(first.token, path(kinds.SECRET, place)) for place in places] == [200, 403, 403, 403]

        def token_for(name, seconds):
            url = path(kinds.SERVICE_ACCOUNT, kube.OPERATOR, name, "token")
            return ask(first.token, url, {"spec": {"expirationSeconds": seconds}})

        until(lambda: token_for(account, 601) == 422, "the policy to apply")
        assert (token_for(account, 600), token_for("pilotage", 600)) == (201, 403)

        due = credentials.secret_fields(first.content, replace(first.grant, renew_at=clock.timestamp()))
        kube.patch(kinds.SECRET, kube.OPERATOR, f"site-{site}", due)
        second = until(lambda: (found := stored(site)).token != first.token and found, "a new token")
        assert ask(second.token, path(kinds.SECRET, namespace)) == 200
        change_reaches(note, "2")

        with kube.namespace(later):
            late = Federated(later, "note").apply(template=NOTE, placement={"sites": [site]})
            late.wait_until("reason", **{site: "NamespaceNotGranted"})
            assert f"does not admit the hub to the namespace {later}" in ready(site)["message"]
            join(site)
            late.wait_healthy()
            assert stored(site).grant.seconds == 600
            kube.kubectl("-n", later, "delete", "federatedresource/note")
            assert (
                f"no longer admitted to the namespace {later}" in join(site, "--namespaces", namespace).stderr
            )
            until(lambda: ask(second.token, path(kinds.SECRET, later)) == 403, "the refusal")
        kube.kubectl("-n", namespace, "delete", "federatedresource/note")
    until(lambda: ask(second.token, path(kinds.SECRET, namespace)) == 401, "the revocation")
    left = (CLUSTER_ROLE, ""), (POLICY, ""), (kinds.ROLE_BINDING, namespace)
    assert not any(kube.get(kind, place, account) for kind, place in left)


def legacy_account():
    """Create the account as release 0.1 did, and return its token and the site's CA."""
    grant = credentials.Grant(namespace=kube.OPERATOR, account=LEGACY_ACCOUNT, seconds=0)
    made = dict(hub_access.objects(grant, [adapter.kind for adapter in engines.adapters()]))
    annotations = {"kubernetes.io/service-account.name": LEGACY_ACCOUNT}
    metadata = {"name": LEGACY_ACCOUNT, "namespace": kube.OPERATOR, "annotations": annotations}
    items = [
        *(typed(kind, made[kind]) for kind in (kinds.SERVICE_ACCOUNT, CLUSTER_ROLE)),
        typed(CLUSTER_ROLE_BINDING, hub_access.binding(grant, "")),
        typed(kinds.SECRET, {"metadata": metadata, "type": "kubernetes.io/service-account-token"}),
    ]
    kube.kubectl("apply", "-f-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    values = until(lambda: secrets.values(kube.get(kinds.SECRET, kube.OPERATOR, LEGACY_ACCOUNT)), "its token")
    return values["token"].decode(), values["ca.crt"]


def test_sites_with_the_permanent_token_work_until_one_command_each_replaces_and_revokes_it(namespace):
    site, twin, server = namespace, f"{namespace}-twin", "https://kubernetes.default.svc"
    with leaving(site, twin):
        token, authority = legacy_account()
        for name in (site, twin):
            content = {KUBECONFIG: kubeconfig.write(server, authority, token)}
            backups.apply(kube.OPERATOR, "Secret", f"site-{name}", stringData=content)
            spec = {"kubeconfigSecret": f"site-{name}", "namespaces": [namespace]}
            backups.apply(namespace, SITE.name, name, apiVersion=API_VERSION, spec=spec)
        note = Federated(namespace, "note").apply(template=NOTE, placement={"sites": [site]}).wait_healthy()
        assert "Its token never expires" in ready(site)["message"]
        uid = kube.get(kinds.CONFIG_MAP, namespace, "note")["metadata"]["uid"]

        assert f"until you also join again: {twin}" in join(site).stderr
        assert ask(token, path(kinds.SECRET)) == 200
        assert "is deleted, with its token" in join(twin).stderr
        until(lambda: ask(token, path(kinds.SECRET)) == 401, "the revocation")
        assert not any(kube.get(*place) for place in hub_access.legacy_objects(kube.OPERATOR))
        assert ready(site)["message"] == "The hub reaches this site."
        assert kubeconfig.address(stored(site).content)[0] == server
        change_reaches(note, "2")
        assert kube.get(kinds.CONFIG_MAP, namespace, "note")["metadata"]["uid"] == uid
        kube.delete(RESOURCE, namespace, "note")
        until(lambda: not kube.get(RESOURCE, namespace, "note"), "it to go")

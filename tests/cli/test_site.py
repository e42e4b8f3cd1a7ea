"""`pilotage site`."""

from types import SimpleNamespace

import pytest

from pilotage.api.federation import SITE
from pilotage.cli.commands import site
from pilotage.errors import Refusal
from pilotage.federation import kubeconfig
from pilotage.federation.credentials import Credentials, Grant
from pilotage.install.objects import CLUSTER_ROLE_BINDING, CRD


def test_a_site_does_not_leave_while_its_copies_cannot_be_listed(cli, api):
    api.put(SITE, "b", spec={"kubeconfigSecret": "own"})
    assert (cli("site", "leave", "b").code, "b" in api.store.objects[SITE]) == (1, True)


@pytest.mark.parametrize("life", ["599s", "31d", "soon", "24"])
def test_a_token_lifetime_that_cannot_be_had_is_named(cli, life):
    result = cli("site", "join", "b", "--site-context", "c", "--token-lifetime", life)
    assert (result.code, "from 10m to 30d" in " ".join(result.err.replace("│", "").split())) == (2, True)


def test_a_hub_that_cannot_renew_tokens_is_refused_before_anything_is_written(cli, api):
    api.served += (CLUSTER_ROLE_BINDING, CRD)
    api.put(CLUSTER_ROLE_BINDING, "pilotage-operator", subjects=[{"namespace": "default"}])
    api.put(CRD, "sites.pilotage.dev", spec={"versions": []})
    version = api.store.version
    result = cli("site", "join", "b", "--site-context", "test")
    assert (result.code, "upgrade it first" in result.err, api.store.version) == (1, True, version)


def test_a_server_that_was_given_is_never_replaced_by_the_contexts_in_silence():
    grant = Grant(namespace="system", account="hub", seconds=600, own_server=True)
    old = Credentials(content=kubeconfig.write("https://private", b"CA", "token").encode(), grant=grant)
    context = SimpleNamespace(server="https://public")
    assert site._earlier_address(old, context, b"CA", same_cluster=False) == ("https://private", None)
    with pytest.raises(Refusal, match="give --server"):
        site._earlier_address(old, context, b"another", same_cluster=False)

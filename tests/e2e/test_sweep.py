"""The sweep's tables on a real API server, and MySQL's over real servers."""

import json

import pytest

from pilotage.kube import kinds, secrets
from pilotage.kube.client import path as url
from tests.e2e.harness import backups, kube
from tests.e2e.harness.mysql import Cluster, ask
from tests.sweep import facts, fields
from tests.sweep.case import CONVERGED, Refused, Sight, changes, sweep
from tests.sweep.tables import TABLES, clusters


def post(kind, namespace, name, **content):
    body = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}, **content}
    response = kube.http().post(url(kind, namespace), json=body)
    assert response.is_success, response.text


def replace_spec(kind, namespace, name, spec, **query):
    return kube.http().patch(
        url(kind, namespace, name),
        content=json.dumps([{"op": "replace", "path": "/spec", "value": spec}]),
        headers={"Content-Type": "application/json-patch+json"},
        params={"fieldValidation": "Strict", **query},
    )


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_the_api_server_refuses_what_the_table_says_and_takes_the_rest(namespace, table):
    """The clusters are paused, and the rest name nothing that exists: no pod starts, and no site is reached."""
    kind, made = table.definition.kind, {}
    try:
        for path, case in table.cases:
            spec = fields.changed(
                table.base, case.given | ({"paused": True} if "paused" in table.by_path else {})
            )
            if kind.name == "FederatedResource" and "siteSelector" in spec["placement"]:
                spec = fields.changed(spec, {"placement.siteSelector.matchLabels": {"of": namespace}})
            if (key := json.dumps(spec)) not in made:
                made[key] = f"{namespace}-{len(made)}"
                post(kind, namespace, made[key], spec=spec)
            answer = replace_spec(
                kind, namespace, made[key], fields.changed(spec, changes({path: case})), dryRun="All"
            )
            assert answer.status_code == (422 if isinstance(case, Refused) else 200), f"{path}: {answer.text}"
            assert not isinstance(case, Refused) or case.says in answer.text
    finally:
        for name in made.values():
            kube.delete(kind, namespace, name)


# What the server itself must show, beside its pilot's orders.
SERVER = {
    "version": "version=8.4.2",
    "config": "max_connections=99",
    "tls.required": "require_secure_transport=0",
    "port": "port=3307",
    "databases.name": "databases.other",
    "users.name": "grants.other.",
    "users.grants.database": "grants.app.other=SELECT",
    "users.grants.privileges": "grants.app.shop=INSERT",
    "users.passwordSecret.name": "logins.app=third-one",
    "users.passwordSecret.key": "logins.app=second-one",
}
VARIABLES = ("version", "max_connections", "require_secure_transport", "port")
RESTARTING = ("resources.", "podTemplate.", "image", "port")


class Real:
    """A MySQLCluster on the lab, as a subject of the sweep."""

    def __init__(self, namespace, name, spec):
        self.cluster, self.spec, self.seen = Cluster(namespace, name), spec, []
        post(self.cluster.definition.kind, namespace, name, spec=spec)
        self.cluster.wait_for(CONVERGED, 300)

    async def become(self, spec, reason):
        cluster = self.cluster
        answer = replace_spec(cluster.definition.kind, cluster.namespace, cluster.name, spec)
        assert answer.is_success, answer.text
        cluster.wait_for(reason, 300)

    async def look(self):
        cluster = self.cluster
        found = facts.of_cluster(cluster.resource, lambda kind: kube.items(kind, cluster.namespace))
        if cluster.pods() and "replicaOf" not in self.spec:  # A follower has its source's accounts.
            self.seen.append(server := self._server())
            # Taking a database out never drops it.
            found |= {fact for fact in server if not fact.startswith("Server/databases")}
        return Sight(cluster.condition("Healthy")["message"], frozenset(found))

    def _server(self):
        cluster, primary = self.cluster, self.cluster.primary
        with cluster.connect(primary) as admin:
            [values] = ask(admin, f"SELECT {', '.join(f'@@{variable}' for variable in VARIABLES)}")
            databases = [name for (name,) in ask(admin, "SHOW DATABASES")]
            grants = ask(
                admin,
                "SELECT GRANTEE, TABLE_SCHEMA, PRIVILEGE_TYPE FROM information_schema.SCHEMA_PRIVILEGES",
            )
        found = {f"{name}={value}" for name, value in zip(VARIABLES, values, strict=True)}
        found |= {f"databases.{name}" for name in databases}
        found |= {f"grants.{who.split(chr(39))[1]}.{where}={what}" for who, where, what in grants}
        [user] = cluster.resource["spec"]["users"]
        secret = cluster.get(kinds.SECRET, user.get("secretName") or f"{cluster.base}-user-{user['name']}")
        login = cluster.login_type.from_secret(secret)
        login.connect(address=cluster.address(primary)).close()
        return {f"Server/{fact}" for fact in (*found, f"logins.{login.username}={login.password}")}


def batches(given):
    """The fields that restart a member go together, and those that cannot be undone go last."""
    cases = [
        entry
        for entry in TABLES["MySQLCluster"].cases
        if entry[1].given == given and not isinstance(entry[1], Refused)
    ]
    together = {path: case for path, case in cases if path.startswith(RESTARTING)}
    alone = sorted(
        (entry for entry in cases if entry[0] not in together), key=lambda entry: entry[1].back != CONVERGED
    )
    return ([together] if together else []) + [{path: case} for path, case in alone]


async def sweep_all(subject, given):
    """Returns how many cases it ran."""
    for cases in batches(given):
        print(f"{subject.cluster.name}: {', '.join(cases)}", flush=True)
        subject.seen.clear()
        await sweep(subject, cases)
        for path, case in cases.items():
            if path in SERVER and case.reason == CONVERGED:
                assert any(SERVER[path] in fact for fact in subject.seen[1] - subject.seen[0]), path
            if case.back != CONVERGED:
                await subject.become(spec := fields.changed(subject.spec, changes(cases)), CONVERGED)
                subject.spec = spec
    return sum(map(len, batches(given)))


@pytest.mark.long
async def test_every_field_of_a_real_mysql_cluster(namespace):
    table, vault = TABLES["MySQLCluster"], backups.Vault().open_in(namespace)
    for name, values in clusters.belongings(f"old-mysql-primary.{namespace}.svc").items():
        post(kinds.SECRET, namespace, name, data=secrets.data(values))
    old = Real(namespace, "old", table.base)
    done = await sweep_all(old, {})
    vault.back_up(old.cluster, "nightly")
    post(kinds.SECRET, namespace, "mover", data=old.cluster.get(kinds.SECRET, "old-mysql-admin")["data"])
    for number, given in enumerate(
        (clusters.FOLLOWING, clusters.BY_NAME, clusters.BY_STORE, clusters.TRUSTING, clusters.RARELY)
    ):
        here = {"fromBackup.cluster.namespace": namespace} if given is clusters.BY_STORE else {}
        new = Real(namespace, f"new{number}", fields.changed(old.spec, given | here))
        done += await sweep_all(new, given)
        kube.delete(table.definition.kind, namespace, new.cluster.name)
    assert done == sum(not isinstance(case, Refused) for _, case in table.cases)

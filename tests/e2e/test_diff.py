"""For each edit of the table, what `pilotage diff` says is what the operator then does to real servers."""

import json

import pytest

from pilotage.kube import kinds
from tests.e2e.harness import kube, mysql
from tests.e2e.harness.cassandra import Cassandra
from tests.e2e.harness.search import Elasticsearch, OpenSearch
from tests.forecast import edits

HARNESSES = {
    harness.definition.kind.name: harness for harness in (mysql.Cluster, OpenSearch, Elasticsearch, Cassandra)
}
LONE = edits.MYSQL | {"replicas": 1}
PATIENCE = 600


def diff(cluster, manifest, *flags):
    """Return the exit status of `pilotage diff`, and what it says of the one resource."""
    done = cluster.pilotage("diff", "-f-", "-ojson", *flags, stdin=json.dumps(manifest), check=False)
    assert done.returncode in (0, 1, 3), done.stderr
    [resource] = json.loads(done.stdout)["resources"]
    return done.returncode, resource


def apply(cluster, manifest, *flags):
    cluster.kubectl("apply", "-f-", *flags, stdin=json.dumps(manifest))


def look(cluster):
    return edits.Seen(
        servers={name: (uid, cluster.server_process(name)) for name, uid in cluster.pod_uids().items()},
        claims=[
            claim
            for claim in kube.items(kinds.CLAIM, cluster.namespace)
            if "deletionTimestamp" not in claim["metadata"]
        ],
        secrets=kube.items(kinds.SECRET, cluster.namespace),
        epoch=cluster.record.epoch if isinstance(cluster, mysql.Cluster) else 0,
        status=cluster.status,
    )


def rest(cluster, reason):
    """Wait until the cluster is Healthy, or waits for this reason, and return it as it is then."""

    def seen_at_rest():
        if reason:
            cluster.wait_for(reason, PATIENCE)
        else:
            cluster.wait_healthy(PATIENCE)
        seen = look(cluster)
        # A search cluster can be yellow for a moment after it was Healthy, when it makes an index of its own.
        healthy = next(entry for entry in seen.status["conditions"] if entry["type"] == "Healthy")
        return healthy["reason"] == (reason or "Converged") and seen

    return kube.until(seen_at_rest, "the cluster to rest", PATIENCE)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[] if name == "mysql-brief" else [pytest.mark.long])
        for name in edits.ON_SERVERS
    ],
)
def test_the_operator_does_what_diff_said(namespace, name):
    run = edits.ON_SERVERS[name]
    cluster = HARNESSES[run.kind](namespace, "db")
    spec = run.spec
    code, told = diff(cluster, run.manifest("db", spec))
    assert (code, told["verdict"], cluster.resource) == (1, "created", None)
    apply(cluster, run.manifest("db", spec))
    before = rest(cluster, "")
    created = {member.removeprefix(f"{cluster.base}-") for member in before.sizes}
    assert edits.said(told, cluster.base) == edits.Outcome(created=created)
    for edit in run.edits:
        spec = edit.applied_to(spec)
        manifest = run.manifest("db", spec)
        generation = cluster.resource["metadata"]["generation"]
        code, told = diff(cluster, manifest)
        said = edits.said(told, cluster.base)
        assert cluster.resource["metadata"]["generation"] == generation
        assert (code, said) == (1 if said.waits in ("", "Paused", "AwaitingWindow") else 3, edit.outcome), (
            edit.what,
            told,
        )
        apply(cluster, manifest)
        after = rest(cluster, "Stopped" if spec.get("stopped") else said.waits)
        assert edits.happened(before, after, cluster.base) == said, (edit.what, told)
        before = after
    code, told = diff(cluster, manifest)
    assert (code, told["changes"], told["effects"]) == (0, [], [])


@pytest.mark.long
@pytest.mark.parametrize("flags", [(), ("--server-side",)])
def test_it_has_the_spec_that_the_api_server_then_stores(namespace, flags):
    """The cluster is paused from the start, so it gets no pod."""
    cluster = mysql.Cluster(namespace, "db")
    spec = LONE | {"paused": True}

    def manifest(**fields):
        return edits.ON_SERVERS["mysql"].manifest("db", spec | fields)

    apply(cluster, manifest(config={"max_connections": 200, "wait_timeout": 60}), *flags)
    cluster.change(config={"long_query_time": 2})
    edited = manifest(config={"max_connections": 300})
    code, told = diff(cluster, edited)
    assert (code, told["method"]) == (1, "server-side" if flags else "client-side")
    assert told["changes"] == [
        {"field": "spec.config.max_connections", "old": 200, "new": 300},
        {"field": "spec.config.wait_timeout", "old": 60, "new": None},
    ]
    apply(cluster, edited, *flags)
    assert cluster.resource["spec"]["config"] == {"max_connections": 300, "long_query_time": 2}
    assert diff(cluster, edited)[0] == 0

    for fields, why in (
        ({"fromBackup": {"name": "nightly"}}, "cannot be added to a cluster that exists"),
        ({"replcas": 2}, "did you mean replicas?"),
        ({"replicas": "two"}, "spec.replicas"),
    ):
        code, told = diff(cluster, manifest(**fields))
        assert (code, told["verdict"]) == (3, "refused")
        assert why in " ".join(told["refusals"])

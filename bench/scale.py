"""One operator with 1, 100 and 1,000 clusters, on a real API server. Their pods stay Pending."""

import argparse
import contextlib
import itertools
import json
import secrets
import socket
import sys
import time
from statistics import median

import yaml

from bench.plane import Operator, plane
from pilotage.api.schema import Kind
from pilotage.cli import engines
from pilotage.kube import kinds
from pilotage.kube.client import path
from tests import release
from tests.e2e.harness import kube
from tests.e2e.harness.cluster import EXAMPLES
from tests.e2e.harness.kube import until

KINDS = {definition.kind.name: definition.kind for definition in engines.DEFINITIONS}
MANIFESTS = [
    yaml.safe_load((EXAMPLES / f"{name}.yaml").read_text())
    for name in ("mysql", "elasticsearch", "opensearch", "cassandra")
]
WEBHOOK = Kind(
    "admissionregistration.k8s.io/v1",
    "ValidatingWebhookConfiguration",
    "validatingwebhookconfigurations",
    False,
)
NAMESPACES = [f"team-{number}" for number in range(21)]
STUCK, STRANGERS, REST = NAMESPACES[1], 2000, 30


def create(kind, namespace, body):
    kube.http().post(path(kind, namespace), json=body).raise_for_status()


def cluster(number):
    body = MANIFESTS[number % len(MANIFESTS)] | {"metadata": {"name": f"db{number}"}}
    return KINDS[body["kind"]], NAMESPACES[number % len(NAMESPACES)], body


def pods(size):
    specs = (cluster(number)[2]["spec"] for number in range(size))
    return sum(pool["replicas"] for spec in specs for pool in spec.get("nodePools", [spec]))


def require_built(size):
    found = [body for kind in KINDS.values() for body in kube.items(kind)]
    assert len(found) == size
    assert sum(body["status"]["replicas"] for body in found) == pods(size)
    reasons = {condition["reason"] for body in found for condition in body["status"]["conditions"]}
    assert not reasons & {"Failed", "InvalidSpec", "PodMissing"}, reasons


def edit(number):
    kind, namespace, body = cluster(number)
    change = {"spec": {"serviceAccount": {"annotations": {"edit": secrets.token_hex(4)}}}}
    return kube.patch(kind, namespace, body["metadata"]["name"], change)["metadata"]


def reaction(runs=31):
    """From the answer to an edit until a watch shows a status for it, which follows the change that it asks for."""
    (kind, namespace, body), times = cluster(0), []
    query = {"watch": 1, "resourceVersion": 0, "fieldSelector": f"metadata.name={body['metadata']['name']}"}
    with kube.http().stream("GET", path(kind, namespace), params=query, timeout=120) as response:
        statuses = (json.loads(line)["object"]["status"] for line in response.iter_lines())
        for _ in range(runs):
            generation, began = edit(0)["generation"], time.monotonic()
            next(status for status in statuses if status["observedGeneration"] == generation)
            times.append(time.monotonic() - began)
            time.sleep(0.25)
    return median(times), max(times)


@contextlib.contextmanager
def hanging(namespace):
    """Every write of a ServiceAccount there waits ten seconds for a webhook, and fails."""
    with socket.create_server(("127.0.0.1", 0), backlog=1000) as silent:
        hook = {
            "name": "silent.pilotage.dev",
            "clientConfig": {"url": f"https://127.0.0.1:{silent.getsockname()[1]}"},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [
                {
                    "apiGroups": [""],
                    "apiVersions": ["v1"],
                    "operations": ["*"],
                    "resources": ["serviceaccounts"],
                }
            ],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        create(WEBHOOK, "", {"metadata": {"name": "silent"}, "webhooks": [hook]})
        time.sleep(2)
        yield
        kube.delete(WEBHOOK, "", "silent")


def grow(folder, before, size, python):
    with Operator.started(folder, python) as operator:
        operator.settle()
        began, cpu = time.monotonic(), operator.cpu
        for number in range(before, size):
            create(*cluster(number))
        seconds, added = operator.settle(10) - began, size - before
        require_built(size)
        reads, writes = operator.requests()
        cpu = (operator.cpu - cpu) / added
        print(
            f"{size} clusters, {pods(size)} pods\n"
            f"  making {added}: {seconds:.1f} s; for each {seconds / added:.3f} s, "
            f"{cpu:.3f} s of CPU, "
            f"{reads / added:.0f} reads and {writes / added:.0f} writes; peak {operator.peak:.0f} MB"
        )
        return {"creation": seconds / added, "creation's CPU": cpu}


def start(folder, python):
    """Return the CPU seconds that a new operator takes until it is at rest. It must find nothing to write."""
    with Operator.started(folder, python) as operator:
        operator.settle()
        assert operator.requests()[1] == 0
        return operator.cpu


def observe(folder, python):
    starts = [start(folder, python) for _ in range(3)]
    print(f"  a new operator: {median(starts):.1f} s of CPU ({min(starts):.1f}-{max(starts):.1f})")
    with Operator.started(folder, python) as operator:
        operator.settle()
        operator.requests()
        cpu = operator.cpu
        time.sleep(REST)
        reads, writes = operator.requests()
        print(
            f"  {REST} s at rest: {reads} reads, {writes} writes, {(operator.cpu - cpu) / REST:.2%} of a core"
        )
        scrape = median(operator.scrape() for _ in range(5))
        print(f"  a scrape: {scrape * 1000:.0f} ms")
        usual, worst = reaction()
        print(
            f"  one edit: {usual * 1000:.0f} ms, at worst {worst * 1000:.0f} ms; peak {operator.peak:.0f} MB"
        )
        return {
            "a new operator's CPU": median(starts),
            "a scrape": scrape,
            "an edit": usual,
            "memory": operator.peak,
        }


def disturb(folder, python, size, usual):
    with Operator.started(folder, python) as operator:
        operator.settle()
        operator.requests()
        cpu, peak = operator.cpu, operator.peak
        for number in range(STRANGERS):
            metadata, spec = {"name": f"stranger{number}"}, {"containers": [{"name": "a", "image": "a"}]}
            create(kinds.POD, NAMESPACES[0], {"metadata": metadata, "spec": spec})
            create(kinds.SECRET, NAMESPACES[0], {"metadata": metadata, "stringData": {"a": "a" * 10_000}})
        print(
            f"{STRANGERS} pods and {STRANGERS} Secrets that are not ours: {operator.cpu - cpu:.2f} s of CPU, "
            f"{operator.peak - peak:.1f} MB, {sum(operator.requests())} requests"
        )
        with hanging(STUCK):
            stuck = [number for number in range(size) if cluster(number)[1] == STUCK]
            for number in stuck:
                edit(number)
            slowed, worst = reaction(61)
            kind, _, body = cluster(stuck[0])
            until(
                lambda: "webhook" in str(kube.get(kind, STUCK, body["metadata"]["name"])["status"]),
                "its reason",
            )
        print(
            f"one edit while {len(stuck)} clusters hang: {slowed * 1000:.0f} ms, "
            f"{slowed / usual:.1f} x as long as without; at worst {worst * 1000:.0f} ms"
        )


def measure(python, sizes, profile=None, disturbed=False):
    """Print the figures of the operator that this interpreter has, and return those of the largest size."""
    profiled = [*python, "-m", "cProfile", "-o", profile] if profile else python
    with plane(python) as folder:
        for name in NAMESPACES:
            create(kube.NAMESPACE, "", {"metadata": {"name": name}})
        rows = []
        for before, size in itertools.pairwise([0, *sizes]):
            rows.append(grow(folder, before, size, profiled) | observe(folder, python))
            print(f"  that is {rows[-1]['an edit'] / rows[0]['an edit']:.2f} x the time with {sizes[0]}")
        if disturbed:
            disturb(folder, python, sizes[-1], rows[-1]["an edit"])
    return rows[-1]


def main():
    parser = argparse.ArgumentParser(prog="bench/scale", description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 100, 1000])
    parser.add_argument("--profile", metavar="FILE", help="write cProfile's figures for the last creation")
    parser.add_argument(
        "--released", action="store_true", help="measure the last release at the last size too"
    )
    args = parser.parse_args()
    today = measure([sys.executable], args.sizes, args.profile, disturbed=True)
    if args.released:
        print("The last release")
        for name, figure in measure(release.python(), args.sizes[-1:]).items():
            print(f"{name}: today takes {today[name] / figure:.2f} x as much")


if __name__ == "__main__":
    main()

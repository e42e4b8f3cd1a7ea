"""Adapters: what the hub must know about each kind that it can federate.

Every method is a pure function. The engines add their own adapters. A `body` is an object as the hub would
write it, and a `copy` is one as a site has it, with its status.
"""

from collections.abc import Iterator, Mapping, Sequence

from pilotage.api import meta
from pilotage.api.federation import MAX_REPLICAS
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json, Kind, Problem
from pilotage.controller.result import Wait
from pilotage.federation.references import Reference, references
from pilotage.federation.view import FederationView, Steering
from pilotage.kube import kinds, secrets


class Adapter:
    """The base of all adapters. Used as it is, it suits a kind that is only copied, such as a ConfigMap."""

    counted = False  # The kind has replicas, and a health that a rollout must wait for.
    holds_data = False  # Its replicas cannot move in an outage, and its copies outlive the FederatedResource.
    has_primary = False  # It is Ready only if its primary site serves.
    most = MAX_REPLICAS  # The most replicas that one site can have.

    def __init__(self, kind: Kind) -> None:
        self.kind = kind

    def problems(self, name: str, template: Json, scheduled: bool) -> Iterator[Problem]:
        """Yield what is wrong in the template. `scheduled` says whether the spec has `scheduling`."""
        if scheduled and not self.counted:
            yield Problem(("spec", "scheduling"), f"a {self.kind.name} has no replicas to divide")

    def prepared(self, name: str, site: str, body: Json) -> Json:
        """Return the template as a site gets it, before that site's overrides."""
        return body

    def replicas(self, body: Json) -> int:
        """Return how many replicas the object asks for."""
        return 0

    def scaled(self, body: Json, replicas: int) -> Json:
        """Return the object with this many replicas."""
        return body

    def ready(self, copy: Json) -> int:
        """Return how many of a copy's replicas are ready."""
        return int(copy.get("status", {}).get("readyReplicas", 0))

    def serves(self, copy: Json) -> bool:
        """Return whether a copy serves clients, which decides the Ready condition."""
        return True

    def trouble(self, copy: Json) -> Wait | None:
        """Return why a copy is not healthy on its current spec, or None if it is."""
        return None

    def pods(self, copy: Json) -> str:
        """Return a label selector if the hub must list the copy's pods now, or "" if it need not."""
        return ""

    def references(self, body: Json) -> set[Reference]:
        """Return the Secrets and ConfigMaps that the object names, which are copied to its site with it."""
        return set()

    def steer(self, view: FederationView, wanted: Mapping[str, Json]) -> Steering:
        """Return what ties the copies together, such as which site each one replicates from.

        `wanted` has the sites that are to have a copy, including the unreachable ones, in the placement's
        order.
        """
        return Steering()

    def drained(self, view: FederationView, site: str, copy: Json) -> Wait | Json | None:
        """Return None if a copy that is no longer wanted may be deleted now.

        Otherwise return a Wait that says why not, or the spec fields that make it hand over its data.
        """
        return None


class Secret(Adapter):
    """The adapter for Secrets."""

    def prepared(self, name: str, site: str, body: Json) -> Json:
        """Fold stringData into data, since a key that is dropped from stringData would stay on the copy."""
        data = body.get("data", {}) | secrets.data(body.get("stringData", {}))
        return {key: value for key, value in body.items() if key != "stringData"} | {"data": data}


class Workload(Adapter):
    """The adapter for a kind with `spec.replicas`, such as a Deployment."""

    counted = True

    def replicas(self, body: Json) -> int:
        return int(body.get("spec", {}).get("replicas", 1))

    def scaled(self, body: Json, replicas: int) -> Json:
        return body | {"spec": body.get("spec", {}) | {"replicas": replicas}}

    def serves(self, copy: Json) -> bool:
        return self.ready(copy) > 0

    def trouble(self, copy: Json) -> Wait | None:
        status = copy.get("status", {})
        wanted = self.replicas(copy)
        counts = ["replicas", "availableReplicas"]
        if self.kind == kinds.DEPLOYMENT:
            counts.append("updatedReplicas")
        observed = status.get("observedGeneration") == copy["metadata"]["generation"]
        if observed and all(status.get(count, 0) == wanted for count in counts):
            return None
        for entry in status.get("conditions", ()):
            if entry["type"] == "ReplicaFailure" or entry.get("reason") == "ProgressDeadlineExceeded":
                return Wait(entry["reason"], entry["message"])
        return Wait(
            Reason.REPLICAS_UNREADY, f"Waiting for {wanted} replicas to be available on the current spec."
        )

    def pods(self, copy: Json) -> str:
        selector = copy["spec"]["selector"]
        terms = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
        for expression in selector.get("matchExpressions", ()):
            key, operator = expression["key"], expression["operator"]
            if operator == "Exists":
                terms.append(key)
            elif operator == "DoesNotExist":
                terms.append(f"!{key}")
            else:
                terms.append(f"{key} {operator.lower()} ({','.join(expression.get('values', ()))})")
        return ",".join(terms) if self.ready(copy) < self.replicas(copy) else ""

    def references(self, body: Json) -> set[Reference]:
        return set(references(body.get("spec", {}).get("template")))


class Database(Workload):
    """The base for Pilotage's own clusters.

    The copies share a CA and passwords, through a Secret that the hub makes.
    """

    holds_data = True
    engine = ""

    def prepared(self, name: str, site: str, body: Json) -> Json:
        return body | {"spec": {"trustSecret": trust_secret(name)} | body.get("spec", {})}

    def serves(self, copy: Json) -> bool:
        return bool(condition(copy, "Ready").get("status") == "True")

    def trouble(self, copy: Json) -> Wait | None:
        found = condition(copy, "Healthy")
        if found.get("observedGeneration") != copy["metadata"]["generation"]:
            return Wait(Reason.NOT_OBSERVED, "Waiting for the site's operator to see the spec.")
        return None if found["status"] == "True" else Wait(found["reason"], found.get("message", ""))

    def pods(self, copy: Json) -> str:
        return ""

    def references(self, body: Json) -> set[Reference]:
        return set(references(body.get("spec")))


class Pooled(Database):
    """The base for clusters of node pools. The replicas that are divided among sites are those of the last pool."""

    def problems(self, name: str, template: Json, scheduled: bool) -> Iterator[Problem]:
        pools = template.get("spec", {}).get("nodePools")
        if not isinstance(pools, list) or not pools or not all(isinstance(pool, dict) for pool in pools):
            yield Problem(("spec", "template", "spec", "nodePools"), "give a list of pools")

    def replicas(self, body: Json) -> int:
        return int(body["spec"]["nodePools"][-1].get("replicas", 0))

    def scaled(self, body: Json, replicas: int) -> Json:
        *others, last = body["spec"]["nodePools"]
        return body | {"spec": body["spec"] | {"nodePools": [*others, last | {"replicas": replicas}]}}

    def ready(self, copy: Json) -> int:
        last = copy["spec"]["nodePools"][-1]["name"]
        return sum(
            pool["readyReplicas"] for pool in copy.get("status", {}).get("pools", ()) if pool["name"] == last
        )

    def pods(self, copy: Json) -> str:
        return f"{meta.ENGINE}={self.engine},{meta.CLUSTER}={copy['metadata']['name']}"


def restore_on_first_only(copy: Json | None, first: bool) -> Json:
    """Return the steering fields that take `fromBackup` out of every copy but the first.

    Only the first is restored from the backup, and the others are filled from it. A copy that exists keeps
    what it was created with.
    """
    restores = "fromBackup" in copy["spec"] if copy else first
    return {} if restores else {"fromBackup": None}


def trust_secret(name: str) -> str:
    """Return the name of the trustSecret that the hub makes for a FederatedResource."""
    return f"{name}-federation-trust"


def condition(copy: Json, name: str) -> Json:
    """Return an object's condition of this type, or an empty dict."""
    return next(
        (entry for entry in copy.get("status", {}).get("conditions", ()) if entry["type"] == name), {}
    )


def addresses(pods: Sequence[Json]) -> list[str]:
    """Return the IP addresses of the pods that are ready, in the order of their names."""
    ready = (pod for pod in pods if condition(pod, "Ready").get("status") == "True")
    return [pod["status"]["podIP"] for pod in sorted(ready, key=lambda pod: pod["metadata"]["name"])]


BUILT_IN = (
    Workload(kinds.DEPLOYMENT),
    Workload(kinds.REPLICA_SET),
    Secret(kinds.SECRET),
    Adapter(kinds.CONFIG_MAP),
    Adapter(kinds.SERVICE),
)

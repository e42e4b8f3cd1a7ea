"""What the hub must know of a kind. Every method is a pure function. The engines add their own adapters."""

from collections.abc import Iterator, Mapping, Sequence

from pilotage.api import meta
from pilotage.api.federation import MAX_REPLICAS
from pilotage.api.schema import Json, Kind, Problem
from pilotage.controller.result import Wait
from pilotage.federation.references import Reference, references
from pilotage.federation.view import Fleet, Steering
from pilotage.kube import kinds, secrets


class Adapter:
    """As it is, for a kind that is only copied."""

    counted = False  # It has replicas, and a health that a change must wait for.
    holds_data = False
    has_primary = False  # Only its primary site serves.
    most = MAX_REPLICAS  # On one site.

    def __init__(self, kind: Kind) -> None:
        self.kind = kind

    def problems(self, name: str, template: Json, scheduled: bool) -> Iterator[Problem]:
        if scheduled and not self.counted:
            yield Problem(("spec", "scheduling"), f"a {self.kind.name} has no replicas to divide")

    def prepared(self, name: str, site: str, body: Json) -> Json:
        """The template as a site gets it, before the overrides."""
        return body

    def replicas(self, body: Json) -> int:
        return 0

    def scaled(self, body: Json, replicas: int) -> Json:
        return body

    def ready(self, copy: Json) -> int:
        return int(copy.get("status", {}).get("readyReplicas", 0))

    def serves(self, copy: Json) -> bool:
        return True

    def trouble(self, copy: Json) -> Wait | None:
        return None

    def pods(self, copy: Json) -> str:
        """A label selector, if the decisions need to see its pods now."""
        return ""

    def references(self, body: Json) -> set[Reference]:
        """The Secrets and ConfigMaps that travel with it."""
        return set()

    def steer(self, fleet: Fleet, wanted: Mapping[str, Json]) -> Steering:
        """`wanted` has the sites that are to have a copy, the unreachable ones too, in the placement's order."""
        return Steering()

    def drained(self, fleet: Fleet, site: str, copy: Json) -> Wait | Json | None:
        """None if a copy that is no longer wanted may be deleted. Else why not, or the fields that drain it."""
        return None


class Secret(Adapter):
    def prepared(self, name: str, site: str, body: Json) -> Json:
        """A key that is dropped from stringData would stay on the copy."""
        data = body.get("data", {}) | secrets.data(body.get("stringData", {}))
        return {key: value for key, value in body.items() if key != "stringData"} | {"data": data}


class Workload(Adapter):
    counted = True

    def replicas(self, body: Json) -> int:
        return int(body.get("spec", {}).get("replicas", 1))

    def scaled(self, body: Json, replicas: int) -> Json:
        return body | {"spec": body.get("spec", {}) | {"replicas": replicas}}

    def serves(self, copy: Json) -> bool:
        return self.ready(copy) > 0

    def trouble(self, copy: Json) -> Wait | None:
        status, wanted = copy.get("status", {}), self.replicas(copy)
        counts = ["replicas", "availableReplicas", *["updatedReplicas"] * (self.kind == kinds.DEPLOYMENT)]
        observed = status.get("observedGeneration") == copy["metadata"]["generation"]
        if observed and all(status.get(each, 0) == wanted for each in counts):
            return None
        for each in status.get("conditions", ()):
            if each["type"] == "ReplicaFailure" or each.get("reason") == "ProgressDeadlineExceeded":
                return Wait(each["reason"], each["message"])
        return Wait("ReplicasUnready", f"Waiting for {wanted} replicas to be available on the current spec.")

    def pods(self, copy: Json) -> str:
        selector = copy["spec"]["selector"]
        terms = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
        for each in selector.get("matchExpressions", ()):
            key, operator, values = each["key"], each["operator"], ",".join(each.get("values", ()))
            terms.append(
                {"Exists": key, "DoesNotExist": f"!{key}"}.get(
                    operator, f"{key} {operator.lower()} ({values})"
                )
            )
        return ",".join(terms) if self.ready(copy) < self.replicas(copy) else ""

    def references(self, body: Json) -> set[Reference]:
        return set(references(body.get("spec", {}).get("template")))


class Database(Workload):
    """The copies share a CA and their passwords, through a Secret that the hub makes."""

    holds_data = True
    engine = ""

    def prepared(self, name: str, site: str, body: Json) -> Json:
        return body | {"spec": {"trustSecret": trust_secret(name)} | body.get("spec", {})}

    def serves(self, copy: Json) -> bool:
        return bool(condition(copy, "Ready").get("status") == "True")

    def trouble(self, copy: Json) -> Wait | None:
        found = condition(copy, "Healthy")
        if found.get("observedGeneration") != copy["metadata"]["generation"]:
            return Wait("NotObserved", "Waiting for the site's operator to see the spec.")
        return None if found["status"] == "True" else Wait(found["reason"], found.get("message", ""))

    def pods(self, copy: Json) -> str:
        return ""

    def references(self, body: Json) -> set[Reference]:
        return set(references(body.get("spec")))


class Pooled(Database):
    """The replicas that are divided are those of the last pool."""

    def problems(self, name: str, template: Json, scheduled: bool) -> Iterator[Problem]:
        pools = template.get("spec", {}).get("nodePools")
        if not isinstance(pools, list) or not pools or not all(isinstance(each, dict) for each in pools):
            yield Problem(("spec", "template", "spec", "nodePools"), "give a list of pools")

    def replicas(self, body: Json) -> int:
        return int(body["spec"]["nodePools"][-1].get("replicas", 0))

    def scaled(self, body: Json, replicas: int) -> Json:
        *others, last = body["spec"]["nodePools"]
        return body | {"spec": body["spec"] | {"nodePools": [*others, last | {"replicas": replicas}]}}

    def ready(self, copy: Json) -> int:
        last = copy["spec"]["nodePools"][-1]["name"]
        return sum(
            each["readyReplicas"] for each in copy.get("status", {}).get("pools", ()) if each["name"] == last
        )

    def pods(self, copy: Json) -> str:
        return f"{meta.ENGINE}={self.engine},{meta.CLUSTER}={copy['metadata']['name']}"


def first_only(copy: Json | None, first: bool) -> Json:
    """Only the first copy is restored from a backup. The others are filled from that one."""
    return {} if ("fromBackup" in copy["spec"] if copy else first) else {"fromBackup": None}


def trust_secret(name: str) -> str:
    return f"{name}-federation-trust"


def condition(copy: Json, name: str) -> Json:
    return next((each for each in copy.get("status", {}).get("conditions", ()) if each["type"] == name), {})


def addresses(pods: Sequence[Json]) -> list[str]:
    """Of those that are ready, by name."""
    ready = (each for each in pods if condition(each, "Ready").get("status") == "True")
    return [each["status"]["podIP"] for each in sorted(ready, key=lambda each: each["metadata"]["name"])]


BUILT_IN = (
    Workload(kinds.DEPLOYMENT),
    Workload(kinds.REPLICA_SET),
    Secret(kinds.SECRET),
    Adapter(kinds.CONFIG_MAP),
    Adapter(kinds.SERVICE),
)

"""Find a cluster by the name that a user gives, list its members, and wait until they are healthy."""

import asyncio
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import typer

from pilotage.api import meta, pilot
from pilotage.api.cluster import OBJECT_NAME, Cluster, ClusterStatus
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json, Kind
from pilotage.cli.engines import ENGINES, Wiring
from pilotage.cli.output import printable, suggestion
from pilotage.errors import Refusal
from pilotage.kube import kinds
from pilotage.kube.client import ApiError, Kube

NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="A cluster, as NAME or KIND/NAME.")]


@dataclass(frozen=True)
class FoundCluster:
    """A cluster resource as the API server returned it, with its engine."""

    engine: Wiring
    body: Json

    @property
    def name(self) -> str:
        return str(self.body["metadata"]["name"])

    @property
    def namespace(self) -> str:
        return str(self.body["metadata"]["namespace"])

    @property
    def kind(self) -> Kind:
        return self.engine.definition.kind

    @property
    def selector(self) -> str:
        return f"{meta.CLUSTER}={self.name},{meta.ENGINE}={self.engine.client.name}"

    @property
    def status(self) -> ClusterStatus:
        return msgspec.convert(self.body.get("status", {}), ClusterStatus)

    @property
    def model(self) -> Cluster:
        """The typed resource. Raises Refusal if it does not fit the engine's model."""
        try:
            model: Cluster = msgspec.convert(self.body, self.engine.definition.model)
        except msgspec.ValidationError as error:
            raise Refusal(f"The cluster {self.name} cannot be read: {error}.") from error
        return model

    @property
    def observed(self) -> bool:
        """Whether the status describes the current spec."""
        return bool(self.status.observed_generation == self.body["metadata"]["generation"])

    def has_condition(self, condition: str) -> bool:
        """Whether the condition of this type is True."""
        found = self.status.condition(condition)
        return found is not None and found.status == "True"

    @property
    def healthy(self) -> bool:
        return self.observed and self.has_condition("Healthy")

    @property
    def waiting(self) -> tuple[str, str]:
        """The reason and message of what the cluster is waiting for, or two empty strings."""
        if not self.observed:
            return "NotObserved", "the operator has not seen this spec yet"
        found = self.status.condition("Progressing")
        if found and (found.status == "True" or not self.healthy or found.reason == Reason.AWAITING_WINDOW):
            return found.reason, found.message
        return "", ""


@dataclass(frozen=True)
class Member:
    """One member of a cluster: its pilot's last report, and its pod if it has one."""

    name: str
    status: pilot.PilotStatus
    pod: Json | None
    pool: str

    @property
    def fresh(self) -> bool:
        """Whether the report is from the pod that runs now."""
        return self.pod is not None and self.pod["metadata"]["uid"] == self.status.pod_uid

    @property
    def node(self) -> str:
        return str(self.pod["spec"].get("nodeName", "")) if self.pod else ""

    @property
    def healthy(self) -> bool:
        return self.fresh and self.status.healthy

    @property
    def ready(self) -> bool:
        conditions = (self.pod or {}).get("status", {}).get("conditions", ())
        return any(condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions)


def parse(text: str) -> tuple[list[Wiring], str]:
    """Split NAME or KIND/NAME into the engines that it may mean, and the name."""
    kind, _, name = text.rpartition("/")
    if not re.fullmatch(OBJECT_NAME, name):
        raise Refusal(f"{name!r} cannot be a name, which has lower-case letters, digits and '-'.")
    engines = [
        engine for engine in ENGINES if not kind or kind.lower().partition(".")[0] in _spellings(engine)
    ]
    if not engines:
        known = ", ".join(engine.definition.kind.name for engine in ENGINES)
        raise Refusal(f"{kind!r} is not a kind of cluster: Pilotage has {known}.")
    return engines, name


def _spellings(engine: Wiring) -> tuple[str, ...]:
    kind = engine.definition.kind
    return kind.name.lower(), kind.plural, engine.definition.short_name, engine.client.name


async def list_objects(kube: Kube, kind: Kind, namespace: str, **selectors: str) -> list[Json]:
    """List objects of a kind. If its CRD is missing, tell the user to install Pilotage."""
    try:
        return (await kube.list(kind, namespace, **selectors))[0]
    except ApiError as error:
        if error.code == 404:
            raise Refusal(
                "Pilotage's CRDs are not in this Kubernetes cluster: run `pilotage install`."
            ) from error
        raise


async def list_if_allowed(kube: Kube, kind: Kind, namespace: str, **selectors: str) -> list[Json]:
    """List objects of a kind, or none if the user may not read them or the CRD is missing."""
    try:
        return (await kube.list(kind, namespace, **selectors))[0]
    except ApiError as error:
        if error.code in (403, 404):
            return []
        raise


async def list_clusters(kube: Kube, namespace: str) -> list[FoundCluster]:
    """List the clusters of every engine in a namespace, or in all namespaces for ""."""
    return [
        FoundCluster(engine, body)
        for engine in ENGINES
        for body in await list_objects(kube, engine.definition.kind, namespace)
    ]


async def find(kube: Kube, namespace: str, text: str) -> FoundCluster:
    """Return the one cluster that NAME or KIND/NAME means. Refuse if there is none, or several."""
    engines, name = parse(text)
    found = []
    forbidden = []
    for engine in engines:
        try:
            if body := await kube.get(engine.definition.kind, namespace, name):
                found.append(FoundCluster(engine, body))
        except ApiError as error:
            if error.code != 403:
                raise
            forbidden.append(error)  # A user may have rights to one kind only.
    if forbidden and not found:
        raise forbidden[0]
    if len(found) > 1:
        raise Refusal(
            f"{name} is ambiguous: say {' or '.join(f'{cluster.kind.name}/{name}' for cluster in found)}."
        )
    if not found:
        hint = suggestion(name, [cluster.name for cluster in await list_clusters(kube, namespace)])
        raise Refusal(f"There is no cluster {name} in the namespace {namespace}{hint or '.'}")
    return found[0]


async def read_again(kube: Kube, cluster: FoundCluster) -> FoundCluster:
    """Return the cluster as it is now."""
    return await find(kube, cluster.namespace, f"{cluster.kind.name}/{cluster.name}")


async def members(kube: Kube, cluster: FoundCluster) -> list[Member]:
    """Return one member for each of the cluster's Pilots, ordered by pool and ordinal."""
    pilots, pods = await asyncio.gather(
        *(
            list_objects(kube, kind, cluster.namespace, labelSelector=cluster.selector)
            for kind in (pilot.KIND, kinds.POD)
        )
    )
    running = _by_name(pods)
    return [
        Member(
            name,
            msgspec.convert(body.get("status", {}), pilot.PilotStatus),
            running.get(name),
            running.get(name, body)["metadata"].get("labels", {}).get(meta.POOL, ""),
        )
        for name, body in sorted(_by_name(pilots).items(), key=lambda pair: _sort_key(pair[0]))
    ]


async def wait_until_healthy(
    kube: Kube, cluster: FoundCluster, seconds: float, report: Callable[[str], None]
) -> tuple[FoundCluster, list[Member]]:
    """Return the cluster and its members once all are healthy, and report each new cause of the wait.

    Raises Refusal after `seconds`. The members are checked too because, with the operator down,
    the conditions stand still while the pilots go on reporting.
    """
    deadline, reported = time.monotonic() + seconds, ""
    while True:
        cluster = await read_again(kube, cluster)
        found = await members(kube, cluster)
        if not cluster.healthy:
            cause = printable(": ".join(filter(None, cluster.waiting)).rstrip(".") or cluster.status.phase)
        elif unhealthy := [member.name for member in found if not member.healthy]:
            cause = f"{unhealthy[0]} is not well"
        else:
            return cluster, found
        if time.monotonic() >= deadline:
            raise Refusal(f"{cluster.name} is not Healthy after {seconds:g} s: {cause}.")
        if cause != reported:
            report(cause)
            reported = cause
        await asyncio.sleep(0.5)


def _sort_key(member: str) -> tuple[str, str]:
    """Order by pool, then by ordinal as a number, so that 10 follows 9."""
    pool, _, ordinal = member.rpartition("-")
    return pool, ordinal.zfill(10)


def _by_name(objects: list[Json]) -> dict[str, Any]:
    return {body["metadata"]["name"]: body for body in objects}

"""Read everything that a support bundle holds. What cannot be read is noted, and stops nothing else."""

import asyncio
import re
from collections.abc import Awaitable, Iterator
from typing import Any, TypeVar

from pilotage.api import backup, federation, meta, operation, pilot
from pilotage.api.cluster import OBJECT_NAME
from pilotage.api.schema import Json, Kind
from pilotage.cli import diagnosis, summary
from pilotage.cli.clusters import FoundCluster
from pilotage.cli.engines import ENGINES
from pilotage.cli.limit_ranges import LIMIT_RANGE
from pilotage.errors import Refusal
from pilotage.install.objects import NAME, NAMESPACE
from pilotage.kube import kinds, secrets
from pilotage.kube.client import ApiError, Kube

T = TypeVar("T")
MAX_LOG_BYTES = 16 * 2**20
_OPERATOR_SELECTOR = f"app.kubernetes.io/name={NAME}"
_LABELLED_KINDS = (
    pilot.KIND,
    kinds.POD,
    kinds.CLAIM,
    kinds.STATEFUL_SET,
    kinds.SERVICE,
    kinds.LEASE,
    kinds.BUDGET,
    kinds.ROLE,
)
_KINDS_NAMING_A_CLUSTER = (operation.KIND, backup.BACKUP, backup.SCHEDULE)
_QUOTA = Kind("v1", "ResourceQuota", "resourcequotas")
_SECRET_REFERENCES = ("passwordSecret", "secretKeyRef", "secretRef")


class Collector:
    """Collects objects, logs and statuses in its attributes. Nothing in them is redacted yet."""

    def __init__(self, kube: Kube, namespace: str, tail: int) -> None:
        self._kube = kube
        self._namespace = namespace
        self._tail = tail
        self._concurrency = asyncio.Semaphore(8)
        self.clusters: list[FoundCluster] = []
        self.objects: dict[str, list[Json]] = {}  # By file name, without `.yaml`.
        self.texts: dict[str, str] = {}  # Logs, records and statuses, by file name.
        self.secrets: list[dict[str, bytes]] = []
        self.unread: dict[str, str] = {}  # What could not be read, and why.
        self.kubernetes = ""

    async def collect(self, only: FoundCluster | None, operator_namespace: str | None) -> None:
        """Read one cluster, or all in the namespace, with the operator and the nodes."""
        self.kubernetes = (await self._kube.request_json("GET", "/version")).get("gitVersion", "")
        await asyncio.gather(
            self._collect_clusters(only),
            self._collect_operator(operator_namespace),
            self._collect_kubernetes(),
        )

    async def _collect_clusters(self, only: FoundCluster | None) -> None:
        namespace = self._namespace
        selector = only.selector if only else meta.ENGINE
        for engine in [only.engine] if only else ENGINES:
            found = [only.body] if only else await self._list(engine.definition.kind, namespace)
            self.clusters += [
                FoundCluster(engine, body) for body in self._keep("", engine.definition.kind, found)
            ]
        for kind in _LABELLED_KINDS:
            self._keep("", kind, await self._list(kind, namespace, labelSelector=selector))
        for kind in _KINDS_NAMING_A_CLUSTER:
            wanted = {"kind": only.kind.name, "name": only.name} if only else None
            found = await self._list(kind, namespace)
            self._keep("", kind, [body for body in found if wanted in (None, body["spec"]["cluster"])])
        for kind in (backup.STORE, _QUOTA, LIMIT_RANGE):
            self._keep("", kind, await self._list(kind, namespace))
        found = await self._list(federation.RESOURCE, namespace)
        self._keep("", federation.RESOURCE, [body for body in found if not only or _name(body) == only.name])
        for config_map in await self._list(kinds.CONFIG_MAP, namespace, labelSelector=selector):
            if _name(config_map).endswith("-record"):  # The others repeat `config`.
                self.texts[f"records/{_name(config_map)}.json"] = "\n".join(
                    config_map.get("data", {}).values()
                )
        own = [body for file, found in self.objects.items() if "/" not in file for body in found]
        events = await self._list(kinds.EVENT, namespace)
        # Names are matched by prefix too, because a pod that is gone has left Events.
        bases = tuple(f"{cluster.name}-{cluster.engine.client.infix}" for cluster in self.clusters)
        names = set(map(_name, own))
        self._keep_events(
            "", [event for event in events if (name := _subject(event)) in names or name.startswith(bases)]
        )
        await asyncio.gather(
            self._collect_secrets(selector, own),
            self._collect_logs("", self.objects.get(kinds.POD.plural, [])),
            *map(self._collect_status, self.clusters),
        )

    async def _collect_operator(self, operator_namespace: str | None) -> None:
        if not operator_namespace:
            found = await self._try(
                "the operator's namespace",
                self._kube.list(kinds.DEPLOYMENT, labelSelector=_OPERATOR_SELECTOR),
            )
            operator_namespace = found[0][0]["metadata"]["namespace"] if found and found[0] else NAMESPACE
        for kind in (kinds.DEPLOYMENT, kinds.POD):
            self._keep(
                "operator/",
                kind,
                await self._list(kind, operator_namespace, labelSelector=_OPERATOR_SELECTOR),
            )
        lease = await self._try(
            f"the lease {operator_namespace}/{NAME}", self._kube.get(kinds.LEASE, operator_namespace, NAME)
        )
        self._keep("operator/", kinds.LEASE, [lease] if lease else [])
        events = await self._list(kinds.EVENT, operator_namespace)
        self._keep_events("operator/", [event for event in events if _subject(event).startswith(NAME)])
        if not (pods := self.objects.get(f"operator/{kinds.POD.plural}", [])):
            self.unread["the operator's log"] = f"no pod of the operator was found in {operator_namespace}"
        await self._collect_logs("operator/", pods)

    async def _collect_kubernetes(self) -> None:
        self._keep(
            "kubernetes/", kinds.NODE, [_trimmed_node(node) for node in await self._list(kinds.NODE, "")]
        )
        classes = await self._list(diagnosis.STORAGE_CLASS, "")  # Some drivers take passwords as parameters.
        self._keep("kubernetes/", diagnosis.STORAGE_CLASS, [body | {"parameters": None} for body in classes])
        self._keep("kubernetes/", federation.SITE, await self._list(federation.SITE, ""))

    async def _collect_secrets(self, selector: str, objects: list[Json]) -> None:
        """Read the clusters' Secrets, only to know what to redact. They never go into the bundle."""
        found = await self._list(kinds.SECRET, self._namespace, labelSelector=selector)
        for name in sorted(set(_secret_names(objects)) - set(map(_name, found))):
            if body := await self._try(
                f"the secret {name}", self._kube.get(kinds.SECRET, self._namespace, name)
            ):
                found.append(body)
        self.secrets = [secrets.values(secret) for secret in found]

    async def _collect_status(self, cluster: FoundCluster) -> None:
        name = f"{cluster.kind.name}/{cluster.name}"
        if found := await self._try(
            f"the status of {name}", summary.of_cluster(self._kube, self._namespace, name)
        ):
            self.texts[f"status/{cluster.name}-{cluster.engine.client.infix}.txt"] = "\n".join(
                [*found.lines, ""]
            )

    async def _collect_logs(self, folder: str, pods: list[Json]) -> None:
        await asyncio.gather(
            *(
                self._collect_log(folder, pod, container["name"], previous)
                for pod in pods
                for key in ("initContainerStatuses", "containerStatuses")
                for container in pod.get("status", {}).get(key, ())
                for previous in (False, True)
                if container.get("lastState") or not (previous or "waiting" in container["state"])
            )
        )

    async def _collect_log(self, folder: str, pod: Json, container: str, previous: bool) -> None:
        suffix = ".previous.log" if previous else ".log"
        file = f"{folder}logs/{_name(pod)}/{container}{suffix}"
        query = {"container": container, "previous": str(previous).lower(), "timestamps": "true"}
        query |= {"tailLines": str(self._tail), "limitBytes": str(MAX_LOG_BYTES)}
        answer = await self._try(file, self._kube.log(pod["metadata"]["namespace"], _name(pod), **query))
        # A line that the limit has cut could end in half a secret.
        if answer and (text := answer[: answer.rfind("\n") + 1]):
            self.texts[file] = text

    def _keep_events(self, folder: str, events: list[Json]) -> None:
        self._keep(folder, kinds.EVENT, sorted(events, key=diagnosis.event_time))

    def _keep(self, folder: str, kind: Kind, found: list[Json]) -> list[Json]:
        """Add objects to the bundle, and return them."""
        if found:
            typed = {"apiVersion": kind.api_version, "kind": kind.name}
            self.objects[folder + kind.plural] = [typed | body for body in found]
        return found

    async def _list(self, kind: Kind, namespace: str, **selectors: str) -> list[Json]:
        what = f"{kind.plural} in {namespace}" if namespace else kind.plural
        found = await self._try(what, self._kube.list(kind, namespace, **selectors))
        return found[0] if found else []

    async def _try(self, what: str, reading: Awaitable[T]) -> T | None:
        """Await a read. If it fails, note that under `what` and return None."""
        async with self._concurrency:
            try:
                return await reading
            except (ApiError, Refusal) as error:
                self.unread[what] = str(error)
                return None


def _name(body: Json) -> str:
    return str(body["metadata"]["name"])


def _subject(event: Json) -> str:
    return str(event["involvedObject"].get("name", ""))


def _trimmed_node(node: Json) -> Json:
    labels = {
        key: value for key, value in node["metadata"].get("labels", {}).items() if "kubernetes.io/" in key
    }
    return {
        "metadata": {"name": _name(node), "labels": labels},
        "spec": {key: value for key, value in node["spec"].items() if key in ("taints", "unschedulable")},
        "status": {key: node["status"].get(key) for key in ("conditions", "allocatable", "nodeInfo")},
    }


def _secret_names(value: Any, under: str = "") -> Iterator[str]:
    """Yield the name of every Secret that `value` refers to. `under` is the key that holds `value`."""
    if isinstance(value, dict):
        for key, child in value.items():
            is_reference = key == "name" and under in _SECRET_REFERENCES
            yield from _secret_names(child, "secretName" if is_reference else key)
    elif isinstance(value, list):
        for item in value:
            yield from _secret_names(item, under)
    elif (
        isinstance(value, str)
        and under.endswith(("secretName", "Secret"))
        and re.fullmatch(OBJECT_NAME, value)
    ):
        yield value

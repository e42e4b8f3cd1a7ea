"""Find what is wrong with a cluster's members, for `pilotage status`.

This needs no operator, and reads what the operator may not: Events, StorageClasses and logs, with the user's
rights. If one of those is refused, only its detail is left out.
"""

import asyncio
import re
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec.structs import replace

from pilotage.api import times
from pilotage.api.meta import Metadata
from pilotage.api.pilot import DISK_FULL, Pilot, PilotSpec, SecretRevision
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json, Kind
from pilotage.cli import clusters
from pilotage.cli.report import redaction
from pilotage.cluster.naming import CLAIM_PREFIX
from pilotage.cluster.observe import diagnosis
from pilotage.cluster.observe.diagnosis import Trouble
from pilotage.cluster.view import Member
from pilotage.kube import kinds
from pilotage.kube.client import ApiError, Kube
from pilotage.kube.views import Claim, Pod

STORAGE_CLASS = Kind("storage.k8s.io/v1", "StorageClass", "storageclasses", namespaced=False)
PROVISIONER_TIMEOUT = timedelta(seconds=20)  # How long a provisioner may take to respond to a claim.
RECENT_CRASH = timedelta(minutes=10)  # After this long, the kubelet resets a container's back-off.
LOG_TIMEOUT = 3.0
_ERROR = re.compile(r"error|exception|fatal|panic|fail|cannot|denied|refused", re.IGNORECASE)
_MOUNTING = (Reason.FAILED_MOUNT, Reason.FAILED_ATTACH_VOLUME, Reason.FAILED_MAP_VOLUME)


class Diagnosis:
    """Diagnoses the members of one cluster, listing each kind of object at most once."""

    def __init__(self, kube: Kube, cluster: clusters.FoundCluster) -> None:
        self._kube = kube
        self._cluster = cluster
        self._lists: dict[Kind, list[Json] | None] = {}

    async def troubles(self, members: list[clusters.Member]) -> list[Json]:
        """Return each member's troubles, with the underlying error and advice."""
        found = []
        for listed in members:
            member = await self._member_view(listed)
            causes = (
                await self._why_not_running(member),
                diagnosis.of_disk(member),
                diagnosis.of_crashes(member),
            )
            found += [
                {"member": member.name, "reason": cause.reason, "message": diagnosis.sentence(cause.message)}
                | {"error": redaction.patterns(cause.error), "advice": cause.advice}
                for cause in causes
                if cause
            ]
        return found

    async def _member_view(self, member: clusters.Member) -> Member:
        """Convert a member to the operator's view of it, so that the operator's diagnosis applies."""
        claims = [] if member.ready else await self._list(kinds.CLAIM, labelSelector=self._cluster.selector)
        claim = _named(claims, CLAIM_PREFIX + member.name)
        spec = PilotSpec(cluster_id="", tls=SecretRevision(name="", revision=""))
        return Member(
            name=member.name,
            pod=msgspec.convert(member.pod, Pod | None),
            claim=msgspec.convert(claim, Claim | None),
            pilot=Pilot(metadata=Metadata(name=member.name), spec=spec, status=member.status),
        )

    async def _why_not_running(self, member: Member) -> Trouble | None:
        pod, report = member.pod, member.report
        if not pod:
            return await self._why_no_pod(member.name)
        if member.leaving:
            return None
        if member.claim and member.claim.status.phase == "Pending":
            return await self._why_unbound(member.name, member.claim) or diagnosis.of_pod(member)
        if report and report.failing and report.ailments and report.ailments.disk == DISK_FULL:
            return None  # The full disk is the cause, and is reported separately.
        if found := diagnosis.of_pod(member) or _recent_crash(member.name, pod):
            return replace(found, error=found.error or await self._last_error(pod, found))
        if pod.status.phase == "Pending":
            return await self._why_not_started(member.name, pod)
        if report and report.failing:
            advice = (
                diagnosis.START_ADVICE.format(name=member.name) if report.state == Reason.START_FAILED else ""
            )
            return Trouble(report.state, f"The server of {member.name} is down", advice, report.message)
        return None

    async def _why_no_pod(self, name: str) -> Trouble | None:
        set_name, _, ordinal = name.rpartition("-")
        found = _named(await self._list(kinds.STATEFUL_SET, labelSelector=self._cluster.selector), set_name)
        if not found or found["spec"]["replicas"] <= int(ordinal):
            return None
        event = await self._latest_event(found["metadata"]["uid"], "FailedCreate", "SuccessfulCreate")
        if not event or event["reason"] != "FailedCreate":
            return None
        error = event["message"].partition("failed error: ")[2] or event["message"]
        if "exceeded quota" in error:
            advice = "Raise the ResourceQuota, or lower resources or replicas."
        elif "failed quota" in error:
            advice = (
                "Set those resources for every container, in resources and podTemplate, or add a LimitRange."
            )
        else:
            advice = "Change podTemplate or resources to comply, or have the namespace exempted."
        advice += " Kubernetes tries again by itself, at growing intervals."
        return Trouble(Reason.POD_REFUSED, f"Kubernetes refuses to create the pod {name}", advice, error)

    async def _why_unbound(self, name: str, claim: Claim) -> Trouble | None:
        wanted = claim.spec.storage_class_name
        subject = f"The claim of {name} is not bound"
        classes = await self._list(STORAGE_CLASS)
        known = ", ".join(storage_class["metadata"]["name"] for storage_class in classes or ())
        advice = (
            f"Set storage.className to one of: {known}."
            if known
            else "Set storage.className to one that exists."
        )
        if not wanted:
            return Trouble(Reason.CLAIM_UNBOUND, f"{subject}: there is no default StorageClass", advice)
        if classes is not None and not _named(classes, wanted):
            return Trouble(Reason.CLAIM_UNBOUND, f"{subject}: there is no StorageClass {wanted}", advice)
        advice = (
            f"Fix the provisioner of the StorageClass {wanted}, or change storage.className or storage.size."
        )
        if event := await self._latest_event(claim.metadata.uid, "ProvisioningFailed", "FailedBinding"):
            return Trouble(Reason.CLAIM_UNBOUND, subject, advice, event["message"])
        event = await self._latest_event(claim.metadata.uid, "ExternalProvisioning")
        if event and _age(event["metadata"]["creationTimestamp"]) > PROVISIONER_TIMEOUT:
            return Trouble(
                Reason.CLAIM_UNBOUND, f"{subject}: its provisioner is silent", advice, event["message"]
            )
        return None

    async def _why_not_started(self, name: str, pod: Pod) -> Trouble | None:
        event = await self._latest_event(
            pod.metadata.uid, *_MOUNTING, Reason.FAILED_CREATE_POD_SAND_BOX, "Started"
        )
        if not event or event["reason"] == "Started":
            return None
        if event["reason"] in _MOUNTING:
            advice = "Create what it names, fix the volumes in podTemplate, or look at the storage driver."
        else:
            advice = f"Look at the node {pod.spec.node_name} and its network."
        return Trouble(event["reason"], f"The containers of {name} are not created", advice, event["message"])

    async def _last_error(self, pod: Pod, trouble: Trouble) -> str:
        """Return the likeliest cause of a trouble, from Events or from the end of the container's log."""
        if trouble.reason == "ImagePullBackOff" and "ErrImagePull" not in trouble.message:
            # An older kubelet keeps the registry's answer only in an Event.
            events = await self._events(pod.metadata.uid, "Failed")
            return next((event["message"] for event in events if "Failed to pull" in event["message"]), "")
        if not (
            container := next((status for status in pod.containers if status.name == trouble.container), None)
        ):
            return ""
        previous = not container.state.terminated
        query = {"container": container.name, "previous": str(previous).lower(), "tailLines": "40"}
        try:
            async with asyncio.timeout(LOG_TIMEOUT):
                text = await self._kube.log(pod.metadata.namespace, pod.metadata.name, **query)
        except (ApiError, TimeoutError):
            return ""
        lines = [] if text.startswith("unable to retrieve") else text.strip().splitlines()[::-1]
        return next(filter(_ERROR.search, lines), lines[0] if lines else "")[-400:]

    async def _latest_event(self, uid: str, *reasons: str) -> Json | None:
        return next(iter(await self._events(uid, *reasons)), None)

    async def _events(self, uid: str, *reasons: str) -> list[Json]:
        """Return an object's Events that have one of these reasons, the latest first."""
        events = await self._list(kinds.EVENT) or ()
        own = (
            event
            for event in events
            if event["involvedObject"].get("uid") == uid and event.get("reason") in reasons
        )
        return sorted(own, key=lambda event: (event_time(event), event["type"] == "Warning"), reverse=True)

    async def _list(self, kind: Kind, **selectors: str) -> list[Json] | None:
        """List a kind once, and remember it. None means that it could not be listed."""
        if kind not in self._lists:
            try:
                self._lists[kind], _ = await self._kube.list(kind, self._cluster.namespace, **selectors)
            except ApiError:
                self._lists[kind] = None
        return self._lists[kind]

    @property
    def unread(self) -> list[str]:
        """The kinds that could not be listed, and might have explained more."""
        return [kind.plural for kind, found in self._lists.items() if found is None]


def event_time(event: Json) -> str:
    """Return when an Event last happened, as RFC 3339 text."""
    return str(event.get("lastTimestamp") or event.get("eventTime") or event["metadata"]["creationTimestamp"])


def _recent_crash(name: str, pod: Pod) -> Trouble | None:
    """Report a recent OOM kill or crash loop. Between two crashes, the pod itself looks fine."""
    for container in pod.status.container_statuses:
        ended = container.last_state.terminated
        if (
            not ended
            or not ended.exit_code
            or not ended.finished_at
            or _age(ended.finished_at) > RECENT_CRASH
        ):
            continue
        if ended.reason == "OOMKilled" or container.restart_count > 2:
            return diagnosis.of_exit(name, pod, container)
    return None


def _named(found: list[Json] | None, name: str) -> Json | None:
    return next((body for body in found or () if body["metadata"]["name"] == name), None)


def _age(written: str) -> timedelta:
    return datetime.now(UTC) - times.parse(written)

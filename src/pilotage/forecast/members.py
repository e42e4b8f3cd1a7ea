"""Stands in for a cluster's members in a forecast: which of them run, on what version, and what they report.

A member that is stuck, or whose node is not ready, stays down until it gets a new pod or new settings. Every other
member is taken to become healthy.
"""

from typing import Any

from msgspec.structs import replace

from pilotage.api import pilot
from pilotage.api.pilot import VolumeUse
from pilotage.api.schema import as_json
from pilotage.cluster.engine import Blueprint
from pilotage.cluster.plan import nodepools, pools
from pilotage.cluster.plan.volume_sizes import capacity
from pilotage.cluster.resources import workload
from pilotage.cluster.view import Member, View
from pilotage.forecast import workloads
from pilotage.forecast.memory_api import MemoryApi
from pilotage.forecast.servers import Response, Running, Servers


class Members:
    """Writes the pods' and pilots' statuses. `first` is the view from before the forecast."""

    def __init__(self, api: MemoryApi, servers: Servers, first: View[Any]) -> None:
        self._api, self._servers = api, servers
        members = first.members.values()
        self._volumes = {
            member.claim.metadata.uid for member in members if member.claim and member.has_volume
        }
        self._uses = {
            member.name: (member.report.volume, capacity(member.claim))
            for member in members
            if member.claim and member.report and member.report.volume
        }
        # These two are by the pod's UID.
        self._down = {member.pod.metadata.uid for member in members if member.pod and _is_down(member)}
        self._versions = {
            member.report.pod_uid: member.report.version
            for member in members
            if member.report and member.report.version and not _is_down(member)
        }

    def had_data(self, member: Member) -> bool:
        """Whether the member has a volume from before the forecast."""
        return member.claim is not None and member.claim.metadata.uid in self._volumes

    def reconfigured(self, member: Member) -> None:
        """Take new settings to cure a server that fails to start."""
        if member.pod and not member.pod.trouble and (not member.node or member.node.ready):
            self._down.discard(member.pod.metadata.uid)

    def respond(self, view: View[Any], blueprint: Blueprint) -> Response:
        """Have the running members carry out their orders, and report."""
        running = []
        for member in view.members.values():
            if member.pod and member.pilot and (uid := member.pod.metadata.uid) not in self._down:
                if started := uid not in self._versions:
                    self._versions[uid] = _version(view, blueprint, member)
                running.append(Running(member, self._versions[uid], started, self.had_data(member)))
        response = self._servers.respond(view, running)
        for kind, name, patch in response.patches:
            self._api.merge(kind, name, patch)
        for member, version, *_ in running:
            if member.pod and member.pilot and (report := response.reports.get(member.name)):
                status = replace(
                    report,
                    pod_uid=member.pod.metadata.uid,
                    observed_generation=member.pilot.metadata.generation,
                    version=version,
                    volume=self._volume_use(member),
                )
                body = self._api.objects[pilot.KIND][member.name]
                self._api.update(pilot.KIND, body | {"status": as_json(status)})
                workloads.set_running(self._api, member.name, ready=status.healthy)
        return response

    def _volume_use(self, member: Member) -> VolumeUse | None:
        """Return what the volume holds, on a file system that follows its claim. One never measured is empty."""
        ordered = member.pilot.spec.volume if member.pilot else None
        if not ordered or not ordered.measure or not member.claim:
            return None
        if not self.had_data(member) or member.name not in self._uses:
            return VolumeUse(size=capacity(member.claim), used=0)
        use, first_capacity = self._uses[member.name]
        return replace(use, size=use.size + capacity(member.claim) - first_capacity)


def _is_down(member: Member) -> bool:
    return member.stuck or bool(member.node and not member.node.ready)


def _version(view: View[Any], blueprint: Blueprint, member: Member) -> str:
    """Return the version that a member starts on: the stock image's tag, or for any other image the spec's."""
    for pool in blueprint.pools:
        if pool.set_name == nodepools.set_of(member.name) and (found := pools.stateful_set(view, pool)):
            repository, _, tag = workload.template_image(found, pool.server.container).rpartition(":")
            if repository == pool.server.repository and not view.cluster.spec.image:
                return tag
    return blueprint.version

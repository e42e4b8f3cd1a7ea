"""What a ring's pilots report in a forecast, once they have carried out their orders."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from pilotage.api.cassandra import CassandraCluster
from pilotage.api.pilot import PilotStatus
from pilotage.api.schema import Json, as_json
from pilotage.cluster.plan.rollout import has_current_pilot
from pilotage.cluster.plan.volume_sizes import capacity
from pilotage.cluster.view import Member, View
from pilotage.engines.cassandra import dynamic, names, settings
from pilotage.engines.cassandra.operator import tasks
from pilotage.engines.cassandra.operator.state import Ring, orders
from pilotage.engines.cassandra.orders import ENTRIES, EXITS, OUT, Factors, Report, Sight, Task, Volume
from pilotage.forecast.effects import Effect, Type
from pilotage.forecast.servers import Response, Running, restart_in_pod

_TYPES = {"Join": Type.CLONE, "Replace": Type.CLONE, "Rebuild": Type.CLONE, "Decommission": Type.DRAIN}


class CassandraServers:
    """Implements `forecast.servers.Servers`. The keyspaces and the volumes' free space are those last reported."""

    def __init__(self) -> None:
        self._first: dict[str, Report] | None = None  # The real pilots' last reports.
        self._sizes: dict[str, int] = {}  # Of the volumes, when they made those.
        self._volumes: dict[str, Volume] = {}  # By the UID of the claim.
        self._owners: dict[str, str] = {}
        self._foreign_down: set[str] = set()
        self._keyspaces: Factors = {}
        self._revisions: dict[str, str] = {}  # Of the settings that each server runs with.
        self._settings: dict[str, Json] = {}  # Those settings, if they are known.
        self._done = 0  # The serial of the last task.

    def respond(self, view: View[CassandraCluster], running: Sequence[Running]) -> Response:
        response = Response()
        ring = Ring(view)
        if self._first is None:
            self._begin(ring, response)
        for server in running:
            member = server.member
            if _claim(member) not in self._volumes:
                self._volumes[_claim(member)] = self._volume(ring, server)
            if server.started or member.name not in self._revisions:
                running_with = "" if server.started else ring.report(member.name).revision
                self._revisions[member.name] = running_with or orders(member).revision
                self._settings.pop(member.name, None)
            self._take_settings(member, response)
            if (task := orders(member).task) and task.serial != self._done:
                self._carry_out(ring, member, task, response)
        up = {
            volume.host_id: _address(member)
            for member, *_ in running
            if (volume := self._volumes[_claim(member)]).state in ("joined", "leaving")
        }
        self._owners |= up
        ours = {node.host_id for node in ring.nodes.values()}
        down = sorted(((ours - up.keys()) | self._foreign_down) & self._owners.keys())
        sight = Sight(
            mode="NORMAL", owners=self._owners, down=tuple(down), schema="agreed", keyspaces=self._keyspaces
        )
        for server in running:
            response.reports[server.member.name] = self._status(server, sight)
        return response

    def _take_settings(self, member: Member, response: Response) -> None:
        name, given = member.name, orders(member)
        if name in self._settings and has_current_pilot(member):
            self._settings[name] = dynamic.without_restart(self._settings[name], given.settings)
            self._revisions[name] = given.revision if self._settings[name] == given.settings else "partly"
        if given.restart and self._revisions[name] != given.revision:
            self._revisions[name] = given.revision
            response.effects.append(restart_in_pod(member))
        if self._revisions[name] == given.revision:
            self._settings[name] = given.settings

    def _begin(self, ring: Ring, response: Response) -> None:
        """Take the ring from the Pilots' last reports, which a stopped cluster still has."""
        members = ring.view.members.values()
        self._sizes = {member.name: _size(member) for member in members}
        self._first = {
            member.name: msgspec.convert(member.pilot.status.report, Report)
            for member in members
            if member.pilot
        }
        sights = [self._first[name].sight for name in sorted(self._first, key=ring.is_up, reverse=True)]
        sight = next((sight for sight in sights if sight.keyspaces), Sight())
        ours = {node.host_id for node in ring.nodes.values()}
        self._owners = dict.fromkeys(ours, "") | sight.owners
        self._foreign_down = set(sight.down) - ours
        self._keyspaces = sight.keyspaces
        if ring.nodes and not sight.keyspaces:
            factors = {name: min(3, len(ring.nodes_in(name))) for name in ring.record.datacenters}
            self._keyspaces = dict.fromkeys(names.SYSTEM_KEYSPACES, factors)
            response.notes.append(
                "No node reports the keyspaces, so what their replication holds is not predicted."
            )

    def _volume(self, ring: Ring, server: Running) -> Volume:
        name = server.member.name
        reported = (self._first or {}).get(name, Report()).volume
        if server.had_data and reported.id:
            return reported
        if server.had_data and (node := ring.nodes.get(name)):
            return Volume(id=node.volume, state="joined", host_id=node.host_id, place=node.place)
        return Volume(id=_claim(server.member))

    def _carry_out(self, ring: Ring, member: Member, task: Task, response: Response) -> None:
        self._done = task.serial
        volume = self._volumes[_claim(member)]
        if task.kind in ("Replace", *EXITS):
            self._owners.pop(task.target, None)
        if task.kind in ENTRIES:
            assert task.place
            mode = orders(member).settings.get(settings.COMPATIBILITY, "")
            host_id = volume.host_id or volume.id
            volume = replace(volume, state="joined", host_id=host_id, place=task.place, compatibility=mode)
            self._revisions[member.name] = orders(member).revision
            first_factors = {task.place.datacenter: 1}
            self._keyspaces = self._keyspaces or dict.fromkeys(names.SYSTEM_KEYSPACES, first_factors)
        elif task.kind == "Decommission":
            volume = replace(volume, state="left")
        self._volumes[_claim(member)] = volume
        for keyspace, changes in task.factors.items():
            factors = self._keyspaces.get(keyspace, {}) | changes
            self._keyspaces = self._keyspaces | {keyspace: {key: n for key, n in factors.items() if n != OUT}}
        users = {
            keyspace: task.factors[keyspace] for keyspace in task.factors.keys() & ring.user_keyspaces.keys()
        }
        if not task.routine and (task.kind != "Replicate" or users):
            drops_replicas = any(OUT in changes.values() for changes in users.values())
            effect = Effect(
                _TYPES.get(task.kind, Type.TASK), member.name, tasks.describe(task), drops_replicas
            )
            response.effects.append(effect)

    def _status(self, server: Running, sight: Sight) -> PilotStatus:
        member = server.member
        volume, given = self._volumes[_claim(member)], orders(member)
        up = volume.state in ("joined", "leaving")
        first = (self._first or {}).get(member.name) if server.had_data else None
        reported = Report(
            volume=volume,
            address=_address(member),
            sight=sight if up else Sight(),
            revision=self._revisions[member.name] if up else "",
            load=first.load if first else 0,
            free=first.free + _size(member) - self._sizes[member.name] if first else _size(member),
            left=volume.state == "left",
            done=self._done if given.task else 0,
            accounts=given.accounts.digest if given.accounts else "",
        )
        return PilotStatus(healthy=up, report=as_json(reported))


def _claim(member: Member) -> str:
    return member.claim.metadata.uid if member.claim else ""


def _address(member: Member) -> str:
    return member.pod.status.pod_ip if member.pod else ""


def _size(member: Member) -> int:
    return capacity(member.claim) if member.claim else 0

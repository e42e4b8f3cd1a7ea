"""What MySQL's pilots report in a forecast, once they have carried out their orders."""

from collections.abc import Sequence

from pilotage.api import units
from pilotage.api.mysql import MySQLCluster
from pilotage.api.pilot import PilotStatus
from pilotage.api.pod import Environment
from pilotage.api.schema import as_json
from pilotage.cluster.view import View
from pilotage.engines.mysql import equivalence, names, record
from pilotage.engines.mysql.operator import catalog
from pilotage.engines.mysql.operator.state import State, orders, report
from pilotage.engines.mysql.orders import LINKED, PRIMARY, REPLICA, Link, Report, Settings
from pilotage.engines.mysql.pilot.server import options
from pilotage.engines.mysql.record import Record
from pilotage.forecast.effects import Effect, Type
from pilotage.forecast.servers import Response, Running
from pilotage.kube import kinds


class MySQLServers:
    """Implements `forecast.servers.Servers`. An election goes to the first member that may win it."""

    def __init__(self) -> None:
        self._booted: dict[str, Settings] = {}  # What each server runs with, as far as a restart is needed.
        self._lacking: dict[str, tuple[str, ...]] = {}  # The settings for which it needed one to begin with.
        self._filled: set[str] = set()  # The UIDs of the claims that have been given data.
        self._following: bool | None = None

    def respond(self, view: View[MySQLCluster], running: Sequence[Running]) -> Response:
        response = Response()
        old = State(view).record
        up = {server.member.name: server for server in running}
        new = _with_voters(_elected(old, up), up)
        if new != old:
            response.patches.append((kinds.LEASE, names.base(view.name), record.lease_patch(new)))
        for server in running:
            if server.started or server.member.name not in self._booted:
                self._booted[server.member.name] = orders(server.member).settings
                self._lacking[server.member.name] = (
                    () if server.started else report(server.member).needs_restart
                )
        if new.primary not in up:
            return response
        source = orders(up[new.primary].member).source
        if source and self._following is False:
            message = f"Refusing writes, and following {source.host}:{source.port} until `pilotage promote`."
            response.effects.append(Effect(Type.FOLLOW, source.host, message))
            response.notes.append(f"Whether {source.host} can be reached and followed is not predicted.")
        self._following = source is not None
        for name, server in up.items():
            leads = name == new.primary
            self._fill(server, new.primary, response)
            reported = Report(
                epoch=new.epoch,
                has_data=True,
                serving=leads,
                followers=tuple(other for other in up if leads and other != name),
                needs_restart=self._needs_restart(view, server, response),
                link=Link(state=LINKED, message="") if leads and source else None,
            )
            role = PRIMARY if leads else REPLICA
            response.reports[name] = PilotStatus(role=role, healthy=True, report=as_json(reported))
        return response

    def _fill(self, server: Running, primary: str, response: Response) -> None:
        """Give an empty volume its data: a replica's from the cluster, and the first member's from any source."""
        member = server.member
        if server.had_data or not member.claim or member.claim.metadata.uid in self._filled:
            return
        self._filled.add(member.claim.metadata.uid)
        source = orders(member).source
        if member.name != primary:
            response.effects.append(Effect(Type.CLONE, member.name, f"Cloning the data to {member.name}."))
        elif source and source.seed == "Clone":
            response.effects.append(
                Effect(Type.CLONE, member.name, f"Cloning {source.host} to {member.name}.")
            )

    def _needs_restart(
        self, view: View[MySQLCluster], server: Running, response: Response
    ) -> tuple[str, ...]:
        """Return the ordered settings that SET GLOBAL cannot change. One that the catalog lacks counts as such."""
        name = server.member.name
        booted, wanted = (
            _tunable(view, given) for given in (self._booted[name], orders(server.member).settings)
        )
        wanted = equivalence.as_given(wanted, booted)
        static = set(self._lacking[name])
        for option in sorted(booted.keys() | wanted.keys()):
            if booted.get(option) != wanted.get(option):
                dynamic = catalog.is_dynamic(option, server.version)
                if dynamic is None:
                    response.notes.append(
                        f"Only the server knows if {option} needs a restart. It is taken to."
                    )
                if not dynamic:
                    static.add(option)
        return tuple(sorted(static))


def _tunable(view: View[MySQLCluster], ordered: Settings) -> Settings:
    """Return settings over the pilot's defaults, since to spell a default out changes nothing."""
    spec = view.cluster.spec
    memory = int(units.quantity(spec.resources.limits.get("memory", 0)))
    environment = Environment(
        pod="",
        pod_uid="",
        pod_ip="",
        namespace="",
        cluster="",
        cluster_id="",
        domain="",
        port=spec.port,
        memory=memory,
    )
    return options.tunable(environment, ordered)


def _elected(old: Record, up: dict[str, Running]) -> Record:
    """Return the record after a handover that is ordered, or after an election that is due and has a quorum."""
    if old.primary in up:
        given = orders(up[old.primary].member)
        successors = [name for name in given.voters if name in up and name != old.primary]
        if not given.handover or given.handover.epoch != old.epoch or not successors:
            return old
        winner = given.handover.to or successors[0]
    else:
        voters = [name for name in old.voters or up if name in up]
        if not voters or len(voters) < len(old.voters) - old.acks:
            return old
        winner = old.last if old.last in voters else voters[0]
    return old.opened("it is forecast", primary=winner, last=winner)


def _with_voters(old: Record, up: dict[str, Running]) -> Record:
    """Return the record with the voters that the primary is ordered to have. A new one must run first."""
    if old.primary not in up:
        return old
    wanted = orders(up[old.primary].member).voters
    voters = tuple(sorted({old.primary, *(name for name in wanted if name in up or name in old.voters)}))
    if (set(voters), len(voters) // 2, True) == (set(old.voters), old.acks, old.formed):
        return old
    return old.amended(voters=voters, acks=len(voters) // 2, formed=True)

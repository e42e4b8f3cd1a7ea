"""What a search cluster's pilots report in a forecast, once they have carried out their orders."""

from collections.abc import Sequence

from msgspec.structs import replace

from pilotage.api import search
from pilotage.api.pilot import PilotStatus
from pilotage.api.schema import as_json
from pilotage.api.search import SearchCluster, SecureSettings
from pilotage.cluster.plan.rollout import has_current_pilot
from pilotage.cluster.view import Member, View
from pilotage.engines.search import dynamic
from pilotage.engines.search.operator.state import orders, report, votes
from pilotage.engines.search.orders import GREEN, Load, Overridden, Report, Setup, Survey
from pilotage.forecast.effects import Effect, Type
from pilotage.forecast.servers import Response, Running, restart_in_pod

_DRAIN_NOTE = (
    "A drain is held, and deletes nothing, while the nodes that stay cannot take every shard, as when an index has "
    "too many replicas. Only the servers know that."
)
_SECURE_NOTE = (
    "Only the pilots read the Secrets of secureSettings. If every change is reloadable, nothing restarts."
)


class SearchServers:
    """Implements `forecast.servers.Servers`.

    Health is green, unless it was lastingly worse to begin with and no node has been added or has come back since.
    """

    def __init__(self) -> None:
        self._first: Survey | None = None  # The real master's.
        self._master = ""
        self._setups: dict[str, Setup] = {}  # What each server was started with.
        self._secure: dict[str, tuple[SecureSettings, ...]] = {}  # The same, for its keystore.
        self._restarted: set[str] = set()  # In their pods, since the last response.
        self._dynamic: dict[str, bool] = {}  # For the settings that the real master has tried.
        self._draining: set[str] = set()

    def respond(self, view: View[SearchCluster], running: Sequence[Running]) -> Response:
        response = Response()
        up = {server.member.name: server.member for server in running}
        if not self._setups:
            self._begin(list(up.values()))
        self._restarted.clear()
        for server in running:
            self._start(server, response)
        running = [
            server._replace(started=server.started or server.member.name in self._restarted)
            for server in running
        ]
        if not (master := self._elect(view, running, response)):
            return response
        survey = self._survey(master, up, response)
        for name, member in up.items():
            reported = Report(
                setup=self._setups[name].revision,
                started_with=self._setups[name] if has_current_pilot(member) else None,
                overridden=self._override(master, response) if name == master.name else None,
                keystore_stale=has_current_pilot(member)
                and self._secure[name] != orders(member).secure_settings,
                up=True,
                uuid=orders(member).uuid or report(member).uuid or "forecast",
                master=master.name,
                survey=survey if name == master.name else None,
            )
            response.reports[name] = PilotStatus(healthy=True, report=as_json(reported))
        return response

    def _begin(self, members: Sequence[Member]) -> None:
        for member in members:
            if survey := report(member).survey:
                self._master, self._first = member.name, survey
                if (answer := report(member).overridden) and answer.asked == orders(member).overrides:
                    self._dynamic = {name: name not in answer.refused for name in orders(member).overrides}

    def _start(self, server: Running, response: Response) -> None:
        """Note what the server was started with, and restart it in its pod if that is ordered."""
        member, given = server.member, orders(server.member)
        if server.started:
            self._setups[member.name] = given.setup
            self._secure[member.name] = given.secure_settings
        elif member.name not in self._setups:
            reported = report(member)
            revision = reported.setup or given.setup.revision
            self._setups[member.name] = reported.started_with or replace(given.setup, revision=revision)
        if stale := self._secure.setdefault(member.name, given.secure_settings) != given.secure_settings:
            response.notes.append(_SECURE_NOTE)
        if given.restart and (stale or self._setups[member.name] != given.setup):
            self._setups[member.name] = given.setup
            self._secure[member.name] = given.secure_settings
            self._restarted.add(member.name)
            response.effects.append(restart_in_pod(member))

    def _override(self, master: Member, response: Response) -> Overridden:
        wanted = orders(master).overrides
        refused = [name for name in wanted if not self._dynamic.get(name, dynamic.is_known_dynamic(name))]
        response.notes += (
            f"Only the server knows if {name} needs a restart. It is taken to."
            for name in refused
            if name not in self._dynamic
        )
        return Overridden(asked=wanted, refused=tuple(refused))

    def _elect(
        self, view: View[SearchCluster], running: Sequence[Running], response: Response
    ) -> Member | None:
        """Return the elected master, which is another once it restarts or gives up its vote. None has no quorum."""
        voters = [server for server in running if votes(server.member)]
        eligible = [member for member in view.members.values() if member.pod and votes(member)]
        if 2 * len(voters) <= len(eligible) and not any(
            server.member.name == self._master for server in voters
        ):
            return None
        able = [server for server in voters if orders(server.member).steering.unvoted != server.member.name]
        if not able:
            return None
        winner = min(able, key=lambda server: (server.started, server.member.name != self._master))
        if (
            self._master
            and (winner.member.name != self._master or winner.started)
            and view.member(self._master).pod
        ):
            message = f"Electing a master, as {self._master} restarts or leaves."
            response.effects.append(Effect(Type.ELECT_MASTER, self._master, message))
        self._master = winner.member.name
        return winner.member

    def _survey(self, master: Member, up: dict[str, Member], response: Response) -> Survey:
        steering = orders(master).steering
        first = self._first
        nodes = {name: member.pod.metadata.uid for name, member in up.items() if member.pod}
        survey = Survey(
            serial=steering.serial, health=GREEN, nodes=nodes, quiet=True, unvoted=steering.unvoted
        )
        if first and first.quiet and first.health != GREEN and nodes.keys() <= first.nodes.keys():
            survey = replace(survey, health=first.health, cause=first.cause, loads=first.loads)
        loads = dict(survey.loads)
        for name in steering.draining:
            known = first.loads.get(name) if first and nodes.keys() <= first.nodes.keys() else None
            loads[name] = known if known and known.stuck else Load()
            if name not in self._draining and name in up and search.holds_data(orders(up[name]).setup.roles):
                response.effects.append(Effect(Type.DRAIN, name, f"Moving the shards off {name}."))
                response.notes.append(_DRAIN_NOTE)
        self._draining = set(steering.draining)
        return replace(survey, loads=loads)

"""What the elected master's pilot does for the whole cluster: apply the steering, and then survey the
cluster.
"""

import contextlib
import time
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from pilotage.api.schema import Json
from pilotage.engines.search.orders import GREEN, Settings, Steering, Survey
from pilotage.engines.search.pilot import awareness, shards, steering, tiers
from pilotage.engines.search.pilot.http import Api, Error
from pilotage.engines.search.pilot.shards import Nodes, Placement
from pilotage.errors import Refusal

LONGEST_HOLD = 600.0  # A node that is not back by then may never be, and the operator may be down.
VOTING = "/_cluster/voting_config_exclusions"
EXPLAIN = "/_cluster/allocation/explain"
_MOVING = ("initializing_shards", "delayed_unassigned_shards", "number_of_in_flight_fetch")


class Coordinator:
    """Applies the operator's Steering through the server's API, and answers with a Survey."""

    def __init__(
        self, api: Api, has_tiers: bool = False, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._api = api
        self._has_tiers = has_tiers
        self._suspended: frozenset[str] = frozenset()  # Awareness attributes.
        self._explanations: list[Json] = []  # Of the copies that waited for a node in the last survey.
        self._clock = clock
        self._serial = -1
        self._serial_since = 0.0
        self._flushed_serial = self._tiers_serial = -1

    async def survey(self, wanted: Steering, settings: Settings) -> Survey:
        """Apply the steering, and return the state of the cluster after it.

        `settings` are the user's, in this server's file. Raises Error if the server cannot answer.
        """
        for _ in range(3):  # A survey that calls for other awareness attributes is out of date at once.
            before = self._suspended
            survey = await self._survey(wanted, settings)
            if self._suspended == before:
                return survey
        loads = {name: replace(load, stuck="") for name, load in survey.loads.items()}
        return replace(survey, quiet=False, loads=loads)

    async def observe_only(self, wanted: Steering, why: str) -> Survey:
        """Return the state of the cluster, and change nothing. If there is anything to steer, `why` refuses it."""
        idle = wanted == Steering(serial=wanted.serial)
        return replace(await self._observe(wanted), refusal="" if idle else why)

    async def _survey(self, wanted: Steering, settings: Settings) -> Survey:
        if wanted.serial != self._serial:
            self._serial = wanted.serial
            self._serial_since = self._clock()
        if self._clock() - self._serial_since > LONGEST_HOLD:
            wanted = replace(wanted, hold=False)
        try:
            current = steering.Current(await self._api.call("GET", "/_cluster/settings?flat_settings"))
        except Refusal as unreadable:
            return replace(await self._observe(wanted), refusal=str(unreadable))
        if current.mark.serial > wanted.serial:
            refusal = "the cluster has already applied newer orders than this pilot has"
            return replace(await self._observe(wanted), serial=current.mark.serial, refusal=refusal)
        try:
            unvoted = await self._steer(current, wanted, awareness.attributes(current, settings))
        except Error as error:
            if not error.refused:
                raise
            return replace(await self._observe(wanted), refusal=f"the server refuses a setting: {error}")
        survey = await self._observe(wanted)
        ours = awareness.is_default(current, settings)
        self._suspended = awareness.to_suspend(self._suspended, self._explanations) if ours else frozenset()
        return replace(survey, unvoted=unvoted)

    async def _steer(self, current: steering.Current, wanted: Steering, attributes: list[str]) -> str:
        """Bring the settings and the voting exclusions in line. Return the master that no longer votes, if
        any.
        """
        if current.mark.unvoted not in ("", wanted.unvoted):
            await self._api.call("DELETE", f"{VOTING}?wait_for_removal=false")
        kept = [name for name in attributes if name not in self._suspended]
        relaxed = ",".join(kept) if kept != attributes else None
        placement = await self._placement() if wanted.draining else None
        if placement and (for_drain := placement.awareness(kept, wanted.draining)) is not None:
            relaxed = for_drain
        if body := steering.update(current, wanted, relaxed):
            await self._api.call("PUT", "/_cluster/settings", body)
        if self._has_tiers and (placement or self._tiers_serial != wanted.serial):
            await tiers.sync(self._api, placement, wanted.draining)
            self._tiers_serial = wanted.serial
        if wanted.hold and self._flushed_serial != wanted.serial:
            with contextlib.suppress(Error):  # It only shortens the recovery.
                await self._api.call("POST", "/_flush", timeout=60)
            self._flushed_serial = wanted.serial
        return wanted.unvoted if wanted.unvoted and await self._exclude_voter(wanted.unvoted) else ""

    async def _exclude_voter(self, name: str) -> bool:
        """Exclude a master from voting, and return whether it is out of the committed configuration yet."""
        try:
            await self._api.call("POST", f"{VOTING}?node_names={name}&timeout=5s")
        except Error as error:
            if "timed out" not in str(error):
                raise
            return False
        return True

    async def _placement(self) -> Placement:
        return msgspec.convert(await self._api.call("GET", "/_cluster/state/nodes,routing_nodes"), Placement)

    async def _explain(self, question: Json) -> Json:
        answer: Json = await self._api.call("POST", EXPLAIN, question, tolerate=400)
        self._explanations.append(answer)
        return answer

    async def _observe(self, wanted: Steering) -> Survey:
        self._explanations = []
        health = await self._api.call("GET", "/_cluster/health")
        if health["status"] == GREEN and not wanted.draining:
            nodes = msgspec.convert(await self._api.call("GET", "/_cluster/state/nodes"), Nodes)
            return Survey(serial=wanted.serial, health=GREEN, nodes=nodes.pods, quiet=True)
        # Wait for the master's queued tasks, or the last setting may not have moved a shard yet.
        health = await self._api.call(
            "GET", "/_cluster/health?wait_for_events=languid&timeout=2s", tolerate=408
        )
        placement = await self._placement()
        loads = placement.loads()
        for name in loads.keys() & {*wanted.draining}:
            loads[name] = replace(loads[name], stuck=await self._drain_obstacle(placement, name, wanted))
        copies = (copy for held in placement.held.values() for copy in held)
        busy = health["timed_out"] or any(health[name] for name in _MOVING)
        return Survey(
            serial=wanted.serial,
            health=health["status"],
            nodes=placement.pods,
            quiet=not busy and not any(copy.state == "INITIALIZING" and copy.primary for copy in copies),
            cause="" if health["status"] == GREEN else await self._health_cause(placement),
            loads=loads,
        )

    async def _drain_obstacle(self, placement: Placement, name: str, wanted: Steering) -> str:
        """Return why this member's drain can never end, or "" if it still may."""
        copies = placement.held.get(name, [])
        if too_many_copies := placement.too_many_copies(name, wanted.draining):
            return too_many_copies
        if not copies or any(copy.state != "STARTED" for copy in copies):
            return ""
        copy = min(copies, key=lambda copy: (copy.index, copy.shard))
        answer = await self._explain(copy.explain_request | {"current_node": name})
        # The overall verdict is "no" for a move that is only throttled, too.
        if {
            decision["node_decision"].lower() for decision in answer.get("node_allocation_decisions", ())
        } != {"no"}:
            return ""
        obstacle = shards.allocation_obstacle(answer, wanted.draining)
        return f"shard {copy.shard} of the index {copy.index} cannot move: {obstacle}."

    async def _health_cause(self, placement: Placement) -> str:
        """Return a sentence on why health is not green."""
        missing = placement.routing_nodes.unassigned
        if not missing:
            return "Shards are recovering."
        copy = min(missing, key=lambda copy: (not copy.primary, copy.index, copy.shard))
        answer = await self._explain(copy.explain_request)
        what = f"{'The primary' if copy.primary else 'A replica'} of shard {copy.shard} of the index {copy.index}"
        if str(answer.get("can_allocate")).lower() not in ("no", "no_valid_shard_copy"):
            return f"{what} is waiting for a node."
        lost = answer["can_allocate"].lower() == "no_valid_shard_copy"
        why = (
            "no node that has joined holds a current copy" if lost else shards.allocation_obstacle(answer, ())
        )
        return f"{what} has no node: {why}."

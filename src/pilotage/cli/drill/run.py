"""Run one drill: choose the victim, inject the fault under writes, and judge the result."""

import asyncio
import secrets
import shutil
import time
from collections.abc import Awaitable, Callable

from pilotage.api.schema import Json
from pilotage.cli import clusters, operations
from pilotage.cli.clusters import FoundCluster, Member
from pilotage.cli.drill import faults, writers
from pilotage.cli.drill.chart import chart
from pilotage.cli.drill.faults import ON_NODES, Fault
from pilotage.cli.output import confirm, say, show
from pilotage.cli.session import Session
from pilotage.errors import Refusal
from pilotage.kube.client import Kube

# How long the cluster may take to be Healthy before the drill. A search cluster is yellow for some seconds
# whenever an index is created, and Elasticsearch creates one by itself just after it is first Healthy.
HEALTHY_SECONDS = 30
# How long a new primary may take, beyond the cluster's own failover.timeout.
ELECTION_SECONDS = 120
# How long a fault may go unnoticed.
NOTICE_SECONDS = 120
# How long the victim may then take to be healthy again.
RETURN_SECONDS = 600


async def run_drill(session: Session, name: str, fault: Fault, yes: bool, member: str = "") -> None:
    """Confirm and run one drill, and print its result. Raises Refusal if the drill fails."""
    if fault in ON_NODES:
        faults.require_lab(session, fault)
    session.kubectl()  # Fail now if kubectl is missing, before anything is created.
    cluster = await clusters.find(session.kube, session.namespace, name)
    if fault is Fault.SWITCHOVER:
        operations.require_verb(cluster.engine, "switchover")
    waiting = f"Waiting for {cluster.name} to be Healthy"
    cluster, members = await clusters.wait_until_healthy(
        session.kube, cluster, HEALTHY_SECONDS, lambda cause: say(f"{waiting}: {cause}")
    )
    by_name = {found.name: found for found in members}
    victim, is_primary = await _choose_victim(session.kube, cluster, by_name, fault, member)
    action = faults.description(fault, victim, is_primary)
    confirm(f"This will {action}, and interrupt the clients of {cluster.namespace}/{cluster.name}", yes)
    result = await _measure(session, cluster, victim, fault, is_primary)
    if session.output:
        show(result, session.output)
    else:
        print(*result_lines(result), sep="\n", flush=True)
    require_passed(result)


async def _choose_victim(
    kube: Kube, cluster: FoundCluster, members: dict[str, Member], fault: Fault, chosen: str
) -> tuple[Member, bool]:
    """Return the member to inject the fault into, and whether it is the primary."""
    client = cluster.engine.client
    if len(members) < 2 and (fault is Fault.SWITCHOVER or fault in ON_NODES):
        raise Refusal(f"The fault {fault} needs a replica to take over, and {cluster.name} has none.")
    primary, _ = await client.primary(kube, cluster.namespace, cluster.name)
    if client.has_primary and primary not in members:
        raise Refusal(f"A drill needs a Healthy cluster, and {cluster.name} has no primary.")
    name = chosen or primary or client.victim(cluster.model) or next(reversed(members), "")
    await operations.require_member(kube, cluster, name)
    if fault is Fault.SWITCHOVER and name != primary:
        raise Refusal(f"A switchover moves the primary, which is {primary} and not {name}.")
    return members[name], name == primary


async def _measure(
    session: Session, cluster: FoundCluster, victim: Member, fault: Fault, is_primary: bool
) -> Json:
    """Start the writers, inject the fault, wait for recovery, and return the result as data."""
    assert victim.pod
    kube = session.kube
    client = cluster.engine.client
    election_timeout = ELECTION_SECONDS + client.failover_seconds(cluster.model)
    seconds = int(election_timeout if is_primary else NOTICE_SECONDS + RETURN_SECONDS) + 600
    name = f"{cluster.name}-drill-{secrets.token_hex(3)}"
    pod = writers.pod(cluster, name, victim.pod, apart=fault in ON_NODES, seconds=seconds)
    result: Json = {"cluster": cluster.name, "namespace": cluster.namespace, "fault": fault.value}
    result["member"] = victim.name
    say(f"Starting four writers in the pod {name}")
    async with writers.running(session, cluster, pod) as connection:
        before = await client.primary(kube, cluster.namespace, cluster.name)
        if is_primary and before[0] != victim.name:
            raise Refusal(
                f"The primary moved to {before[0]} while the drill began, so no fault was injected."
            )
        say(f"Fault: {faults.description(fault, victim, is_primary)}")
        async with faults.injected(session, cluster, victim, fault):
            if is_primary:
                result["oldPrimary"] = victim.name
                result["newPrimary"] = await _wait_for_election(kube, cluster, before, election_timeout)
            else:
                await _wait_until_noticed(kube, cluster, victim)
                if fault not in ON_NODES:  # Its return can interrupt writes too.
                    result["returned"] = await _wait_for_recovery(kube, cluster, victim)
            await connection.step()
        if not is_primary and fault in ON_NODES:
            result["returned"] = await _wait_for_recovery(kube, cluster, victim)
        say("Reading back every acknowledged write")
        return result | await connection.step()


async def _wait_until_noticed(kube: Kube, cluster: FoundCluster, victim: Member) -> None:
    """Wait until the fault shows. Until then, the cluster's health is that from before it."""

    async def noticed() -> bool:
        now = {member.name: member for member in await clusters.members(kube, cluster)}.get(victim.name)
        return not (now and now.healthy and now.ready and now.status.pod_uid == victim.status.pod_uid)

    if not await _eventually(noticed, NOTICE_SECONDS):
        raise Refusal(
            f"The drill failed, as {victim.name} is still reported healthy after {NOTICE_SECONDS} s."
        )


async def _wait_for_recovery(kube: Kube, cluster: FoundCluster, victim: Member) -> bool:
    """Wait until every member and the cluster are healthy. Return False on a timeout."""

    async def recovered() -> bool:
        if not all(member.healthy and member.ready for member in await clusters.members(kube, cluster)):
            return False
        return (await clusters.read_again(kube, cluster)).healthy

    say(f"Waiting for {victim.name} to be healthy again")
    return await _eventually(recovered, RETURN_SECONDS, every=1)


async def _eventually(condition: Callable[[], Awaitable[bool]], seconds: float, every: float = 0.25) -> bool:
    deadline = time.monotonic() + seconds
    while not await condition():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(every)
    return True


async def _wait_for_election(
    kube: Kube, cluster: FoundCluster, before: tuple[str, str], election_timeout: float
) -> str:
    """Return the winner of the next election, who may be the old primary, or "" on a timeout."""
    deadline = time.monotonic() + election_timeout
    while time.monotonic() < deadline:
        now = await cluster.engine.client.primary(kube, cluster.namespace, cluster.name)
        if now[0] and now[1] != before[1]:  # In a switchover, the route moves before the epoch does.
            return now[0]
        await asyncio.sleep(0.25)
    return ""


def result_lines(result: Json) -> list[str]:
    """Format a drill's result for a terminal: a chart and a summary."""
    width = min(100, shutil.get_terminal_size().columns - 1)
    drawing = chart(result["writes"], result["slotSeconds"], result["gapStart"], result["gapSeconds"], width)
    gap = f"{result['gapSeconds']:.2f} s" + ("" if result["resumed"] else ", and writes did not resume")
    if "newPrimary" in result:
        outcome = f"Primary    {result['oldPrimary']} -> {result['newPrimary'] or 'none elected'}"
    else:
        outcome = (
            f"Member     {result['member']}, {'healthy again' if result['returned'] else 'still unhealthy'}"
        )
    return [
        "",
        *drawing,
        "",
        outcome,
        f"Write gap  {gap}",
        f"Writes     {result['acknowledged']} acknowledged, {result['lost']} lost",
        f"Errors     {result['errors']}, of which {result['failedYetCommitted']} were committed all the same",
    ]


def require_passed(result: Json) -> None:
    """Raise Refusal if the drill lost a write, or the cluster did not recover."""
    hint = f"see `pilotage status {result['cluster']} -n {result['namespace']}`"
    if result["lost"]:
        raise Refusal(f"The drill failed: {result['lost']} acknowledged writes are missing.")
    if not result["resumed"]:
        raise Refusal(f"The drill failed, as writes did not resume: {hint}.")
    if result.get("returned") is False:
        raise Refusal(f"The drill failed, as the cluster did not become Healthy again: {hint}.")
    if result.get("newPrimary") == "":
        raise Refusal(f"The drill failed, as the fault led to no election: {hint}.")

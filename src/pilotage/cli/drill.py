"""`pilotage drill`."""

import asyncio
import secrets
import shutil
import time
from collections.abc import Awaitable, Callable
from typing import Annotated

import typer

from pilotage.api.schema import Json
from pilotage.cli import clusters, drill_faults, drill_writers, operations
from pilotage.cli.clusters import Found, Member
from pilotage.cli.drill_chart import chart
from pilotage.cli.drill_faults import ON_NODES, Fault
from pilotage.cli.output import YesOption, confirm, printable, say, show
from pilotage.cli.session import Session, verb
from pilotage.errors import Refusal
from pilotage.kube.client import Kube

# How long a new primary may take, beyond the cluster's own failover.timeout.
ELECTION_SECONDS = 120
# How long a fault may go unnoticed, and how long its victim may then take to be well again.
NOTICE_SECONDS, RETURN_SECONDS = 120, 600


@verb
async def drill(
    session: Session,
    name: clusters.NameArgument,
    fault: Annotated[Fault, typer.Option(help="What to do to the member. cut and node-crash need the lab.")],
    member: Annotated[
        str, typer.Option(metavar="POD", help="Default: the primary or master, or else the last member.")
    ] = "",
    yes: YesOption = False,
) -> None:
    """Write through the Service, inject a fault, and report the gap and any lost write."""
    await conduct(session, name, fault, yes, member)


async def conduct(session: Session, name: str, fault: Fault, yes: bool, member: str = "") -> None:
    if fault in ON_NODES:
        drill_faults.require_lab(session, fault)
    session.kubectl()  # Its absence is refused before anything is made.
    cluster = await clusters.find(session.kube, session.namespace, name)
    victim, is_primary = await _victim(session.kube, cluster, fault, member)
    action = drill_faults.description(fault, victim, is_primary)
    confirm(f"This will {action}, and interrupt the clients of {cluster.namespace}/{cluster.name}", yes)
    result = await _measure(session, cluster, victim, fault, is_primary)
    if session.output:
        show(result, session.output)
    else:
        print(*report(result), sep="\n", flush=True)
    require_pass(result)


async def _victim(kube: Kube, cluster: Found, fault: Fault, chosen: str) -> tuple[Member, bool]:
    """The member to strike, and whether it is the primary."""
    client, refusal = cluster.engine.client, f"A drill needs a Healthy cluster, and {cluster.name} is not"
    if fault is Fault.SWITCHOVER:
        operations.require_verb(cluster.engine, "switchover")
    if not cluster.healthy:
        raise Refusal(printable(f"{refusal}: {cluster.waiting[1].rstrip('.') or cluster.status.phase}."))
    # With the operator down the conditions stand still, but the pilots go on reporting.
    members = {each.name: each for each in await clusters.members(kube, cluster)}
    if unwell := [name for name, each in members.items() if not each.well]:
        raise Refusal(f"{refusal}: {unwell[0]} is not well.")
    if len(members) < 2 and (fault is Fault.SWITCHOVER or fault in ON_NODES):
        raise Refusal(f"The fault {fault} needs a replica to take over, and {cluster.name} has none.")
    primary, _ = await client.primary(kube, cluster.namespace, cluster.name)
    if client.has_primary and primary not in members:
        raise Refusal(f"{refusal}: it has no primary.")
    name = chosen or primary or client.victim(cluster.model) or next(reversed(members), "")
    await operations.require_member(kube, cluster, name)
    if fault is Fault.SWITCHOVER and name != primary:
        raise Refusal(f"A switchover moves the primary, which is {primary} and not {name}.")
    return members[name], name == primary


async def _measure(session: Session, cluster: Found, victim: Member, fault: Fault, is_primary: bool) -> Json:
    assert victim.pod
    kube, client = session.kube, cluster.engine.client
    patience = ELECTION_SECONDS + client.failover_seconds(cluster.model)
    seconds = int(patience if is_primary else NOTICE_SECONDS + RETURN_SECONDS) + 600
    name = f"{cluster.name}-drill-{secrets.token_hex(3)}"
    pod = drill_writers.pod(cluster, name, victim.pod, apart=fault in ON_NODES, seconds=seconds)
    result: Json = {"cluster": cluster.name, "namespace": cluster.namespace, "fault": fault.value}
    result["member"] = victim.name
    say(f"Starting four writers in the pod {name}")
    async with drill_writers.running(session, cluster, pod) as writers:
        before = await client.primary(kube, cluster.namespace, cluster.name)
        if is_primary and before[0] != victim.name:
            raise Refusal(
                f"The primary moved to {before[0]} while the drill began, so no fault was injected."
            )
        say(f"Fault: {drill_faults.description(fault, victim, is_primary)}")
        async with drill_faults.injected(session, cluster, victim, fault):
            if is_primary:
                result["oldPrimary"] = victim.name
                result["newPrimary"] = await _elected(kube, cluster, before, patience)
            else:
                await _noticed(kube, cluster, victim)
                if fault not in ON_NODES:  # Its return can interrupt writes too.
                    result["returned"] = await _returned(kube, cluster, victim)
            await writers.step()
        if not is_primary and fault in ON_NODES:
            result["returned"] = await _returned(kube, cluster, victim)
        say("Reading back every acknowledged write")
        return result | await writers.step()


async def _noticed(kube: Kube, cluster: Found, victim: Member) -> None:
    """Until then, the cluster's health is that from before the fault."""

    async def struck() -> bool:
        now = {each.name: each for each in await clusters.members(kube, cluster)}.get(victim.name)
        return not (now and now.well and now.ready and now.status.pod_uid == victim.status.pod_uid)

    if not await _eventually(struck, NOTICE_SECONDS):
        raise Refusal(f"The drill failed, as {victim.name} still passes for well after {NOTICE_SECONDS} s.")


async def _returned(kube: Kube, cluster: Found, victim: Member) -> bool:
    async def whole() -> bool:
        if not all(each.well and each.ready for each in await clusters.members(kube, cluster)):
            return False
        return (await clusters.find(kube, cluster.namespace, f"{cluster.kind.name}/{cluster.name}")).healthy

    say(f"Waiting for {victim.name} to be well again")
    return await _eventually(whole, RETURN_SECONDS, every=1)


async def _eventually(holds: Callable[[], Awaitable[bool]], seconds: float, every: float = 0.25) -> bool:
    deadline = time.monotonic() + seconds
    while not await holds():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(every)
    return True


async def _elected(kube: Kube, cluster: Found, before: tuple[str, str], patience: float) -> str:
    """The winner of the next election, who may be the old primary; or nothing."""
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        now = await cluster.engine.client.primary(kube, cluster.namespace, cluster.name)
        if now[0] and now != before:
            return now[0]
        await asyncio.sleep(0.25)
    return ""


def report(result: Json) -> list[str]:
    width = min(100, shutil.get_terminal_size().columns - 1)
    drawing = chart(result["writes"], result["slotSeconds"], result["gapStart"], result["gapSeconds"], width)
    gap = f"{result['gapSeconds']:.2f} s" + ("" if result["resumed"] else ", and writes did not resume")
    if "newPrimary" in result:
        outcome = f"Primary    {result['oldPrimary']} -> {result['newPrimary'] or 'none elected'}"
    else:
        outcome = f"Member     {result['member']}, {'well again' if result['returned'] else 'still unwell'}"
    return [
        *("", *drawing, ""),
        outcome,
        f"Write gap  {gap}",
        f"Writes     {result['acknowledged']} acknowledged, {result['lost']} lost",
    ]


def require_pass(result: Json) -> None:
    hint = f"see `pilotage status {result['cluster']} -n {result['namespace']}`"
    if result["lost"]:
        raise Refusal(f"The drill failed: {result['lost']} acknowledged writes are missing.")
    if not result["resumed"]:
        raise Refusal(f"The drill failed, as writes did not resume: {hint}.")
    if result.get("returned") is False:
        raise Refusal(f"The drill failed, as the cluster did not become Healthy again: {hint}.")
    if result.get("newPrimary") == "":
        raise Refusal(f"The drill failed, as the fault led to no election: {hint}.")

"""`pilotage drill`."""

import asyncio
import secrets
import shutil
import time
from typing import Annotated

import typer

from pilotage.api.schema import Json
from pilotage.cli import clusters, drill_faults, drill_writers
from pilotage.cli.clusters import Found, Member
from pilotage.cli.drill_chart import chart
from pilotage.cli.drill_faults import ON_NODES, Fault
from pilotage.cli.output import YesOption, confirm, printable, say, show
from pilotage.cli.session import Session, verb
from pilotage.errors import Refusal
from pilotage.kube.client import Kube

# How long a new primary may take, beyond the cluster's own failover.timeout.
ELECTION_SECONDS = 120


@verb
async def drill(
    session: Session,
    name: clusters.NameArgument,
    fault: Annotated[Fault, typer.Option(help="What to do to the primary. cut and node-crash need the lab.")],
    yes: YesOption = False,
) -> None:
    """Write through the Service, inject a fault, and report the gap and any lost write."""
    await conduct(session, name, fault, yes)


async def conduct(session: Session, name: str, fault: Fault, yes: bool) -> None:
    if fault in ON_NODES:
        drill_faults.require_lab(session, fault)
    session.kubectl()  # Its absence is refused before anything is made.
    cluster = await clusters.find(session.kube, session.namespace, name)
    primary = await _fit_primary(session.kube, cluster, fault)
    action = drill_faults.description(fault, primary)
    confirm(f"This will {action}, and interrupt the clients of {cluster.namespace}/{cluster.name}", yes)
    result = await _measure(session, cluster, primary, fault)
    if session.output:
        show(result, session.output)
    else:
        print(*report(result), sep="\n", flush=True)
    require_pass(result)


async def _fit_primary(kube: Kube, cluster: Found, fault: Fault) -> Member:
    refusal = f"A drill needs a Healthy cluster, and {cluster.name} is not"
    if not cluster.healthy:
        raise Refusal(printable(f"{refusal}: {cluster.waiting[1].rstrip('.') or cluster.status.phase}."))
    # With the operator down the conditions stand still, but the pilots go on reporting.
    members = {each.name: each for each in await clusters.members(kube, cluster)}
    if unwell := [name for name, each in members.items() if not (each.fresh and each.status.healthy)]:
        raise Refusal(f"{refusal}: {unwell[0]} is not well.")
    if len(members) < 2 and (fault is Fault.SWITCHOVER or fault in ON_NODES):
        raise Refusal(f"The fault {fault} needs a replica to take over, and {cluster.name} has none.")
    name, _ = await cluster.engine.client.primary(kube, cluster.namespace, cluster.name)
    if name not in members:
        raise Refusal(f"{refusal}: it has no primary.")
    return members[name]


async def _measure(session: Session, cluster: Found, primary: Member, fault: Fault) -> Json:
    assert primary.pod
    client = cluster.engine.client
    patience = ELECTION_SECONDS + client.failover_seconds(cluster.model)
    name = f"{cluster.name}-drill-{secrets.token_hex(3)}"
    pod = drill_writers.pod(cluster, name, primary.pod, apart=fault in ON_NODES, seconds=int(patience) + 600)
    say(f"Starting four writers in the pod {name}")
    async with drill_writers.running(session, cluster, pod) as writers:
        before = await client.primary(session.kube, cluster.namespace, cluster.name)
        if before[0] != primary.name:
            raise Refusal(
                f"The primary moved to {before[0]} while the drill began, so no fault was injected."
            )
        say(f"Fault: {drill_faults.description(fault, primary)}")
        async with drill_faults.injected(session, cluster, primary, fault):
            elected = await _elected(session.kube, cluster, before, patience)
            await writers.step()
        say("Reading back every acknowledged write")
        measured = await writers.step()
    facts = {"cluster": cluster.name, "namespace": cluster.namespace, "fault": fault.value}
    return facts | {"oldPrimary": primary.name, "newPrimary": elected} | measured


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
    return [
        *("", *drawing, ""),
        f"Primary    {result['oldPrimary']} -> {result['newPrimary'] or 'none elected'}",
        f"Write gap  {gap}",
        f"Writes     {result['acknowledged']} acknowledged, {result['lost']} lost",
    ]


def require_pass(result: Json) -> None:
    hint = f"see `pilotage status {result['cluster']} -n {result['namespace']}`"
    if result["lost"]:
        raise Refusal(f"The drill failed: {result['lost']} acknowledged writes are missing on the primary.")
    if not result["resumed"]:
        raise Refusal(f"The drill failed, as writes did not resume: {hint}.")
    if not result["newPrimary"]:
        raise Refusal(f"The drill failed, as the fault led to no election: {hint}.")

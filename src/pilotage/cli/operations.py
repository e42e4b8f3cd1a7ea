"""Create a DatabaseOperation, and follow it to its end."""

import asyncio
import time

from pilotage.api import operation
from pilotage.api.schema import API_VERSION, Json, Kind
from pilotage.cli import clusters
from pilotage.cli.clusters import FoundCluster
from pilotage.cli.engines import Wiring
from pilotage.cli.output import printable, say, show
from pilotage.cli.session import Session
from pilotage.errors import Refusal
from pilotage.kube.client import ApiError, Kube

# Longer than a new operator may wait for its predecessor's Lease.
PICKUP_SECONDS = 30.0
POLL_SECONDS = 0.25


def manifest(kind: str, cluster: str, namespace: str | None, verb: str, details: Json) -> Json:
    """Build a DatabaseOperation, leaving out the `details` that are empty or false."""
    place = {"namespace": namespace} if namespace else {}
    return {
        "apiVersion": API_VERSION,
        "kind": operation.KIND.name,
        "metadata": {"generateName": f"{cluster}-{verb}-", **place},
        "spec": {"cluster": {"kind": kind, "name": cluster}, verb: {k: v for k, v in details.items() if v}},
    }


async def preview(session: Session, text: str, verb: str, details: Json) -> None:
    """Print an operation without creating it. The API server is asked only if the kind is in doubt."""
    engines, name = clusters.parse(text)
    capable = [engine for engine in engines if verb in engine.client.operations] or engines
    engine = capable[0] if len(capable) == 1 else await _engine_of(session, name)
    require_verb(engine, verb)
    body = manifest(engine.definition.kind.name, name, session.given_namespace, verb, details)
    show(with_fixed_name(body), session.format)


def with_fixed_name(body: Json) -> Json:
    """Replace `generateName` in `body` with a name, which `kubectl apply` needs."""
    body["metadata"]["name"] = body["metadata"].pop("generateName") + time.strftime("%Y%m%d-%H%M%S")
    return body


async def _engine_of(session: Session, name: str) -> Wiring:
    try:
        return (await clusters.find(session.kube, session.namespace, name)).engine
    except (Refusal, ApiError) as error:
        raise Refusal(
            f"The kind of {name} is not known ({str(error).rstrip('.')}): say KIND/{name}."
        ) from error


def require_verb(engine: Wiring, verb: str) -> None:
    """Refuse an operation that the engine does not have."""
    if verb not in (known := engine.client.operations):
        raise Refusal(
            f"The kind {engine.definition.kind.name} has no {verb}, only {', '.join(known[:-1])} and {known[-1]}."
        )


async def perform(session: Session, cluster: FoundCluster, verb: str, details: Json) -> None:
    """Run an operation on a cluster, and show its result."""
    show_result(session, await run(session.kube, cluster, verb, details))


def show_result(session: Session, ended: Json) -> None:
    """Print a finished operation or backup. Raises Refusal if it failed."""
    if session.output:
        show(ended, session.output)
    require_success(ended)
    if not session.output:
        print(printable(f"Succeeded: {ended['status'].get('message', '')}"))


async def run(kube: Kube, cluster: FoundCluster, verb: str, details: Json) -> Json:
    """Validate and create an operation, and return it once it has ended."""
    require_verb(cluster.engine, verb)
    if target := details.get("to"):
        await require_member(kube, cluster, target)
    body = manifest(cluster.kind.name, cluster.name, cluster.namespace, verb, details)
    return await create_and_wait(kube, operation.KIND, body)


async def create_and_wait(kube: Kube, kind: Kind, body: Json) -> Json:
    """Create an operation or a backup, and return it once it has ended."""
    name = (await kube.create(kind, body))["metadata"]["name"]
    namespace = body["metadata"]["namespace"]
    say(f"Created the {kind.name} {name}")
    try:
        return await _follow(kube, kind, namespace, name)
    except asyncio.CancelledError:
        say(f"The {kind.name} keeps running: see `kubectl -n {namespace} get {kind.name.lower()} {name}`")
        raise


async def require_member(kube: Kube, cluster: FoundCluster, pod: str) -> None:
    names = [member.name for member in await clusters.members(kube, cluster)]
    if pod not in names:
        raise Refusal(f"{pod!r} is not a member of {cluster.name}, which has {', '.join(names) or 'none'}.")


def require_success(ended: Json) -> None:
    if ended["status"]["phase"] == "Failed":
        cause = ended["status"].get("message", "no reason was given").rstrip(".")
        raise Refusal(printable(f"{ended['metadata']['name']} failed: {cause}."))


async def _follow(kube: Kube, kind: Kind, namespace: str, name: str) -> Json:
    began = time.monotonic()
    shown = ""
    while True:
        try:
            found = await kube.get(kind, namespace, name)
        except ApiError as error:
            if 0 < error.code < 500:
                raise
            line = f"{error}; still trying"
        else:
            if found is None:
                raise Refusal(f"The {kind.name} {name} was deleted before it ended.")
            phase, message = (found.get("status", {}).get(key, "") for key in ("phase", "message"))
            if phase in ("Succeeded", "Failed"):
                return found
            if not phase and time.monotonic() - began > PICKUP_SECONDS:
                await _withdraw(kube, kind, found)
            line = f"{phase}: {message}".rstrip(": ")
        if line not in ("", shown):
            say(line)
            shown = line
        await asyncio.sleep(POLL_SECONDS)


async def _withdraw(kube: Kube, kind: Kind, found: Json) -> None:
    """Delete a request that no operator picked up, and refuse.

    Left behind, it would run at a moment that nobody chose.
    """
    metadata = found["metadata"]
    try:
        await kube.delete(kind, metadata["namespace"], metadata["name"], version=metadata["resourceVersion"])
    except ApiError as error:
        if error.code == 409:  # Picked up just now.
            return
        raise
    raise Refusal(
        f"No operator picked up {metadata['name']} in {PICKUP_SECONDS:.0f} s, so it is withdrawn: "
        "see whether one runs with `kubectl get pods -A -l app.kubernetes.io/name=pilotage`."
    )

"""Finding a BackupStore, and reading it through a pod: a claim or a private endpoint is out of a laptop's reach."""

import asyncio
import secrets
import time
from typing import Annotated

import msgspec
import typer

from pilotage.api import backup, pod
from pilotage.api.backup import BackupStore
from pilotage.api.schema import Json
from pilotage.backup.listing import CREDENTIALS, Listing
from pilotage.cli import clusters
from pilotage.cli.conformance import suggestion
from pilotage.cli.output import printable, say
from pilotage.cli.session import Session
from pilotage.errors import Refusal
from pilotage.install import deployment, image, objects, pods, setup
from pilotage.kube import kinds
from pilotage.kube.client import ApiError, Kube, path

PATIENCE = 600
OBSTACLE_PATIENCE = 30

StoreOption = Annotated[
    str, typer.Option("--store", metavar="NAME", help="The BackupStore. Default: the namespace's only one.")
]
AccountOption = Annotated[
    str, typer.Option(metavar="NAME", help="Read the store as this ServiceAccount, for its cloud identity.")
]
ImageOption = Annotated[
    str,
    typer.Option("--image", metavar="REF", help="Read the store with this image. Default: the operator's."),
]


async def find(session: Session, name: str) -> BackupStore:
    bodies = await clusters.listed(session.kube, backup.STORE, session.namespace)
    found = {each["metadata"]["name"]: each for each in bodies}
    if name and name not in found:
        raise Refusal(
            f"There is no BackupStore {name} in {session.namespace}{suggestion(name, found) or '.'}"
        )
    if not name and len(found) != 1:
        advice = f"give --store with one of {', '.join(found)}" if found else "create one"
        raise Refusal(f"The namespace {session.namespace} has {len(found) or 'no'} BackupStores: {advice}.")
    return msgspec.convert(found[name or next(iter(found))], BackupStore)


async def read(session: Session, store: BackupStore, account: str, reader: str, *query: str) -> Listing:
    """`query` is as for `listing`."""
    kube, namespace, secret = session.kube, session.namespace, store.spec.credentials_secret
    if secret and not await kube.get(kinds.SECRET, namespace, secret):
        raise Refusal(f"The Secret {secret}, with the store's credentials, does not exist.")
    name = f"pilotage-backups-{secrets.token_hex(3)}"
    spec = _pod(store, account, query, *((reader, []) if reader else await _operators_image(kube)))
    try:
        await kube.create(kinds.POD, {"metadata": {"name": name, "namespace": namespace}, "spec": spec})
        await _ended(kube, namespace, name)
        said = (
            (await kube.request("GET", path(kinds.POD, namespace, name, "log")))
            .text.strip()
            .rpartition("\n")[2]
        )
    finally:
        await kube.delete(kinds.POD, namespace, name, now=True)
    try:
        found = msgspec.json.decode(said, type=Listing)
    except msgspec.DecodeError:
        raise Refusal(
            printable(f"The pod that reads the store failed: {said[-300:] or 'it said nothing'}.")
        ) from None
    if found.failure:
        raise Refusal(printable(found.failure))
    for each in found.unreadable:
        say(f"Left out: {each}")
    return found


async def _operators_image(kube: Kube) -> tuple[str, list[Json]]:
    """With its pull secrets."""
    try:
        found = await kube.get(objects.DEPLOYMENT, await setup.home(kube) or objects.NAMESPACE, objects.NAME)
    except ApiError as error:
        if error.code != 403:
            raise
        found = None
    if not found:
        raise Refusal("The operator's Deployment cannot be read, for its image: give --image.")
    spec = found["spec"]["template"]["spec"]
    return spec["containers"][0]["image"], spec.get("imagePullSecrets", [])


def _pod(store: BackupStore, account: str, query: tuple[str, ...], reader: str, pull: list[Json]) -> Json:
    spec, volumes = store.spec, dict[str, Json]()
    if spec.claim:
        volumes[pod.claim_path(spec.claim)] = {
            "persistentVolumeClaim": {"claimName": spec.claim, "readOnly": True}
        }
    if spec.credentials_secret:
        volumes[CREDENTIALS] = {"secret": {"secretName": spec.credentials_secret}}
    program = [f"/{image.RUNTIME}/bin/python3", "-I", "-m", "pilotage.backup.listing"]
    container = {
        "name": "reader",
        "image": reader,
        "imagePullPolicy": "IfNotPresent",
        "command": [
            *program,
            *(each.replace("$", "$$") for each in (msgspec.json.encode(spec).decode(), *query)),
        ],
        "resources": {
            "requests": {"cpu": "100m", "memory": "64Mi"},
            "limits": {"cpu": "1", "memory": "512Mi"},
        },
        "securityContext": deployment.RESTRICTED,
        "volumeMounts": [
            {"name": f"v{n}", "mountPath": at, "readOnly": True} for n, at in enumerate(volumes)
        ],
    }
    return {
        "restartPolicy": "Never",
        "activeDeadlineSeconds": PATIENCE,
        "serviceAccountName": account,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "imagePullSecrets": pull,
        "containers": [container],
        "volumes": [{"name": f"v{n}", **source} for n, source in enumerate(volumes.values())],
    }


async def _ended(kube: Kube, namespace: str, name: str) -> None:
    clear = time.monotonic()
    while found := await kube.get(kinds.POD, namespace, name):
        if found["status"]["phase"] in ("Succeeded", "Failed"):
            return
        if not (obstacle := pods.obstacle(found)):
            clear = time.monotonic()
        elif time.monotonic() - clear > OBSTACLE_PATIENCE:
            raise Refusal(printable(f"The pod that reads the store does not start: {obstacle}"))
        await asyncio.sleep(0.2)
    raise Refusal("The pod that reads the store was deleted.")

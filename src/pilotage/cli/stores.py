"""Find a BackupStore, and list or verify its backups.

That runs in a pod, because a laptop cannot reach a claim or a private endpoint.
"""

import asyncio
import re
import secrets
import time
from typing import Annotated, NamedTuple, Protocol, TypeVar

import msgspec
import typer

from pilotage.api import backup, meta, pod
from pilotage.api.backup import BackupStore, DatabaseBackup
from pilotage.api.cluster import OBJECT_NAME
from pilotage.api.schema import Json
from pilotage.backup.listing import CREDENTIALS, KEYS, Listing
from pilotage.backup.repository.store_errors import NO_IDENTITY
from pilotage.cli import clusters, limit_ranges
from pilotage.cli.output import printable, say, suggestion
from pilotage.cli.session import Session
from pilotage.errors import Refusal
from pilotage.install import deployment, image, objects, pods, setup
from pilotage.kube import kinds
from pilotage.kube.client import ApiError, Kube

READ_TIMEOUT = 600
START_TIMEOUT = 30
_NO_IDENTITY = (
    " The store has no keys: give --service-account with a ServiceAccount that has a cloud identity."
)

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


class Program(NamedTuple):
    """A module to run on a store. Its arguments are the store's spec, and then `query`."""

    module: str
    query: tuple[str, ...]
    timeout: int = READ_TIMEOUT
    writes: bool = False


class _Output(Protocol):
    @property
    def failure(self) -> str: ...


R = TypeVar("R", bound=_Output)


async def find(session: Session, name: str) -> BackupStore:
    """Return the BackupStore of this name, or the namespace's only one if the name is empty."""
    bodies = await clusters.list_objects(session.kube, backup.STORE, session.namespace)
    found = {body["metadata"]["name"]: body for body in bodies}
    if name and name not in found:
        raise Refusal(
            f"There is no BackupStore {name} in {session.namespace}{suggestion(name, found) or '.'}"
        )
    if not name and len(found) != 1:
        advice = f"give --store with one of {', '.join(found)}" if found else "create one"
        raise Refusal(f"The namespace {session.namespace} has {len(found) or 'no'} BackupStores: {advice}.")
    return msgspec.convert(found[name or next(iter(found))], BackupStore)


async def resolve(session: Session, source: str, store: str) -> tuple[str, tuple[str, ...], str]:
    """Return the store, the repository path in it, and the backup to look for.

    If `source` names a DatabaseBackup, that knows all three. Otherwise the whole store is searched.
    """
    body = (
        await session.kube.get(backup.BACKUP, session.namespace, source)
        if re.fullmatch(OBJECT_NAME, source)
        else None
    )
    if not body:
        return store, (), source
    found = msgspec.convert(body, DatabaseBackup)
    spec, status = found.spec, found.status
    if status.phase != "Succeeded":
        raise Refusal(printable(f"The backup {source} is {status.phase or 'Pending'}: {status.message}"))
    return (
        store or spec.store,
        (session.namespace, spec.cluster.kind, spec.cluster.name, status.cluster_id),
        status.id,
    )


async def read(session: Session, store: BackupStore, account: str, reader_image: str, *query: str) -> Listing:
    """List a store's backups. `query` is passed to `pilotage.backup.listing`."""
    found = await run(
        session, store, account, reader_image, Program("pilotage.backup.listing", query), Listing
    )
    for problem in found.unreadable:
        say(f"Left out: {problem}")
    return found


async def run(
    session: Session, store: BackupStore, account: str, reader_image: str, program: Program, output: type[R]
) -> R:
    """Run a program on a store in a temporary pod, and return the `output` that is the last line of its log."""
    kube, namespace = session.kube, session.namespace
    for secret in store.spec.secrets:
        if not await kube.get(kinds.SECRET, namespace, secret):
            raise Refusal(store.spec.lacks(secret))
    name = f"pilotage-backups-{secrets.token_hex(3)}"
    for_image: Json = {}
    if not reader_image:
        reader_image, for_image = await _operators_image(kube)
    spec = await limit_ranges.fitted(kube, namespace, _pod(store, account, program, reader_image) | for_image)
    labels = {meta.AZURE_IDENTITY: "true"} if account and store.spec.url.startswith("az:") else {}
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    try:
        await kube.create(kinds.POD, {"metadata": metadata, "spec": spec})
        await _wait_until_ended(kube, namespace, name)
        log = await kube.log(namespace, name)
        last_line = log.strip().rpartition("\n")[2]
    finally:
        await kube.delete(kinds.POD, namespace, name, now=True)
    try:
        found = msgspec.json.decode(last_line, type=output)
    except msgspec.DecodeError:
        raise Refusal(
            printable(f"The pod that reads the store failed: {last_line[-300:] or 'its log is empty'}.")
        ) from None
    if found.failure:
        raise Refusal(printable(found.failure.replace(NO_IDENTITY, _NO_IDENTITY)))
    return found


async def _operators_image(kube: Kube) -> tuple[str, Json]:
    """Return the operator's image, and the fields that a pod needs to pull it and to get a node that can run it."""
    try:
        found = await kube.get(
            objects.DEPLOYMENT, await setup.installed_namespace(kube) or objects.NAMESPACE, objects.NAME
        )
    except ApiError as error:
        if error.code != 403:
            raise
        found = None
    if not found:
        raise Refusal("Cannot read the operator's Deployment to learn its image: give --image.")
    spec = found["spec"]["template"]["spec"]
    selector = {key: value for key, value in spec.get("nodeSelector", {}).items() if key == meta.ARCHITECTURE}
    needs = {"imagePullSecrets": spec.get("imagePullSecrets", []), "nodeSelector": selector}
    return spec["containers"][0]["image"], needs


def _pod(store: BackupStore, account: str, program: Program, reader_image: str) -> Json:
    spec = store.spec
    volumes: dict[str, Json] = {}  # By mount path.
    if spec.claim:
        volumes[pod.claim_path(spec.claim)] = {
            "persistentVolumeClaim": {"claimName": spec.claim, "readOnly": not program.writes}
        }
    for folder, secret in ((CREDENTIALS, spec.credentials_secret), (KEYS, spec.encryption_secret)):
        if secret:
            volumes[folder] = {"secret": {"secretName": secret}}
    arguments = msgspec.json.encode(spec).decode(), *program.query
    container = {
        "name": "reader",
        "image": reader_image,
        "imagePullPolicy": "IfNotPresent",
        "command": [
            *(f"/{image.RUNTIME}/bin/python3", "-I", "-m", program.module),
            *(word.replace("$", "$$") for word in arguments),
        ],
        "resources": {
            "requests": {"cpu": "100m", "memory": "64Mi"},
            "limits": {"cpu": "1", "memory": "512Mi"},
        },
        "securityContext": deployment.RESTRICTED,
        "volumeMounts": [
            {"name": f"v{n}", "mountPath": at, "readOnly": not program.writes} for n, at in enumerate(volumes)
        ],
    }
    return {
        "restartPolicy": "Never",
        "activeDeadlineSeconds": program.timeout,
        "serviceAccountName": account,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "containers": [container],
        "volumes": [{"name": f"v{n}", **source} for n, source in enumerate(volumes.values())],
    }


async def _wait_until_ended(kube: Kube, namespace: str, name: str) -> None:
    unblocked_at = time.monotonic()
    while found := await kube.get(kinds.POD, namespace, name):
        if found["status"]["phase"] in ("Succeeded", "Failed"):
            return
        if not (obstacle := pods.obstacle(found)):
            unblocked_at = time.monotonic()
        elif time.monotonic() - unblocked_at > START_TIMEOUT:
            raise Refusal(printable(f"The pod that reads the store does not start: {obstacle}"))
        await asyncio.sleep(0.2)
    raise Refusal("The pod that reads the store was deleted.")

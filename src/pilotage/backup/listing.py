"""Prints the backups in a store, as JSON. `pilotage backups` runs it in a pod, from where the store is reached."""

import asyncio
import sys
from pathlib import Path

import msgspec

from pilotage.api.backup import StoreSpec
from pilotage.api.restore import Manifest
from pilotage.api.schema import Model
from pilotage.backup.repository.bucket import Bucket, Denied
from pilotage.backup.repository.repository import repositories
from pilotage.errors import Refusal

CREDENTIALS, KEYS = "/credentials", "/keys"


class Listing(Model, frozen=True, kw_only=True):
    """The program's output: the backups, why others cannot be read, or why the store cannot be."""

    backups: list[Manifest] = []
    unreadable: list[str] = []
    failure: str = ""


async def listing(bucket: Bucket, wanted: str = "", *below: str) -> Listing:
    """Return the backups under the path `below`, oldest first.

    The result goes to a pod's log, so only the last backup with the alias `wanted` keeps its cluster's spec.
    """
    denied: list[Refusal] = []
    found: list[Manifest | Refusal] = []
    for repository in await repositories(bucket, *below, denied=denied):
        try:
            found += [entry async for entry in repository.manifests()]
        except Denied as refusal:
            denied.append(refusal)
    found += denied
    backups = sorted((entry for entry in found if isinstance(entry, Manifest)), key=lambda backup: backup.id)
    last = next((backup for backup in reversed(backups) if wanted in backup.aliases), None)
    return Listing(
        backups=[
            backup if backup is last else msgspec.structs.replace(backup, spec={}) for backup in backups
        ],
        unreadable=[str(entry) for entry in found if isinstance(entry, Refusal)],
    )


def mounted_bucket(store: str) -> Bucket:
    """Open the store whose spec is given as JSON, with the Secrets that are mounted in the pod."""
    credentials, identities = (
        {file.name: file.read_bytes() for file in Path(folder).glob("[!.]*")}
        for folder in (CREDENTIALS, KEYS)
    )
    return Bucket(msgspec.json.decode(store, type=StoreSpec), credentials, identities)


def main(store: str, *below: str) -> Listing:
    try:
        return asyncio.run(listing(mounted_bucket(store), *below))
    except Refusal as refusal:
        return Listing(failure=str(refusal))


if __name__ == "__main__":
    print(msgspec.json.encode(main(*sys.argv[1:])).decode())

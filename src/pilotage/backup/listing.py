"""Prints the backups in a store, as JSON. `pilotage backups` runs it in a pod, from where the store is reached."""

import asyncio
import sys
from pathlib import Path

import msgspec

from pilotage.api.backup import StoreSpec
from pilotage.api.restore import Manifest
from pilotage.api.schema import Model
from pilotage.backup.repository.bucket import Bucket
from pilotage.backup.repository.repository import repositories
from pilotage.errors import Refusal

CREDENTIALS = "/credentials"


class Listing(Model, frozen=True, kw_only=True):
    backups: list[Manifest] = []
    unreadable: list[str] = []
    failure: str = ""


async def listing(bucket: Bucket, wanted: str = "", *below: str) -> Listing:
    """This goes to a pod's log, so only the last backup with the alias `wanted` keeps its cluster's spec."""
    found = [
        each for repository in await repositories(bucket, *below) async for each in repository.manifests()
    ]
    backups = sorted((each for each in found if isinstance(each, Manifest)), key=lambda each: each.id)
    last = next((each for each in reversed(backups) if wanted in each.aliases), None)
    return Listing(
        backups=[each if each is last else msgspec.structs.replace(each, spec={}) for each in backups],
        unreadable=[str(each) for each in found if isinstance(each, Refusal)],
    )


def main(store: str, *below: str) -> Listing:
    secret = {each.name: each.read_bytes() for each in Path(CREDENTIALS).glob("[!.]*")}
    try:
        return asyncio.run(listing(Bucket(msgspec.json.decode(store, type=StoreSpec), secret), *below))
    except Refusal as refusal:
        return Listing(failure=str(refusal))


if __name__ == "__main__":
    print(msgspec.json.encode(main(*sys.argv[1:])).decode())

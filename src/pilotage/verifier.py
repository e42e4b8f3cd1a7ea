"""Verifies the backups in a store, and prints the result as JSON. `pilotage verify` runs it in a pod."""

import asyncio
import sys

import msgspec

from pilotage.api import mysql, search
from pilotage.api.restore import Damage
from pilotage.api.schema import Model
from pilotage.backup import listing, verification
from pilotage.backup.repository.bucket import Bucket
from pilotage.backup.repository.repository import Repository, repositories
from pilotage.engines.mysql import verify as binlogs
from pilotage.engines.search import verify as snapshots
from pilotage.errors import Refusal

MOST_LISTED = 1000  # A pod's log is limited.
ENGINES: dict[str, verification.EngineCheck] = {
    mysql.KIND.name: binlogs.verify,
    search.ELASTICSEARCH.kind.name: snapshots.verify,
    search.OPENSEARCH.kind.name: snapshots.verify,
}


class Verdict(Model, frozen=True, kw_only=True):
    """The program's output."""

    backups: list[str] = []  # Those that were read, as NAMESPACE/KIND/NAME/CLUSTER_ID/ID.
    damage: list[Damage] = []
    unlisted: int = 0  # More damage, beyond MOST_LISTED.
    unmarked: str = ""  # Why the damage could not be marked in the store.
    failure: str = ""  # Why the check did not end.

    def expecting(self, paths: set[str]) -> "Verdict":
        """Return it with the damage of those of these backups that were not found, having lost their manifests."""
        lost = sorted(paths - {*self.backups})
        damage = [
            Damage(f"{root}/backups/{backup}/manifest.json", verification.MISSING, (backup,))
            for root, _, backup in (path.rpartition("/") for path in lost)
        ]
        return msgspec.structs.replace(self, backups=self.backups + lost, damage=self.damage + damage)


async def verify(bucket: Bucket, wanted: str = "", *below: str) -> Verdict:
    """Verify the backups under the path `below` that have the alias `wanted`, or all of them."""
    backups: list[str] = []
    damage: list[Damage] = []
    unmarked = ""
    for repository in await repositories(bucket, *below):
        whole = _names_cluster(wanted, repository)
        ids = [name for name in await repository.ids() if whole or wanted in (name, name.partition("-")[2])]
        if not ids:
            continue
        print(f"Reading {repository.root}", flush=True)
        read, found = await verification.verify(repository, ids, whole, ENGINES.get(repository.lineage.kind))
        backups += [f"{repository.root}/{backup}" for backup in read]
        damage += found
        try:
            await verification.mark(repository, found, whole)
        except Refusal as refusal:
            unmarked = unmarked or (str(refusal) if found else "")
    return Verdict(
        backups=backups,
        damage=damage[:MOST_LISTED],
        unlisted=len(damage[MOST_LISTED:]),
        unmarked=unmarked,
    )


def _names_cluster(wanted: str, repository: Repository) -> bool:
    cluster = repository.lineage
    return wanted in ("", cluster.id, cluster.name, f"{cluster.namespace}/{cluster.name}")


def main(store: str, *query: str) -> Verdict:
    try:
        return asyncio.run(verify(listing.mounted_bucket(store), *query))
    except Refusal as refusal:
        return Verdict(failure=str(refusal))


if __name__ == "__main__":
    print(msgspec.json.encode(main(*sys.argv[1:])).decode())

"""Finding the backup that `--from` and `--time` name."""

from typing import NamedTuple

from pilotage.api import mysql
from pilotage.api.restore import Manifest
from pilotage.api.schema import Json
from pilotage.cli import stores
from pilotage.cli.output import printable, suggestion
from pilotage.cli.session import Session
from pilotage.errors import Refusal


class Source(NamedTuple):
    """What to restore: the latest backup that fits, a `fromBackup` for it, and what to call it."""

    manifest: Manifest
    from_backup: Json
    name: str


async def find(session: Session, source: str, moment: str, store: str, account: str, image: str) -> Source:
    """Look a backup up in its store. `account` and `image` are those of the pod that reads the store."""
    store, below, source = await stores.resolve(session, source, store)
    found = await stores.find(session, store)
    listing = await stores.read(session, found, account, image, source, *below)
    manifest = _pick(listing.backups, source)
    path = manifest.lineage
    if moment and path.kind != mysql.KIND.name:
        raise Refusal(f"Only MySQL is restored to a time, and this is a backup of a {path.kind}.")
    origin = {"namespace": path.namespace, "name": path.name, "id": path.id}
    from_backup = {"store": found.metadata.name, "cluster": origin}
    if moment:
        from_backup["time"] = moment
    elif source in (
        manifest.id,
        manifest.name,
    ):  # Otherwise the pilot picks, and can skip one that is damaged.
        from_backup["backup"] = manifest.id
    return Source(manifest, from_backup, moment or source)


def _pick(manifests: list[Manifest], source: str) -> Manifest:
    """Return the latest backup that `source` names. Refuse if it fits none, or several clusters."""
    matching = [manifest for manifest in manifests if source in manifest.aliases]
    if not matching:
        hint = suggestion(source, {name for manifest in manifests for name in manifest.aliases})
        raise Refusal(printable(f"The store has no backup {source}{hint or ': see `pilotage backups`.'}"))
    if len(paths := {manifest.lineage.path for manifest in matching}) > 1:
        raise Refusal(
            f"{source} fits several clusters ({', '.join(sorted(paths))}): give a backup's or a cluster's ID."
        )
    return matching[-1]

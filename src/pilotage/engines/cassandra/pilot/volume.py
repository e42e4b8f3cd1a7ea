"""A member's volume, and the note on it that says which node of which cluster it holds."""

import shutil
import uuid
from pathlib import Path
from typing import Any

import msgspec

from pilotage.api import stored
from pilotage.api.schema import Model
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.orders import Volume
from pilotage.errors import Refusal
from pilotage.pilot import durable

FORMAT = 1
NOTE = "pilotage.json"


class _Note(Model, frozen=True, kw_only=True):
    """The content of pilotage.json."""

    format: int
    cluster_id: str
    volume: Volume
    tokens: tuple[str, ...] = ()  # Of the node whose files it was filled with.


class Disk:
    """The mounted volume. `volume` is what its note says."""

    def __init__(self, root: Path, cluster_id: str) -> None:
        """Read the note, or write a new one.

        Raise `Refusal` for data that is not known to be this cluster's.
        """
        self.root = root
        self.data = root / "data"
        self.staging = root / "restore"  # For the SSTables that a restore streams.
        self._cluster_id = cluster_id
        self.tokens: tuple[str, ...] = ()
        self.volume = self._read()

    def note(self, **changes: Any) -> None:
        """Change fields of the note, durably."""
        if (new := msgspec.structs.replace(self.volume, **changes)) != self.volume:
            self.volume = self._write(new)

    def note_restored(self, share: str, tokens: tuple[str, ...]) -> None:
        """Note that a backup's files are complete on the volume. Until then they do not count."""
        self.tokens = tokens
        self.note(share=share)

    def empty(self) -> None:
        """Empty the data directory of a volume that no server has run on."""
        assert not self.volume.place
        if self.data.exists():
            shutil.rmtree(self.data)
        self.data.mkdir()

    def clear_staging(self) -> None:
        shutil.rmtree(self.staging, ignore_errors=True)

    def free(self) -> int:
        return shutil.disk_usage(self.root).free

    def snapshots(self) -> set[str]:
        """Return the tags of the snapshots that were taken for an upgrade."""
        return {path.name for path in self.snapshot(f"{names.SNAPSHOT_PREFIX}*")}

    def snapshot(self, tag: str) -> list[Path]:
        """Return a snapshot's folder in each table. The tag may be a glob."""
        return sorted(self.data.glob(f"*/*/snapshots/{tag}"))

    def clear_backups(self) -> None:
        """Delete the snapshots that were taken for backups.

        This does not go through the server, which may be down.
        """
        for folder in self.snapshot(f"{names.BACKUP_PREFIX}*"):
            shutil.rmtree(folder, ignore_errors=True)

    def _read(self) -> Volume:
        path = self.root / NOTE
        has_data = any(self.root.glob("data/system/local-*/*-Data.db"))
        if path.exists():
            note = stored.decode(path.read_bytes(), _Note, FORMAT, f"The file {path}")
            if note.cluster_id != self._cluster_id:
                raise Refusal(f"The volume belongs to the cluster {note.cluster_id}.")
            # With its data wiped, a volume that has joined would come up as a replica of nothing.
            if has_data or (note.volume.state == "new" and (self.data.exists() or not note.volume.share)):
                self.tokens = note.tokens
                return note.volume
        elif has_data:
            raise Refusal(f"The volume has Cassandra's data, and no {NOTE} to say whose.")
        return self._write(Volume(id=str(uuid.uuid4())))

    def _write(self, volume: Volume) -> Volume:
        note = _Note(format=FORMAT, cluster_id=self._cluster_id, volume=volume, tokens=self.tokens)
        durable.write(self.root / NOTE, msgspec.json.encode(note))
        return volume
